"""What the client's, the member's and the coordinator's runners share."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from logging import INFO, WARNING
from math import prod
from os import PathLike
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from dppfl.deployment.connection import Link
from dppfl.deployment.holdups import find_holdup, shortfall, why_not_applied
from dppfl.deployment.timings import Stopwatch, file_name
from dppfl.deployment.vitals import VITALS
from dppfl.deployment.waiting import polls
from dppfl.errors import DppflError, InputError
from dppfl.ledgers.sending import Refused, deliver
from dppfl.party.step import Party, log
from dppfl.party.store import PartyStore
from dppfl.protocol.interface import ClientInputs
from dppfl.protocol.results import error_bound, is_coarse, read_mean
from dppfl.runs.digits import Packing, Part
from dppfl.runs.sums import Integers, Sum, narrowed
from dppfl.suites import select_backend
from dppfl_spec import Code, Outcome, Phase, Refusal, Role, Round, Status

OVERTAKEN = frozenset(
    {
        Code.WRONG_ROUND,
        Code.WRONG_ATTEMPT,
        Code.WRONG_PHASE,
        Code.WRONG_STEP,
        Code.PHASE_CLOSED,
        Code.PHASE_OPEN,
        Code.INCOMPLETE,
    }
)
"""Refusals that mean that the round has moved on, or that a peer lags. Reading again settles it."""

_EXPLANATIONS = {
    Code.CONFLICT: "the ledger already holds another message from {name}, so a second copy of "
    "this party is running, or has run, from another folder: keep only one",
    Code.NOT_ENROLLED: "the operator has replaced the credential of {name}: "
    "start the party from the folder or connection that holds the new one",
}
_FIRST_NOTICE_S = 20.0
_LONGEST_SILENCE_S = 600
_CROWD = 50
_LONG_POLL_S = 20.0


@dataclass(frozen=True)
class FinishedRound:
    number: int
    outcome: Outcome
    included: tuple[str, ...]
    """The names of the clients in the mean."""
    mean: NDArray[np.float64] | None = field(repr=False)
    """The weighted mean of their updates, or None if the round applied nothing."""
    error_bound: float | None
    """How far fixed point can have moved the mean."""


class Runner:
    """Holds one party's connection, and the lock on its folder."""

    _ROLE: ClassVar[Role]
    name: str
    """The party's name in the task file."""
    task_id: bytes

    def __init__(
        self,
        task_file: str | PathLike[str],
        folder: str | PathLike[str],
        *,
        connection: str | PathLike[str] | None = None,
        patience: float = 3600.0,
    ) -> None:
        """`folder` holds the party's secrets. On Fabric, `connection` names its peer and identity.

        `patience` is for how many seconds a ledger that is away is tried.
        """
        peer = None if connection is None else Path(connection)
        self._link = link = Link(Path(task_file), Path(folder), peer, patience=patience)
        with link.opened:
            self._view = link.view()
            link.check_roster(self._view)
            self._index = link.index_as(self._view, self._ROLE)
            self._store = link.opened.enter_context(closing(PartyStore(Path(folder))))
            self._opened = link.opened.pop_all()
        self._config = self._view.config
        self.name = self._link.names[self._index]
        self.task_id = self._view.task_id
        self._stopwatch = Stopwatch(Path(folder).absolute() / file_name(self.task_id, self._ROLE))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    def rounds(self, start: int = 1) -> Iterator[int]:
        """Each round's number once it can be played, until the last or until the task is ended."""
        opened = self._view.task().rounds
        if not 1 <= start <= opened + 1:
            raise InputError(f"cannot start at round {start}: the ledger has {opened} rounds")
        for number in range(start, self._link.task.last_round + 1):
            if not self._wait_for(number):
                break
            yield number
        if note := shortfall(self._link, self._view):
            log.warning("%s: %s", self.name, note)

    def _waits(self, longest: float = _LONG_POLL_S) -> Iterator[float]:
        """`polls`, which now and then says what holds the task up."""
        due = _FIRST_NOTICE_S
        for waited in polls(self._link.wait, longest):
            self._link.require_same_ledger()
            yield waited
            if waited >= due:
                due = waited + min(waited, _LONGEST_SILENCE_S)
                self._explain(WARNING if waited > self._link.task.phase_timeout else INFO)

    def _explain(self, level: int) -> None:
        # Finding the silent takes a read for each party, which a crowd must not all do at once.
        if self._ROLE is Role.CLIENT and len(self._config.clients) > _CROWD:
            log.log(
                level, "%s: waiting; %s says for whom", self.name, self._link.command("inspect")
            )
        else:
            log.log(level, "%s: %s", self.name, find_holdup(self._link, self._view).advice)

    def _wait_for(self, number: int) -> bool:
        """False if the task ends first."""
        seen, waits = None, self._waits()
        while True:
            next(waits)
            task = self._view.task()
            may_open = self._ROLE is Role.COORDINATOR and task.status is Status.READY
            if task.rounds >= number or may_open:
                return True
            if task.status is Status.ENDED:
                return False
            if task.status not in (seen, Status.READY, Status.RUNNING):
                self._explain(WARNING)
            seen = task.status

    def _await_round(self, number: int) -> None:
        if number < 1:
            raise InputError(f"rounds count from 1, so there is no round {number}")
        if not self._wait_for(number):
            raise DppflError(f"the task was ended before round {number}")

    def _check_model(self, round: Round, model_digest: bytes) -> None:
        if round.model_digest != model_digest:
            raise DppflError(
                f"round {round.number} starts from the model {round.model_digest.hex()}, "
                f"but {self.name} holds {model_digest.hex()}: every party must start from the "
                "same model and apply each mean in the same way"
            )

    def _finished(self, round: Round) -> FinishedRound:
        mean = read_mean(self._view, round)
        if mean is None:
            return FinishedRound(round.number, round.outcome, (), None, None)
        if is_coarse(self._config, round):
            log.warning("round %d lost a heavy client, so its mean is coarse", round.number)
        included = tuple(self._link.names[client] for client in round.included)
        bound = error_bound(self._config, round)
        return FinishedRound(round.number, round.outcome, included, mean, bound)

    def _packing(self, shape: Sequence[int]) -> Packing:
        if min(shape, default=1) < 1:
            raise InputError(f"the shape is {tuple(shape)}, so there are no values to add up")
        packing = Packing(self._config, [Part(prod(shape))])
        if packing.size > self._config.parameters:
            raise InputError(
                f"an exact sum of {prod(shape)} values needs a task of {packing.size} "
                f"parameters, but {self._link.path} has {self._config.parameters}"
            )
        return packing

    def _total(self, round: Round, shape: Sequence[int], is_unsigned: bool) -> Sum[Integers] | None:
        if (totals := self._packing(shape).totals(self._view, round)) is None:
            return None
        total = narrowed(totals[0], is_unsigned, f"round {round.number}").reshape(shape)
        return Sum(total, tuple(self._link.names[client] for client in round.included))

    def _report(self, round: Round) -> None:
        VITALS.finished(round)
        applied = round.outcome is Outcome.APPLIED
        detail = f"{len(round.included)} clients" if applied else why_not_applied(round)
        level = INFO if applied else WARNING
        log.log(level, "%s: round %d: %s (%s)", self.name, round.number, round.outcome, detail)


class Speaker(Runner):
    """A party that has secrets, and something to say in a phase."""

    def _party(self, inputs: ClientInputs | None = None) -> Party:
        backend = select_backend("cpu", self._config.suite)
        return Party(self._view, self._index, self._link.credential, self._store, backend, inputs)

    def _follow(self, number: int, party: Party, model: bytes | None) -> Round:
        """Step in each phase until the round is over."""
        self._await_round(number)
        answered = None
        while True:
            for _ in self._waits():
                round = self._view.round(number)
                if round.step != answered or round.phase is Phase.DONE:
                    break
            self._store.erase_finished(round)
            self._stopwatch.see(round)
            if model is not None:
                self._check_model(round, model)
            if round.phase is Phase.DONE:
                self._report(round)
                return round
            self._answer(round, party)
            answered = round.step

    def _answer(self, round: Round, party: Party) -> None:
        # Messages from another history of the attempt would answer masks that are not these.
        # A peer that merely lags still shows what the party said in this phase.
        if (
            self._index in round.expected
            and not self._view.has_spoken(round, round.phase, self._index)
            and self._store.erase_if_ahead(round)
        ):
            log.warning(
                "round %d: the ledger lacks messages that %s has sent, so it was recreated or "
                "restored from a copy: erased them and their seed",
                round.number,
                self.name,
            )
        transactions = party.step(self._view.board(round))
        for _ in polls():
            try:
                deliver(self._link.ledger, transactions)
                return
            except Refusal as refusal:
                if explanation := _EXPLANATIONS.get(refusal.code):
                    raise Refused(refusal.code, explanation.format(name=self.name)) from None
                if refusal.code not in OVERTAKEN:
                    raise
            if self._view.round(round.number) != round:
                log.warning("round %d: too late for %s", round.number, round.phase)
                return
