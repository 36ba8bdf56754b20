"""A key's vector, read one cache-sized block at a time from OpenSSL's ChaCha20."""

import struct
from itertools import count

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms

from dppfl.kernels import modular
from dppfl.kernels.backend import Elements, Q

BLOCK = 1 << 14
"""Elements in a block: 64 KiB stays in the second-level cache, and is a whole BLAKE3 subtree."""

_WORDS_PER_COUNTER = 16
_ZEROS = memoryview(bytes(4 * BLOCK))


def _cipher(key: bytes, lane: int, counter: int) -> CipherContext:
    return Cipher(algorithms.ChaCha20(key, struct.pack("<I8xI", counter, lane)), None).encryptor()


def _from_later_lanes(key: bytes, index: int) -> int:
    counter, offset = divmod(index, _WORDS_PER_COUNTER)
    candidates = (
        modular.low_bits(
            struct.unpack("<16I", _cipher(key, lane, counter).update(bytes(64)))[offset]
        )
        for lane in count(1)
    )
    return next(candidate for candidate in candidates if candidate != Q)


class Expansion:
    """Each call takes the next elements, as many as `words` holds, and overwrites `words`."""

    __slots__ = ("_key", "_lane_zero", "_position")

    def __init__(self, key: bytes, start: int = 0) -> None:
        """`start` is a multiple of `BLOCK`."""
        self._key = key
        self._position = start
        self._lane_zero = _cipher(key, 0, start // _WORDS_PER_COUNTER)

    def read(self, words: Elements) -> None:
        self._draw(words)
        if modular.trim_words(words):
            for offset, element in self._redraw(words):
                words[offset] = element

    def add_to(self, total: Elements, words: Elements) -> None:
        """`read`, and add to the total in the same pass."""
        self._draw(words)
        if modular.add_words(total, words):
            for offset, element in self._redraw(words):
                words[offset] = element
                total[offset] = modular.add(int(total[offset]), element)

    def subtract_from(self, total: Elements, words: Elements) -> None:
        self._draw(words)
        if modular.subtract_words(total, words):
            for offset, element in self._redraw(words):
                total[offset] = modular.subtract(int(total[offset]), element)

    def _draw(self, words: Elements) -> None:
        self._lane_zero.update_into(_ZEROS[: words.nbytes], words.data.cast("B"))
        self._position += words.size

    def _redraw(self, words: Elements) -> list[tuple[int, int]]:
        """(offset, element) wherever the block just drawn gave q: one word in 2³¹."""
        start = self._position - words.size
        offsets: list[int] = np.flatnonzero(words & Q == Q).tolist()
        return [(offset, _from_later_lanes(self._key, start + offset)) for offset in offsets]
