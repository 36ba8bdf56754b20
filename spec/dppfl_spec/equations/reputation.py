"""Reputation in integers scaled by 2³², so that every endorser gets the same bits."""

from collections.abc import Sequence

from dppfl_spec.constants import REPUTATION_ONE as ONE
from dppfl_spec.errors import Code, require


def update_reputations(
    reputations: Sequence[int], correct: Sequence[int], alpha: int, validation_size: int
) -> tuple[int, ...]:
    """REP-1: each participant's next score, from its count of correct answers."""
    require(max(correct, default=0) <= validation_size, Code.BAD_COUNT, "a count is above N")
    n = len(reputations)

    def argument(reputation: int, count: int) -> int:
        if n == 1:
            return alpha * reputation // ONE
        scale = (n - 1) * validation_size
        return alpha * reputation * (scale + n * count - sum(correct)) // (scale * ONE)

    return tuple(
        sigmoid(min(32 * ONE, argument(reputation, count)))
        for reputation, count in zip(reputations, correct, strict=True)
    )


def sigmoid(x: int) -> int:
    """REP-2: e^x / (e^x + 1), from 128 terms of the series for e^x."""
    term = exponential = 2**64
    for k in range(1, 129):
        term = term * x // (k * ONE)
        exponential += term
    return min(exponential * ONE // (exponential + 2**64), ONE - 1)
