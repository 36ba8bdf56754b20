"""Shamir arithmetic on scalars. Whole vectors are left to the kernels."""

from collections.abc import Sequence
from functools import lru_cache

from dppfl_spec import MODULUS


def evaluate(coefficients: Sequence[int], x: int) -> int:
    """The polynomial with these coefficients, constant term first, at x."""
    value = 0
    for coefficient in reversed(coefficients):
        value = (value * x + coefficient) % MODULUS
    return value


@lru_cache(maxsize=1024)
def lagrange_weights(points: tuple[int, ...], at: int) -> tuple[int, ...]:
    """The weights that carry a polynomial's values at `points` to its value at `at`."""
    weights = []
    for x in points:
        weight = 1
        for other in points:
            if other != x:
                weight = weight * (at - other) * pow(x - other, -1, MODULUS) % MODULUS
        weights.append(weight)
    return tuple(weights)
