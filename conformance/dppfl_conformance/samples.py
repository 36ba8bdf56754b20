"""Arbitrary values that are the same on every machine and in every release."""

import struct
from collections.abc import Iterable

from blake3 import blake3

from dppfl_spec import MODULUS


def noise(label: str, size: int = 32) -> bytes:
    return blake3(label.encode()).digest(size)


def integers(label: str, count: int, below: int) -> list[int]:
    return [word % below for word in struct.unpack(f"<{count}Q", noise(label, 8 * count))]


def reals(label: str, count: int, size: float = 1.0) -> list[float]:
    """Between −size and size, with all 53 bits in use."""
    return [(value / 2**52 - 1) * size for value in integers(label, count, 2**53)]


def words(values: Iterable[int]) -> bytes:
    return b"".join(value.to_bytes(4, "little") for value in values)


def floats(values: Iterable[float]) -> bytes:
    return b"".join(struct.pack("<d", value) for value in values)


def vector(label: str, length: int) -> bytes:
    return words(integers(label, length, MODULUS))
