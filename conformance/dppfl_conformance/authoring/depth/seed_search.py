"""Run as a module, this prints the tables of `rare_seeds`. It takes a quarter of an hour."""

from collections.abc import Callable
from itertools import count
from typing import cast

import numba
import numpy as np
from numpy.typing import NDArray

from dppfl_conformance.authoring.depth import rare_seeds
from dppfl_conformance.authoring.depth.rare_seeds import WINDOW, Rarity, candidates
from dppfl_spec import MODULUS
from dppfl_spec.constants import MASK_SEED_ELEMENTS
from dppfl_spec.records import prefixed, u32

Words = NDArray[np.uint32]
_compiled = cast(Callable[[Callable[..., None]], Callable[..., None]], numba.njit)

_LANES = 1024
_BLAKE3_START = np.frombuffer(
    bytes.fromhex("6a09e667bb67ae853c6ef372a54ff53a510e527f9b05688c1f83d9ab5be0cd19"), ">u4"
).astype(np.uint32)
_CHACHA_START = np.frombuffer(b"expand 32-byte k", "<u4")
_PERMUTATION = np.array([2, 6, 3, 10, 7, 0, 4, 13, 1, 11, 12, 5, 9, 14, 15, 8])


@_compiled
def _step(a: Words, b: Words, d: Words, extra: Words, right: int) -> None:
    for lane in range(_LANES):
        a[lane] += b[lane] + extra[lane]
        mixed = np.uint32(d[lane] ^ a[lane])
        d[lane] = mixed >> right | mixed << 32 - right


@_compiled
def _round(v: Words, message: Words, order: NDArray[np.int64], turns: tuple[int, ...]) -> None:
    """BLAKE3's round. With no message and other rotations, it is ChaCha's double round."""
    for n in range(8):
        a, skew = n % 4, n // 4
        b, c, d = 4 + (a + skew) % 4, 8 + (a + 2 * skew) % 4, 12 + (a + 3 * skew) % 4
        for half in range(2):
            _step(v[a], v[b], v[d], message[order[2 * n + half]], turns[2 * half])
            _step(v[c], v[d], v[b], message[16], turns[2 * half + 1])


def _compress(chaining: Words, block: Words, size: int, flags: int) -> Words:
    rest = np.array([*_BLAKE3_START[:4], 0, 0, size, flags], np.uint32)
    v = np.concatenate([chaining, _lanes(rest)])
    message, order = np.concatenate([block, np.zeros((1, _LANES), np.uint32)]), np.arange(16)
    for _ in range(7):
        _round(v, message, order, (16, 12, 8, 7))
        order = order[_PERMUTATION]
    return v[:8] ^ v[8:]


def _lanes(values: Words) -> Words:
    return np.repeat(values[:, None], _LANES, axis=1)


def _first_short(rarity: Rarity) -> int:
    """One seed in 240 million will do, so HASH-4 and one ChaCha20 block are run on many at once."""
    tag, index = prefixed(f"dppfl/1/{rarity.vector}".encode()), rarity.vector == "coefficient"
    fields = bytes(32), rarity.unseeded().round.context, u32(0), u32(index)
    data = tag + b"".join(map(prefixed, fields))
    message = _lanes(np.frombuffer(data.ljust(128, b"\0"), "<u4"))
    word = -(-(len(tag) + 4) // 4)  # The first whole word of the seed.
    nothing, chaining = np.zeros((17, _LANES), np.uint32), _lanes(_BLAKE3_START)
    constants = _lanes(_CHACHA_START)
    for first in count(0, _LANES):
        message[word] = np.arange(first, first + _LANES)
        key = _compress(_compress(chaining, message[:16], 64, 1), message[16:], len(data) - 64, 10)
        start = np.concatenate([constants, key, nothing[:4]])
        state = start.copy()
        for _ in range(10):
            _round(state, nothing, _PERMUTATION, (16, 20, 24, 25))
        if (hits := (state + start)[:MASK_SEED_ELEMENTS] & MODULUS == MODULUS).any():
            return (first + int(hits.any(axis=0).argmax())) << 8 * (4 * word - len(tag) - 4)
    raise AssertionError


def _first(test: Callable[[bytes], bool]) -> int:
    return next(number for number in count() if test(number.to_bytes(32, "little")))


def _first_key(start: int, word: int) -> int:
    return _first(lambda key: word in candidates(key, start, WINDOW))


if __name__ == "__main__":
    for name, event in rare_seeds.KEY_EVENTS.items():
        print(f'"{name}": {_first_key(*event)},', flush=True)
    for rarity in rare_seeds.rarities():
        found = _first_short(rarity) if rarity.is_short else _first(rarity.test())
        assert rarity.test()(found.to_bytes(32, "little"))
        print(f'"{rarity.profile}/{rarity.name}": {found},', flush=True)
