"""A key's vector, read one cache-sized block at a time from OpenSSL's ChaCha20."""

import struct
from itertools import count

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms

from dppfl.kernels import modular
from dppfl.kernels.backend import Elements, Q

BLOCK = 1 << 15
"""Elements in a block: 128 KiB stays in the second-level cache, and is a whole BLAKE3 subtree."""

_WORDS_PER_COUNTER = 16
_CACHE_LINE = 64


def aligned(length: int) -> Elements:
    """Unset elements that start on a cache line, so that no vector load straddles two."""
    words = np.empty(length + _CACHE_LINE // 4, np.uint32)
    skipped = -words.__array_interface__["data"][0] % _CACHE_LINE // 4
    return words[skipped : skipped + length]


def zeros(length: int) -> Elements:
    elements = aligned(length)
    elements.fill(0)
    return elements


_ZEROS = zeros(BLOCK).data.cast("B")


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


def first_elements(key: bytes, count: int) -> list[int]:
    """The start of a key's vector. For a few elements this is quicker than any array."""
    words = struct.unpack(f"<{count}I", _cipher(key, 0, 0).update(bytes(4 * count)))
    candidates = enumerate(map(modular.low_bits, words))
    return [each if each != Q else _from_later_lanes(key, index) for index, each in candidates]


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
