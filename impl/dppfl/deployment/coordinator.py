"""The coordinator: it opens rounds, and closes their phases on its own timer."""

import operator
import secrets
from collections.abc import Sequence
from logging import WARNING

from dppfl.deployment.runner import OVERTAKEN, FinishedRound, Runner
from dppfl.errors import InputError
from dppfl.ledgers.sending import Refused
from dppfl.party.step import log
from dppfl.runs.sums import Integers, Sum
from dppfl_spec import Code, OpenRound, Phase, Refusal, Role, Round


class CoordinatorRunner(Runner):
    """The coordinator of a deployed task. Use it in a `with` block, from one thread."""

    _ROLE = Role.COORDINATOR

    def play(
        self,
        number: int,
        model_digest: bytes,
        *,
        invited: Sequence[str] | None = None,
        keep_rounds: int | None = 3,
    ) -> FinishedRound:
        """Open a round unless it is there, see it through, and return how it ended.

        By default it invites a random sample of `max_participants` clients. An embedded ledger
        keeps the masked vectors of the last `keep_rounds` rounds, or with None of all.
        """
        if keep_rounds is not None and keep_rounds < 0:
            raise InputError(f"keep_rounds is {keep_rounds}, but must be at least 0")
        self._await_round(number)
        if self._view.task().rounds < number:
            self._open(number, model_digest, invited)
        round = self._view.round(number)
        self._check_model(round, model_digest)
        self._stopwatch.see(round)
        while round.phase is not Phase.DONE:
            self._stopwatch.see(round := self._see_through(round))
        self._report(round)
        if keep_rounds is not None:
            self._link.prune(keep_rounds)
        return self._finished(round)

    def secure_sum(
        self,
        number: int,
        digest: bytes,
        shape: int | Sequence[int],
        *,
        unsigned: bool = False,
        invited: Sequence[str] | None = None,
        keep_rounds: int | None = 3,
    ) -> Sum[Integers] | None:
        """`play`, for a round in which the clients call `secure_sum` with arrays of this shape.

        The total is int64, or uint64 if `unsigned`.
        """
        sizes = tuple(shape) if isinstance(shape, Sequence) else (shape,)
        self._packing(sizes)
        self.play(number, digest, invited=invited, keep_rounds=keep_rounds)
        return self._total(self._view.round(number), sizes, unsigned)

    def _open(self, number: int, model_digest: bytes, invited: Sequence[str] | None) -> None:
        config = self._config
        if isinstance(model_digest, str) or len(model_digest) != 32:
            kind = type(model_digest).__name__
            raise InputError(
                f"a model digest is 32 bytes, not {kind} of length {len(model_digest)}"
            )
        if isinstance(invited, str):
            raise InputError(f"invited is a list of names, so write [{invited!r}]")
        if invited is None:
            sample = secrets.SystemRandom().sample(config.clients, config.max_participants)
        else:
            sample = [self._link.index_of(name) for name in invited]
        opening = OpenRound(
            task=config.task_id,
            round=operator.index(number),
            model_digest=bytes(model_digest),
            invited=tuple(sorted(sample)),
        )
        try:
            self._link.sender.send(opening)
        except Refusal as refusal:
            if refusal.code is Code.BAD_SAMPLE:
                wanted = f"{config.min_included} to {config.max_participants} different clients"
                raise Refused(
                    refusal.code, f"invite {wanted}, not [{self._link.listed(sample)}]"
                ) from None
            # The opening of a coordinator that has since crashed may commit first.
            if refusal.code is not Code.CONFLICT:
                raise

    def _see_through(self, round: Round) -> Round:
        """The header of the next step, or of the round's end."""
        task, view = self._link.task, self._view
        timeout = task.join_timeout if round.phase is Phase.JOIN else task.phase_timeout
        # Short waits, so that the phase closes on time and an outage costs it little.
        waits = self._waits(longest=min(timeout / 4, 1))
        unheard, is_stuck = list(round.expected), False
        while True:
            waited = next(waits)
            now = view.round(round.number)
            if now.step != round.step or now.phase is Phase.DONE:
                return now
            # One silent party is reason enough to wait, so a poll costs two reads, not thousands.
            while unheard and view.has_spoken(round, round.phase, unheard[-1]):
                unheard.pop()
            if unheard and waited < timeout and not now.closed:
                continue
            if self._finish(now):
                if unheard and (silent := view.awaited(round)):
                    names = self._link.listed(silent)
                    log.warning("round %d: %s closed without %s", round.number, round.phase, names)
                unheard, timeout = [], 0
            elif not is_stuck:
                is_stuck = True
                self._explain(WARNING)

    def _finish(self, round: Round) -> bool:
        """False while RELEASE lacks its quorum."""
        try:
            return self._link.sender.finish_step(round)
        except Refusal as refusal:
            if refusal.code not in OVERTAKEN:
                raise
            return True
