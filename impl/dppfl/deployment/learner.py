"""The model of a task file's [training] table, as the client and the coordinator follow it."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dppfl.deployment.client import Values
from dppfl.deployment.holdups import unapplied
from dppfl.deployment.initial_file import InitialFile, write_state
from dppfl.deployment.runner import FinishedRound, Runner
from dppfl.deployment.site import SiteFlags, opened_learner
from dppfl.deployment.taskfile import config_of, read_task_file
from dppfl.errors import DppflError, InputError, require_extra
from dppfl.files import write_once
from dppfl.party.step import log
from dppfl.runs.checkpoints import disagreement, read_checkpoint, write_checkpoint
from dppfl.runs.exchange import StateView, as_array, first_not_finite, flattened
from dppfl.runs.learner import Learner, Turn
from dppfl.runs.records import FORMAT_VERSION, LEGACY_FORMAT

_CATCH_UP = "delete it, and the party catches up from the ledger"


@dataclass(frozen=True)
class Summary:
    party: str
    rounds: int
    rounds_applied: int
    model_digest: str
    model_file: str
    test_accuracy: float | None
    test_metrics: Mapping[str, float]
    """The others, such as the loss."""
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
            *(f"test {name} {value:.6g}" for name, value in self.test_metrics.items()),
            f"model {self.model_digest} is in {self.model_file}",
        ]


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


class Follower:
    """Holds the shared state, which each round's mean moves on."""

    _round = 0
    _fedavg_weight: int | None = None
    """A Flower client's public weight, which FedAvg would take from its count of examples."""

    def __init__(self, task_file: Path, threads: int, legacy: bool = False) -> None:
        self._path = task_file
        self._task = task = read_task_file(task_file)
        self._config, file = config_of(task, task_file), InitialFile(task, task_file)
        self._built_in, self._names_flower = None, file.training.flower is not None
        if file.training.model is None:
            file.is_due(create=False)
            self.state = file.read_state()
        else:
            require_extra("train")
            from dppfl.deployment.built_in import BuiltInModel

            self._built_in = BuiltInModel(
                task, task_file, create=False, threads=threads, legacy=legacy
            )
            self.state = self._built_in.state
        named = self._config.parameters, self._config.initial_model_digest
        if (len(self.state.values), self.state.digest) != named:
            linear = f"rounds ({task.rounds}), which the linear schedule fixes for good, "
            raise InputError(
                f"{linear * (file.settings.schedule == 'linear')}{file.training.initial_file} and "
                f"[training] do not give the [initial_model] of {task_file}: undo any change to "
                "them, or get both files from the operator again"
            )

    @contextmanager
    def learner(self, flags: SiteFlags, name: str) -> Iterator[Learner]:
        """The client's own. Data that it cannot take should fail now, and not in a round."""
        if self._built_in is None or flags.names_an_app:
            index = [client.name for client in self._task.clients].index(name)
            if flags.flower or (self._names_flower and not flags.app):
                self._fedavg_weight = self._task.clients[index].weight
            with opened_learner(self._task, self._path, flags, index, name) as learner:
                learner.join(self.state)
                yield learner
        elif flags.dataset is None:
            raise InputError(f"{self._path} names a model, so the client needs --dataset or --app")
        else:
            own = self._built_in.learner(flags.dataset, flags.data_dir, flags.shard)
            own.check(StateView(self.state))
            yield own

    def update(self, learner: Learner, name: str) -> tuple[Values, int] | None:
        number, state = self._round, self.state
        scored_on = self._config.validation_size if self._config.is_scored(number) else None
        turn = Turn(round=number, seed=secrets.randbits(63), is_scored=scored_on is not None)
        found = flattened(learner.update(StateView(state), turn), state, scored_on, name)
        if found is None:
            log.warning("round %d: sitting out: the learner made no update", number)
            return None
        if self._fedavg_weight not in (None, found.examples):
            log.warning(
                "%s has %s examples and a weight of %s: for Flower's FedAvg, the task file's "
                "weights must be in proportion to the clients' examples",
                *(name, found.examples, self._fedavg_weight),
            )
            self._fedavg_weight = None
        if tensor := first_not_finite(found.vector, state):
            log.warning("round %d: sitting out: %s is not finite", number, tensor)
            return None
        return as_array(found.vector), found.correct

    def follow(
        self,
        runner: Runner,
        folder: Path,
        play: Callable[[int, bytes], FinishedRound],
        learner: Learner | None,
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
        number = behind
        for number in runner.rounds(behind + 1):
            self._round = number
            mean = play(number, self.state.digest).mean
            if mean is not None:
                self.state = self.state.apply(mean)
            write_checkpoint(checkpoint, number, self.state)
        if number and not self.state.steps:
            raise DppflError(f"none of the {number} rounds was applied: see `dppfl task inspect`")
        export = self._built_in.trainer.model.export if self._built_in else write_state
        export(self.state, model_file)
        tested = None if learner is None else learner.evaluate(StateView(self.state))
        metrics = dict(tested.metrics if tested else {})
        accuracy, digest = metrics.pop("accuracy", None), self.state.digest.hex()
        ours = runner.name, number, self.state.steps, digest, str(model_file), accuracy, metrics
        return Summary(*ours, view.task().rounds, unapplied(view, number))
