"""One client, driven from its owner's loop."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from dppfl.deployment.runner import FinishedRound, Speaker
from dppfl.errors import InputError
from dppfl.party.step import log
from dppfl.protocol.interface import ClientInputs, Contribution
from dppfl.runs.input_checks import check_count, flat_update, is_too_small
from dppfl_spec import Phase, Role, Round

Values = NDArray[np.float32] | NDArray[np.float64]


class ClientRunner(Speaker):
    """A client of a deployed task. Use it in a `with` block, from one thread."""

    _ROLE = Role.CLIENT

    def play(
        self,
        number: int,
        model_digest: bytes,
        update: Callable[[], Values | tuple[Values, int] | None],
        *,
        willingness: Mapping[str, int] | None = None,
        rejoin_released: bool = False,
    ) -> FinishedRound:
        """Take part in a round, or catch up on one that is over, and return how it ended.

        `update` is called before each attempt that the client joins, and again after a restart.
        It returns a flat array, with the count of correct validation answers if the task scores
        them. None, NaN or infinity sits the attempt out.

        Two sums that hold the same update can reveal it. So the client sits out a model on which
        its update has been released, unless `rejoin_released` says that `update` draws fresh
        batches at each call, or that the owner accepts the risk.
        """
        row = self._row(willingness or {})
        attempt, own = 0, None

        def takes_part(round: Round) -> bool:
            nonlocal attempt, own
            if round.phase is Phase.JOIN and not rejoin_released and self._was_released(round):
                log.warning("round %d: sitting out a model that has seen a release", number)
                return False
            # Training comes before joining, so that a slow or diverged client costs no partner.
            if round.phase in (Phase.JOIN, Phase.UPLOAD) and round.attempt != attempt:
                attempt, own = round.attempt, self._checked(round, update())
            return own is not None or round.phase is not Phase.JOIN

        party = self._party(ClientInputs(model_digest, lambda: own, row))
        party.takes_part = takes_part
        round = self._follow(number, party, model_digest)
        if party.role and (clipped := party.role.clipped):
            log.warning("round %d: %d values of the update were clipped", number, clipped)
        return self._finished(round)

    def _row(self, willingness: Mapping[str, int]) -> dict[int, int]:
        row = {}
        for name, level in willingness.items():
            other = self._link.index_of(name)
            if other == self._index or other not in self._config.clients:
                raise InputError(f"willingness is towards other clients, and {name} is not one")
            if level not in (0, 1, 2):
                raise InputError(f"willingness towards {name} is {level}, but must be 0, 1 or 2")
            row[other] = int(level)
        return row

    def _was_released(self, round: Round) -> bool:
        """The ledger is asked, since the client may have been down at the release."""
        for number in range(round.number - 1, 0, -1):
            earlier = self._view.round(number)
            if earlier.model_digest != round.model_digest:
                break
            if earlier.released and self._index in earlier.included:
                return True
        return self._store.uploaded_elsewhere(round)

    def _checked(
        self, round: Round, given: Values | tuple[Values, int] | None
    ) -> Contribution | None:
        if given is None:
            return None
        config = self._config
        array, correct = given if isinstance(given, tuple) else (given, 0)
        values = flat_update(array, config.parameters)
        is_scored = config.is_scored(round.number)
        correct = check_count(correct, config.validation_size) if is_scored else 0
        if not np.isfinite(values).all():
            log.warning("round %d: sitting out, as the update holds NaN or infinity", round.number)
            return None
        if is_too_small(float(np.abs(values).max()), 2.0 ** -(config.fraction_bits + 1)):
            log.warning("round %d: the update is too small for the task's clip_range", round.number)
        return Contribution(values, correct)
