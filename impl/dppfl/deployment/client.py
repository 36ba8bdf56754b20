"""One client, driven from its owner's loop."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dppfl.deployment.runner import FinishedRound, Speaker
from dppfl.errors import InputError
from dppfl.party.step import log
from dppfl.protocol.interface import ClientInputs, Contribution
from dppfl.runs.digits import Digits, contribution
from dppfl.runs.input_checks import check_count, flat_update, is_too_small, refuse_labels
from dppfl.runs.sums import Integers, Sum, as_integers
from dppfl.runs.user_arrays import as_numbers
from dppfl_spec import Phase, Role, Round

Values = NDArray[np.float32] | NDArray[np.float64]
_Ready = Callable[[Round], Contribution]
"""From the header in UPLOAD, the first that the client needs in order to know its scale."""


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

        def make(round: Round) -> _Ready | None:
            own = self._checked(round, update())
            return None if own is None else lambda round: own

        round = self._take_part(number, model_digest, make, willingness, rejoin_released)
        return self._finished(round)

    def secure_sum(
        self,
        number: int,
        digest: bytes,
        values: object,
        *,
        willingness: Mapping[str, int] | None = None,
        rejoin_released: bool = False,
    ) -> Sum[Integers] | None:
        """Spend a round on the exact sum of an array of integers. None if the round fails.

        The clients' weights play no part. `digest` stands where a model's would: 32 bytes that
        name what is added up. The client sits out a digest on which its values have been released.
        """
        refuse_labels(values, "an array of integers")
        own = as_integers(as_numbers(values, "values"), "values")
        packing = self._packing(own.shape)
        round = self._add(
            number, digest, lambda: packing.digits([own]), willingness, rejoin_released
        )
        return self._total(round, own.shape, own.dtype == np.uint64)

    def _add(
        self,
        number: int,
        digest: bytes,
        digits: Callable[[], Digits | None],
        willingness: Mapping[str, int] | None,
        rejoin_released: bool,
        across_tasks: bool = True,
    ) -> Round:
        def make(round: Round) -> _Ready | None:
            if (own := digits()) is None:
                return None
            return lambda round: contribution(own, self._config, round, self._index)

        return self._take_part(number, digest, make, willingness, rejoin_released, across_tasks)

    def _take_part(
        self,
        number: int,
        digest: bytes,
        make: Callable[[Round], _Ready | None],
        willingness: Mapping[str, int] | None,
        rejoin_released: bool,
        across_tasks: bool = True,
    ) -> Round:
        row = self._row(willingness or {})
        attempt, ready, own = 0, None, None

        def takes_part(round: Round) -> bool:
            nonlocal attempt, ready, own
            is_guarded = round.phase is Phase.JOIN and not rejoin_released
            if is_guarded and self._was_released(round, across_tasks):
                log.warning("round %d: sitting out a model that has seen a release", number)
                return False
            # Training comes before joining, so that a slow or diverged client costs no partner.
            if round.phase in (Phase.JOIN, Phase.UPLOAD) and round.attempt != attempt:
                attempt, ready = round.attempt, make(round)
            if round.phase is Phase.UPLOAD:
                own = None if ready is None else ready(round)
            return ready is not None or round.phase is not Phase.JOIN

        party = self._party(ClientInputs(digest, lambda: own, row))
        party.takes_part = takes_part
        round = self._follow(number, party, digest)
        if party.role and (clipped := party.role.clipped):
            log.warning("round %d: %d values of the update were clipped", number, clipped)
        return round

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

    def _was_released(self, round: Round, across_tasks: bool) -> bool:
        """The ledger is asked, since the client may have been down at the release.

        Every earlier round counts, because a sum of something else may lie between the two.
        """
        while len(self._releases) < round.number - 1:
            earlier = self._view.round(len(self._releases) + 1)
            is_ours = earlier.released and self._index in earlier.included
            self._releases.append(earlier.model_digest if is_ours else None)
        is_here = round.model_digest in self._releases
        return is_here or (across_tasks and self._store.uploaded_elsewhere(round))

    @cached_property
    def _releases(self) -> list[bytes | None]:
        """For each round read so far, its digest if it released a sum that holds this client."""
        return []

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
