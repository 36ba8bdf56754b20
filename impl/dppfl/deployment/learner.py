"""The model of a task file's [training] table, as the client and the coordinator follow it."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import ConcatDataset

from dppfl.deployment.client import Values
from dppfl.deployment.holdups import unapplied
from dppfl.deployment.runner import FinishedRound, Runner
from dppfl.deployment.taskfile import TaskFile, Training, config_of, read_task_file
from dppfl.errors import DppflError, InputError
from dppfl.files import write_once, write_whole
from dppfl.learning.data.datasets import load_dataset
from dppfl.learning.data.examples import Examples
from dppfl.learning.data.reading import DataReader
from dppfl.learning.data.splits import split_iid
from dppfl.learning.local import LocalTrainer
from dppfl.learning.modules import initial_state, load_module, serialize_module
from dppfl.learning.sources import build_model
from dppfl.learning.user_code import users_code
from dppfl.party.step import log
from dppfl.runs.checkpoints import disagreement, read_checkpoint, write_checkpoint
from dppfl.runs.optimizers import optimizer_for
from dppfl.runs.records import FORMAT_VERSION, LEGACY_FORMAT
from dppfl.runs.state import ModelState

_CATCH_UP = "delete it, and the party catches up from the ledger"


@dataclass(frozen=True)
class Summary:
    party: str
    rounds: int
    rounds_applied: int
    model_digest: str
    model_file: str
    test_accuracy: float | None
    ledger_rounds: int
    not_applied: dict[str, int]
    """How many rounds applied nothing, for each reason."""

    def lines(self) -> list[str]:
        accuracy = [] if self.test_accuracy is None else [f"test accuracy {self.test_accuracy:.2%}"]
        behind = (
            f"the ledger has {self.ledger_rounds} rounds, and this model follows round "
            f"{self.rounds}: raise the task file's rounds to catch up"
        )
        return [
            f"{self.party}: {self.rounds_applied} of {self.rounds} rounds applied",
            *(f"{count} not applied: {why}" for why, count in self.not_applied.items()),
            *([behind] if self.ledger_rounds > self.rounds else []),
            *accuracy,
            f"model {self.model_digest} is in {self.model_file}",
        ]


def _training_of(task: TaskFile, path: Path) -> Training:
    if task.training is None:
        raise InputError(f"{path} has no [training] table, which this command needs")
    return task.training


def _beside(task_file: Path, name: str) -> str:
    """A task file's FILE.npz or file.py:function starts at its folder, as its other paths do."""
    is_file = name.lower().endswith(".npz") or name.rpartition(":")[0].endswith(".py")
    return str(task_file.parent / name) if is_file else name


def initial_model(
    task: TaskFile, path: Path, *, create: bool, legacy: bool = False
) -> tuple[nn.Module, ModelState]:
    """The weights travel as a file, since one seed gives other weights on another machine."""
    training = _training_of(task, path)
    settings, file = training.settings(task.rounds), path.parent / training.initial_file
    name, shape = _beside(path, training.model), tuple(training.input_shape)
    with users_code("the model", "cannot build"):
        module = build_model(name, shape, training.classes, settings.seed, legacy)
        drawn = serialize_module(module)
    if not file.exists():
        if not create:
            raise InputError(f"there is no {file}: the operator hands it out with {path.name}")
        write_once(file, drawn, mode=0o644)
    try:
        load_module(module, file.read_bytes())
    except InputError as error:
        raise InputError(f"{file} does not hold the task's model: {error}") from None
    return module, initial_state(module, optimizer_for(settings))


def began_as_legacy(runner: Runner, folder: Path) -> bool:
    """Whether this client trained in the task under release 1.0.0, which left no such note."""
    tag = runner.task_id.hex()[:16]
    note = folder / f"training-{tag}.txt"
    has_begun = (folder / f"checkpoint-{tag}.safetensors").exists()
    write_once(note, b"format %d\n" % (LEGACY_FORMAT if has_begun else FORMAT_VERSION))
    known = {b"format %d" % version: version for version in range(1, FORMAT_VERSION + 1)}
    if (version := known.get(note.read_bytes().strip())) is None:
        raise InputError(f"{note} is damaged, or is of a newer format: upgrade dppfl")
    return version == LEGACY_FORMAT


def load_data(
    name: str, data_dir: Path | None, shard: str | None, legacy: bool
) -> tuple[Examples, Examples]:
    """The training and the test examples. With a shard K/N, the K-th of N parts of the first."""
    train, test = load_dataset(name, data_dir, legacy)
    if shard is None:
        return train, test
    part, _, parts = (text.strip() for text in shard.partition("/"))
    if not (part.isdecimal() and parts.isdecimal() and 1 <= int(part) <= int(parts)):
        raise InputError(f"--shard is {shard!r}, but must be like 2/6, the second of six parts")
    return train.subset(split_iid(len(train), int(parts), seed=0)[int(part) - 1]), test


class Learner:
    _round = 0

    def __init__(self, task_file: Path, threads: int, legacy: bool = False) -> None:
        torch.set_num_threads(threads)
        self._legacy = legacy
        self._path, task = task_file, read_task_file(task_file)
        self._config, self._training = config_of(task, task_file), _training_of(task, task_file)
        module, self.state = initial_model(task, task_file, create=False, legacy=legacy)
        settings = self._training.settings(task.rounds)
        named = self._config.parameters, self._config.initial_model_digest
        if (len(self.state.values), self.state.digest) != named:
            linear = f"rounds ({task.rounds}), which the linear schedule fixes for good, "
            raise InputError(
                f"{linear * (settings.schedule == 'linear')}{self._training.initial_file} and "
                f"[training] do not give the [initial_model] of {task_file}: undo any change to "
                "them, or get both files from the operator again"
            )
        self._trainer = LocalTrainer(module, settings, legacy=legacy)

    def validation_set(self) -> Examples | None:
        name, size = self._training.validation, self._config.validation_size
        if name is None or not self._config.reputation_interval:
            return None
        name = _beside(self._path, name)
        examples = DataReader().read(ConcatDataset(load_dataset(name, None, self._legacy)), name)
        if len(examples) != size:
            raise InputError(f"{name} has {len(examples)} examples, but validation_size is {size}")
        return examples

    def rehearse(self, examples: Examples) -> None:
        """Data that the model cannot take should fail now, and not in a round."""
        self._trainer.rehearse(self.state, examples)
        self._trainer.model.export(self.state)

    def draws_fresh_batches(self, examples: Examples) -> bool:
        return not self._trainer.is_full_batch(examples)

    def update(self, examples: Examples, validation: Examples | None) -> tuple[Values, int] | None:
        scored = validation if self._config.is_scored(self._round) else None
        found = self._trainer.update(self.state, examples, secrets.randbits(63), scored)
        if found.not_finite is not None:
            log.warning("round %d: sitting out: %s is not finite", self._round, found.not_finite)
            return None
        return found.vector.numpy(), found.correct

    def follow(
        self,
        runner: Runner,
        folder: Path,
        play: Callable[[int, bytes], FinishedRound],
        test: Examples | None,
    ) -> Summary:
        """Play each round after the checkpoint, and write the final model."""
        tag = runner.task_id.hex()[:16]
        checkpoint = folder / f"checkpoint-{tag}.safetensors"
        model_file = folder / f"model-{tag}.safetensors"
        view, initial = runner._view, self.state
        behind, self.state, _ = read_checkpoint(checkpoint, initial, _CATCH_UP)
        if why := disagreement(view, initial, behind, self.state):
            raise DppflError(
                f"{checkpoint} is not of this ledger's history: {why}. The ledger was recreated or "
                f"restored, or its peer lags. To follow it as it now is, {_CATCH_UP}"
            )
        # Data that the model cannot take should fail now, and not after the last round.
        self._accuracy(test)
        number = behind
        for number in runner.rounds(behind + 1):
            self._round = number
            mean = play(number, self.state.digest).mean
            if mean is not None:
                self.state = self.state.apply(mean)
            write_checkpoint(checkpoint, number, self.state)
        if number and not self.state.steps:
            raise DppflError(f"none of the {number} rounds was applied: see `dppfl task inspect`")
        write_whole(model_file, self._trainer.model.export(self.state))
        digest, accuracy = self.state.digest.hex(), self._accuracy(test)
        ours = runner.name, number, self.state.steps, digest, str(model_file), accuracy
        return Summary(*ours, view.task().rounds, unapplied(view, number))

    def _accuracy(self, test: Examples | None) -> float | None:
        return None if test is None else self._trainer.evaluate(self.state, test).accuracy
