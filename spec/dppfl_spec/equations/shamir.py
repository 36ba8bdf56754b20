"""Threshold sharing of vectors, element by element. Shares are keyed by their point x."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from math import prod

import numpy as np

from dppfl_spec.equations.field import Field, Vector, total


def _ratio(field: type[Vector], numerator: int, denominator: int) -> Vector:
    return field(numerator * pow(denominator, -1, field.order) % field.order)


def shamir_share(secret: Vector, coefficients: Sequence[Vector], count: int) -> dict[int, Vector]:
    """SHAMIR-1: secret + Σ a_k·x^k at x = 1..count, for τ − 1 uniform coefficients a_1, a_2, …"""
    field = type(secret)
    return {
        x: total(a * field(x**k % field.order) for k, a in enumerate((secret, *coefficients)))
        for x in range(1, count + 1)
    }


def interpolate(shares: Mapping[int, Vector], at: int = 0) -> Vector:
    """SHAMIR-2: the value at `at` of the polynomial of least degree through the shares."""

    def term(x: int, share: Vector) -> Vector:
        others = [j for j in shares if j != x]
        return share * _ratio(
            type(share), prod(j - at for j in others), prod(j - x for j in others)
        )

    return total(term(x, share) for x, share in shares.items())


def decode_shares(
    shares: Mapping[int, Vector], threshold: int, quorum: int
) -> tuple[Vector, tuple[int, ...]] | None:
    """SHAMIR-3: the secret on which a quorum agrees and the points that differ, if there is one."""
    for points in combinations(sorted(shares), threshold):
        basis = {x: shares[x] for x in points}
        wrong = [x for x in sorted(shares) if not np.array_equal(interpolate(basis, x), shares[x])]
        if len(shares) - len(wrong) >= quorum:
            return interpolate(basis), tuple(wrong)
    return None


def withheld_sets(committee_size: int, threshold: int) -> tuple[tuple[int, ...], ...]:
    """SUMMED-1: every set T of τ − 1 points, in lexicographic order."""
    return tuple(combinations(range(1, committee_size + 1), threshold - 1))


def set_coefficient(withheld: Collection[int], x: int, field: type[Vector] = Field) -> Vector:
    """SUMMED-3: f_T(x), the polynomial that is 1 at 0 and 0 on T."""
    return _ratio(field, prod(j - x for j in withheld), prod(withheld))
