"""What roles ask of a device. Every back end gives the same bytes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import torch

Elements: TypeAlias = NDArray[np.uint32]
"""Field elements, each below q, in host memory."""

Update: TypeAlias = "NDArray[np.float32] | NDArray[np.float64] | torch.Tensor"
"""A flat vector of real numbers."""


@dataclass(frozen=True, slots=True)
class Encoding:
    """x becomes rint(clamp(x · 2^fraction_bits, ±bound) · scale), in float64, modulo q."""

    fraction_bits: int
    bound: int
    scale: float = 1.0


class Backend(Protocol):
    """A key here is a 32-byte ChaCha20 key, and stands for the vector that it expands to."""

    def mask(
        self, update: Update, encoding: Encoding, plus: Sequence[bytes], minus: Sequence[bytes]
    ) -> tuple[Elements, int]:
        """The encoded update + Σ plus − Σ minus, and how many values were clipped.

        A value is clipped if |rint(x · 2^fraction_bits)| > bound. NaN and infinity raise
        `Refusal(Code.NOT_FINITE)`.
        """

    def commit(self, key: bytes, commitment_key: bytes, length: int) -> bytes:
        """Keyed BLAKE3 of the key's vector, as little-endian words."""

    def commit_and_sum(
        self, key_pairs: Sequence[tuple[bytes, bytes]], length: int
    ) -> tuple[list[bytes], Elements]:
        """`commit` of each (key, commitment key), and the sum of the keys' vectors."""

    def combine(self, terms: Sequence[tuple[int, Sequence[bytes]]], length: int) -> Elements:
        """Σ coefficient · Σ keys, over the (coefficient, keys) terms."""

    def total(self, vectors: Iterable[Elements], length: int) -> Elements:
        """The sum of vectors that are read one at a time."""
