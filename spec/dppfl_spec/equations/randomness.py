"""From one seed to keys, uniform vectors and commitments."""

import numpy as np
from blake3 import blake3
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20
from numpy.typing import NDArray

from dppfl_spec.constants import MODULUS
from dppfl_spec.equations.field import Field, Vector, vector_to_bytes
from dppfl_spec.hashing import hash_fields
from dppfl_spec.records import u32


def derive(purpose: str, secret: bytes, context: bytes, party: int, index: int = 0) -> bytes:
    """HASH-4: 32 bytes that belong to one purpose, attempt, party and index."""
    return hash_fields(purpose, secret, context, u32(party), u32(index))


def _lane(key: bytes, lane: int, length: int) -> NDArray[np.uint32]:
    counter, nonce = u32(0), bytes(8) + u32(lane)
    keystream = Cipher(ChaCha20(key, counter + nonce), None).encryptor().update(bytes(4 * length))
    words: NDArray[np.uint32] = np.frombuffer(keystream, "<u4")
    return words & np.uint32(2**31 - 1)


def expand(key: bytes, length: int) -> Vector:
    """EXPAND-1 and EXPAND-2: a uniform vector. A word equal to q is taken from the next lane."""
    lane = 0
    elements = _lane(key, lane, length)
    while (elements == MODULUS).any():
        lane += 1
        elements = np.where(elements == MODULUS, _lane(key, lane, length), elements)
    return Field(elements)


def commit(key: bytes, vector: Vector) -> bytes:
    """PAPER-2: keyed BLAKE3 of the whole vector."""
    return blake3(vector_to_bytes(vector), key=key).digest()
