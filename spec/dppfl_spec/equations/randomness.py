"""From a key to a uniform vector, and a commitment to one."""

import numpy as np
from blake3 import blake3
from numpy.typing import NDArray

from dppfl_spec.constants import MODULUS
from dppfl_spec.equations.field import Field, Vector, vector_to_bytes
from dppfl_spec.suites import SUITES


def _lane(suite: int, key: bytes, lane: int, length: int) -> NDArray[np.uint32]:
    words: NDArray[np.uint32] = np.frombuffer(SUITES[suite](key, lane, 4 * length), "<u4")
    return words & np.uint32(2**31 - 1)


def expand_in(suite: int, key: bytes, length: int) -> Vector:
    """EXPAND-1 and EXPAND-2: a uniform vector. A word equal to q is taken from the next lane."""
    lane = 0
    elements = _lane(suite, key, lane, length)
    while (elements == MODULUS).any():
        lane += 1
        elements = np.where(elements == MODULUS, _lane(suite, key, lane, length), elements)
    return Field(elements)


def expand(key: bytes, length: int) -> Vector:
    """EXPAND-1 and EXPAND-2: a uniform vector, in suite 1."""
    return expand_in(1, key, length)


def commit(key: bytes, vector: Vector) -> bytes:
    """PAPER-2: keyed BLAKE3 of the whole vector."""
    return blake3(vector_to_bytes(vector), key=key).digest()
