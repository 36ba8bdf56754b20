"""Tensors without torch: their bytes, and rounding to their dtypes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import numpy as np
import safetensors
from numpy.typing import NDArray

from dppfl.errors import DppflError

Reals: TypeAlias = NDArray[np.float64]

_NUMPY_FLOATS = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}
FLOAT_DTYPES = frozenset({*_NUMPY_FLOATS, "BF16"})
_BFLOAT16_DIGITS = 8
_BFLOAT16_SMALLEST_EXPONENT = -133


@dataclass(frozen=True)
class StoredTensor:
    """A tensor as safetensors holds it: `dtype` is a name such as F32, and bytes are row-major."""

    dtype: str
    shape: tuple[int, ...]
    data: bytes = field(repr=False)

    def reals(self) -> Reals:
        if self.dtype == "BF16":
            widened = np.frombuffer(self.data, "<u2").astype(np.uint32) << 16
            return widened.view(np.float32).astype(np.float64)
        return np.frombuffer(self.data, _NUMPY_FLOATS[self.dtype]).astype(np.float64)

    def holding(self, values: Reals) -> "StoredTensor":
        """This dtype and shape with other values, which `round_to` has made fit."""
        if self.dtype == "BF16":
            data = (values.astype(np.float32).view(np.uint32) >> 16).astype("<u2").tobytes()
        else:
            data = values.astype(_NUMPY_FLOATS[self.dtype]).tobytes()
        return StoredTensor(self.dtype, self.shape, data)


def round_to(dtype: str, values: Reals) -> Reals:
    """The nearest values of a dtype, with ties to even and only one rounding."""
    if dtype == "BF16":
        # numpy has no bfloat16, and going through float32 would round twice.
        exponents = np.maximum(np.frexp(values)[1] - _BFLOAT16_DIGITS, _BFLOAT16_SMALLEST_EXPONENT)
        values, dtype = np.ldexp(np.rint(np.ldexp(values, -exponents)), exponents), "F32"
    with np.errstate(over="ignore"):
        return values.astype(_NUMPY_FLOATS[dtype]).astype(np.float64)


def parse_tensors(content: bytes) -> dict[str, StoredTensor]:
    return {
        name: StoredTensor(entry["dtype"], tuple(entry["shape"]), bytes(entry["data"]))
        for name, entry in safetensors.deserialize(content)  # type: ignore[no-untyped-call]
    }


def read_tensors(path: Path) -> dict[str, StoredTensor]:
    try:
        return parse_tensors(path.read_bytes())
    except safetensors.SafetensorError as error:
        raise DppflError(f"{path} is not a whole safetensors file: {error}") from None
