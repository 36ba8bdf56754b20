"""Fixed point: between real numbers and the field."""

import numpy as np
from numpy.typing import NDArray

from dppfl_spec.equations.field import Field, Vector
from dppfl_spec.errors import Code, require


def encode(
    values: NDArray[np.float64],
    fraction_bits: int,
    bound: int,
    weight: int = 1,
    max_weight: int = 1,
    field: type[Vector] = Field,
) -> tuple[Vector, int]:
    """ENCODE-1 to ENCODE-4: Q_q(values), and how many of them were clipped."""
    require(np.isfinite(values).all(), Code.NOT_FINITE, "a value is NaN or infinite")
    with np.errstate(over="ignore"):  # An overflow is an infinity, which is clamped.
        scaled = np.asarray(values, np.float64) * 2.0**fraction_bits
    clipped = np.count_nonzero(np.abs(np.rint(scaled)) > bound)
    integers = np.rint(np.clip(scaled, -bound, bound) * (weight / max_weight)).astype(np.int64)
    return field(integers % field.order), int(clipped)


def signed(vector: Vector) -> NDArray[np.int64]:
    """ENCODE-5: the upper half of the field stands for the negative numbers."""
    order = type(vector).order
    integers = np.asarray(vector, np.int64)
    return np.where(integers > (order - 1) // 2, integers - order, integers)


def decode(vector: Vector, fraction_bits: int) -> NDArray[np.float64]:
    """ENCODE-5: D_q(vector), which is exact."""
    return signed(vector).astype(np.float64) * 2.0**-fraction_bits
