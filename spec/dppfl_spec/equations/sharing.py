"""Additive sharing within a group, masking, and the sum that undoes both."""

from collections.abc import Sequence

from dppfl_spec.equations.field import Vector, total


def split(secret: Vector, random_shares: Sequence[Vector]) -> tuple[Vector, ...]:
    """SHARE-1: the uniform shares, then the remainder that makes them sum to the secret."""
    return (*random_shares, secret - total(random_shares))


def hold(remainder: Vector, received_shares: Sequence[Vector]) -> Vector:
    """SHARE-2: s_i, one share from each client of the group."""
    return remainder + total(received_shares)


def mask(held: Vector, random_mask: Vector) -> Vector:
    """MASK-1: z_i = s_i + r_i."""
    return held + random_mask


def aggregate(uploads: Sequence[Vector], sum_of_masks: Vector) -> Vector:
    """MASK-2: S = Z − R."""
    return total(uploads) - sum_of_masks
