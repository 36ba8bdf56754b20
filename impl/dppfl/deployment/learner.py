"""The model of a task file's [training] table, as the client and the coordinator follow it."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from dppfl.deployment.agenda import Agenda
from dppfl.deployment.client import Values
from dppfl.deployment.history import TaskRound
from dppfl.deployment.holdups import unapplied
from dppfl.deployment.initial_file import InitialFile, write_state
from dppfl.deployment.runner import FinishedRound, Runner
from dppfl.deployment.site import SiteFlags, opened_learner
from dppfl.deployment.summary import Summary
from dppfl.deployment.sums import Add, Sums
from dppfl.deployment.taskfile import config_of, read_task_file
from dppfl.errors import DppflError, InputError, require_extra
from dppfl.files import write_once
from dppfl.ledgers.interface import REPLAY_RISK
from dppfl.party.step import log
from dppfl.runs.checkpoints import disagreement, read_checkpoint, write_checkpoint
from dppfl.runs.exchange import StateView, as_array, first_not_finite, flattened
from dppfl.runs.learner import Learner, Turn
from dppfl.runs.questions import Kind
from dppfl.runs.records import FORMAT_VERSION, LEGACY_FORMAT

_CATCH_UP = "delete this checkpoint, and the party catches up from the ledger"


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

    _round = _turn = 0
    """The round on the ledger, and its place among the rounds of training."""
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
        self._agenda = Agenda(task)
        if self._agenda.initial_model(self.state, task_file) != task.initial_model:
            tables = ", with its sums," * bool(self._agenda.parts)
            linear = f"rounds ({task.rounds}), which the linear schedule fixes for good, "
            raise InputError(
                f"{linear * (file.settings.schedule == 'linear')}{file.training.initial_file} and "
                f"[training]{tables} do not give the [initial_model] of {task_file}: undo any "
                "change to them, or get both files from the operator again"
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
                yield self._able_to_evaluate(learner)
        elif flags.dataset is None:
            raise InputError(f"{self._path} names a model, so the client needs --dataset or --app")
        else:
            yield self._able_to_evaluate(self._built_in.learner(flags.dataset, flags))

    def _able_to_evaluate(self, learner: Learner) -> Learner:
        sheet = self._agenda.sheet
        if sheet is not None and (found := learner.evaluate(StateView(self.state))):
            sheet.check(found)
        return learner

    def update(self, learner: Learner, name: str) -> tuple[Values, int] | None:
        number, state = self._round, self.state
        scored_on = self._config.validation_size if self._config.is_scored(number) else None
        turn = Turn(round=self._turn, seed=secrets.randbits(63), is_scored=scored_on is not None)
        found = flattened(learner.update(StateView(state), turn), state, scored_on, name)
        if found is None:
            log.warning("round %d: sitting out: the learner's update returned None", number)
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
        vector = as_array(found.vector)
        if spare := self._config.parameters - len(vector):
            vector = np.concatenate([vector, np.zeros(spare)], dtype=np.float64)
        return vector, found.correct

    def follow(
        self,
        runner: Runner,
        folder: Path,
        play: Callable[[int, bytes], FinishedRound],
        add: Add,
        learner: Learner | None,
        on_round: Callable[[TaskRound], object] | None = None,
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
                "restored, or its peer lags. If it lags, start again later. If not, do not carry "
                f"on, since {REPLAY_RISK}: ask the operator for a new task. Only if every client's "
                f"owner accepts that risk, {_CATCH_UP}"
            )
        sums = Sums(self._agenda, view, learner, add)
        for number in range(1, behind + 1) if self._agenda.parts else ():
            sums.recall(number)
        number = behind
        for number in runner.rounds(behind + 1):
            self._round, self._turn = number, number - sums.rounds
            if (kind := sums.kind(number, self.state)) is not Kind.TRAINING:
                sums.play(number, kind, self.state)
            elif (mean := play(number, self.state.digest).mean) is not None:
                self.state = self.state.apply(mean[: len(self.state.values)])
            write_checkpoint(checkpoint, number, self.state)
            if on_round is not None:
                names, seconds = runner._link.names, runner._stopwatch.seconds()
                on_round(TaskRound.of(view, view.round(number), names, self._agenda.sheet, seconds))
        if number and not self.state.steps:
            inspect = runner._link.command("inspect")
            raise DppflError(f"none of the {number} rounds was applied: see {inspect}")
        export = self._built_in.trainer.model.export if self._built_in else write_state
        export(self.state, model_file)
        table_file = folder / f"table-{tag}.json"
        if sums.scaling is not None:
            sums.scaling.write(table_file)
        tested = None if learner is None else learner.evaluate(StateView(self.state))
        metrics = dict(tested.metrics if tested else {})
        return Summary(
            party=runner.name,
            rounds=number - sums.rounds,
            rounds_applied=self.state.steps,
            model_digest=self.state.digest.hex(),
            model_file=str(model_file),
            table_file=str(table_file) if sums.scaling else None,
            test_accuracy=metrics.pop("accuracy", None),
            test_metrics=metrics,
            ledger_rounds=view.task().rounds,
            not_applied=unapplied(view, number),
            last_round=number,
            evaluation=sums.evaluation,
        )
