"""Reputation in integers scaled by 2³²."""

from collections.abc import Sequence

from dppfl_spec import Code, Refusal


def next_reputations(
    reputations: Sequence[int], correct: Sequence[int], alpha: int, validation_size: int
) -> list[int]:
    if any(count > validation_size for count in correct):
        raise Refusal(Code.BAD_COUNT, "a count is above the validation set's size")
    participants = len(reputations)
    # A lone participant has nobody to be compared with, so its ratio is 1.
    whole = (participants - 1) * validation_size or 1
    offset = whole - sum(correct)
    return [
        _sigmoid(alpha * reputation * (offset + participants * count) // (whole << 32))
        for reputation, count in zip(reputations, correct, strict=True)
    ]


def _sigmoid(argument: int) -> int:
    x = min(argument, 32 << 32)
    term = series = 1 << 64
    k = 1
    while term and k <= 128:  # Once a term rounds to zero, so do all that follow.
        term = (term * x >> 32) // k
        series += term
        k += 1
    return min((series << 32) // (series + (1 << 64)), 0xFFFF_FFFF)
