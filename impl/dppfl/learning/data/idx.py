"""The IDX format of MNIST, for unsigned bytes."""

import gzip
import struct
import zlib
from math import prod
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from dppfl.errors import InputError

MAX_VALUES = 2**30
_MAX_DIMENSIONS = 4
_UNSIGNED_BYTES = b"\0\0\x08"
_BLOCK_BYTES = 2**20


def read_idx(path: Path) -> NDArray[np.uint8]:
    """A name that ends in .gz is decompressed."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            return parse_idx(file)
    except EOFError:
        raise InputError(f"{path} is truncated: its compressed data ends early") from None
    except (OSError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    except InputError as error:
        raise InputError(f"{path} {error}") from None


def parse_idx(file: IO[bytes] | gzip.GzipFile) -> NDArray[np.uint8]:
    header = _take(file, 4)
    if header[:3] != _UNSIGNED_BYTES or not 1 <= header[3] <= _MAX_DIMENSIONS:
        raise InputError("is not an IDX file of unsigned bytes")
    shape = struct.unpack(f">{header[3]}I", _take(file, 4 * header[3]))
    if not 1 <= prod(shape) <= MAX_VALUES:
        raise InputError(f"declares {prod(shape)} values, but must hold 1 to {MAX_VALUES}")
    values = _take(file, prod(shape))
    if file.read(1):
        raise InputError("has more bytes than its header declares")
    return np.frombuffer(values, np.uint8).reshape(shape)


def _take(file: IO[bytes] | gzip.GzipFile, size: int) -> bytearray:
    """Memory grows with what the file holds, and not with what its header claims."""
    taken = bytearray()
    while len(taken) < size:
        block = file.read(min(size - len(taken), _BLOCK_BYTES))
        if not block:
            raise InputError(f"is truncated: {size - len(taken)} more bytes were expected")
        taken += block
    return taken
