"""Arbitrary values that are the same on every machine and in every release."""

import itertools
import struct
from collections.abc import Iterable, Sequence
from typing import TypeVar

from blake3 import blake3

from dppfl_spec import MODULUS

ItemT = TypeVar("ItemT")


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


def repeated(data: bytes, size: int) -> bytes:
    """Long data that packs small. With an odd number of items, each reaches every SIMD lane."""
    return (data * (size // len(data) + 1))[:size]


def long_vector(label: str, length: int) -> bytes:
    return repeated(vector(label, 61), 4 * length)


class Dice:
    """A stream of choices. Python's own `random` does not promise the same ones in each release."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._throws = itertools.count()

    def bytes32(self) -> bytes:
        return noise(f"{self._label} {next(self._throws)}")

    def below(self, limit: int) -> int:
        return int.from_bytes(self.bytes32()) % limit

    def between(self, low: int, high: int) -> int:
        return low + self.below(high - low + 1)

    def one_in(self, odds: int) -> bool:
        return self.below(odds) == 0

    def pick(self, items: Sequence[ItemT]) -> ItemT:
        return items[self.below(len(items))]

    def shuffled(self, items: Iterable[ItemT]) -> list[ItemT]:
        return sorted(items, key=lambda _: self.bytes32())

    def some(self, items: Sequence[int], size: int) -> tuple[int, ...]:
        """`size` different items, or all that there are, ascending."""
        chosen: set[int] = set()
        while len(chosen) < min(size, len(items)):
            chosen.add(self.pick(items))
        return tuple(sorted(chosen))
