"""Tensors without torch: their bytes, and rounding to their dtypes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import TypeAlias, cast

import numpy as np
import safetensors
from numpy.typing import NDArray

from dppfl.errors import DppflError, InputError
from dppfl.files import write_whole
from dppfl.runs.user_arrays import Numbers, is_tensor
from dppfl.suites.storage_hashes import chunk_digest

Reals: TypeAlias = NDArray[np.float64]

_NUMPY_FLOATS = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}
FLOAT_DTYPES = frozenset({*_NUMPY_FLOATS, "BF16"})
_CODES = {
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
    **{f"float8_{form}": f"F8_{form.upper()}" for form in ("e5m2", "e5m2fnuz", "e4m3fnuz")},
    "float8_e4m3fn": "F8_E4M3",
    "float8_e8m0fnu": "F8_E8M0",
    "bfloat16": "BF16",
    "bool": "BOOL",
    "complex64": "C64",
}
"""From NumPy's and torch's name of a dtype to safetensors'."""
_NAMES = {code: name for name, code in _CODES.items()}
_BFLOAT16_DIGITS = 8
_BFLOAT16_SMALLEST_EXPONENT = -133


@dataclass(frozen=True)
class StoredTensor:
    """A tensor as safetensors holds it: `dtype` is a name such as F32, and bytes are row-major."""

    dtype: str
    shape: tuple[int, ...]
    data: bytes | memoryview = field(repr=False)

    @staticmethod
    def of(array: Numbers, name: str, *, copy: bool = True) -> "StoredTensor":
        """Without `copy`, a tensor on the CPU lends its memory."""
        dtype = str(array.dtype).removeprefix("torch.")
        if dtype not in _CODES:
            raise InputError(f"{name} is {dtype}, which a safetensors file cannot hold")
        if not is_tensor(array):
            return StoredTensor(_CODES[dtype], tuple(array.shape), np.asarray(array).tobytes())
        import torch

        flat = array.detach().cpu().resolve_conj().resolve_neg().reshape(-1)
        if copy or flat.stride() != (1,):
            flat = flat.clone(memory_format=torch.contiguous_format)
        return StoredTensor(_CODES[dtype], tuple(array.shape), flat.view(torch.uint8).numpy().data)

    def digest(self) -> bytes:
        return chunk_digest(cast(bytes, self.data))

    def array(self) -> NDArray[np.generic]:
        """A copy. NumPy has no bfloat16, so that becomes float32."""
        if self.dtype == "BF16":
            return self.reals().astype(np.float32).reshape(self.shape)
        return np.frombuffer(self.data, _NAMES[self.dtype]).reshape(self.shape).copy()

    def form(self) -> str:
        return f"{_NAMES.get(self.dtype, self.dtype)} {self.shape}"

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


def file_parts(
    tensors: Mapping[str, StoredTensor], metadata: Mapping[str, str] | None = None
) -> list[bytes | memoryview]:
    """A safetensors file in pieces. The library's own writer would first copy every tensor."""

    def width(name: str) -> int:
        return len(tensors[name].data) // max(prod(tensors[name].shape), 1)

    header: dict[str, object] = {"__metadata__": dict(metadata)} if metadata else {}
    # With the widest dtypes first, every tensor is aligned.
    names, offset = sorted(tensors, key=lambda name: (-width(name), name)), 0
    for name in names:
        tensor = tensors[name]
        offsets = offset, (offset := offset + len(tensor.data))
        header[name] = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": offsets}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return [len(text).to_bytes(8, "little") + text, *(tensors[name].data for name in names)]


def write_tensors(path: Path, tensors: Mapping[str, StoredTensor]) -> None:
    write_whole(path, *file_parts(tensors))
