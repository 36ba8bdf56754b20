"""Seeds under which a role meets a keystream word that comes once in 2³¹.

`seed_search` finds them again. Each belongs to its task, since every secret binds the task's id.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20
from numpy.typing import NDArray

from dppfl_conformance.authoring.common import ALONE, started
from dppfl_conformance.playing.task import PlayedTask
from dppfl_conformance.samples import noise, words
from dppfl_spec import MODULUS, Profile
from dppfl_spec import equations as eq
from dppfl_spec.constants import MASK_SEED_ELEMENTS

FOUND = {
    "paper/cancels": 468258,
    "paper/share": 152762,
    "paper/mask": 89973,
    "paper/share-far": 197768,
    "paper/mask-far": 568418,
    "summed/cancels": 194327,
    "summed/share": 2231915,
    "summed/mask": 228914,
    "summed/share-far": 60737,
    "summed/mask-far": 20880,
    "paper/mask-seed": 359830380347392,
    "paper/coefficient": 94072525824,
}

RARE_KEYS = {
    "rejected-without-the-top-bit": 800561,
    "rejected-in-the-second-chunk": 257308,
    "rejected-in-the-last-block": 1956810,
    "largest-element-kept": 347203,
}
"""For `expand`, as 32 little-endian bytes."""

FAR = 2**18
WINDOW = 4099


def candidates(key: bytes, start: int, length: int) -> NDArray[np.uint32]:
    """Words of lane 0, from a multiple of 16, with their top bits."""
    stream = Cipher(ChaCha20(key, words([start // 16, 0, 0, 0])), None).encryptor()
    return np.frombuffer(stream.update(bytes(4 * length)), "<u4")


KEY_EVENTS = {
    "rejected-without-the-top-bit": (0, MODULUS),
    "rejected-in-the-second-chunk": (FAR, 2**32 - 1),
    "rejected-in-the-last-block": (2**20 - WINDOW - 13, MODULUS),
    "largest-element-kept": (0, MODULUS - 1),
}
"""By name, where the window starts and the word that it must hold."""


@dataclass(frozen=True)
class Rarity:
    """Client 0 of a pair has the seed. With `cancels`, its mask and its partner's add up to q."""

    profile: Profile
    vector: Literal["share", "mask", "cancels", "mask seed", "coefficient"]
    start: int = 0

    @property
    def name(self) -> str:
        return f"{self.vector.replace(' ', '-')}{'-far' if self.start else ''}"

    @property
    def is_short(self) -> bool:
        return self.vector in ("mask seed", "coefficient")

    def unseeded(self) -> PlayedTask:
        settings: dict[str, Any] = ALONE if self.vector == "cancels" else {}
        if not self.is_short:
            chunk_size = self.start or 1000
            settings = settings | {"parameters": self.start + WINDOW, "chunk_size": chunk_size}
        return started(f"rare {self.name}", self.profile, 2, **settings)

    def key(self, seed: bytes, context: bytes, client: int = 0) -> bytes:
        if self.vector == "share":
            return eq.derive("share key", seed, context, client, 1)
        if self.is_short:
            return eq.derive(self.vector, seed, context, client, self.vector == "coefficient")
        if self.profile is Profile.PAPER:
            drawn = candidates(eq.derive("mask seed", seed, context, client), 0, MASK_SEED_ELEMENTS)
            return eq.derive("mask key", (drawn & MODULUS).tobytes(), context, client)
        t = 0 if self.vector == "cancels" else 1
        term_seed = eq.derive("set seed", seed, context, client, t)
        return eq.derive("set key", term_seed, context, client, t)

    def test(self) -> Callable[[bytes], bool]:
        context, length = (
            self.unseeded().round.context,
            MASK_SEED_ELEMENTS if self.is_short else WINDOW,
        )
        wanted = np.full(length, MODULUS, np.uint32)
        if self.vector == "cancels":
            wanted -= candidates(self.key(noise("seed 1"), context, 1), 0, length) & MODULUS
        return lambda seed: bool(
            (candidates(self.key(seed, context), self.start, length) & MODULUS == wanted).any()
        )

    def task(self) -> PlayedTask:
        task = self.unseeded()
        task.seeds[0] = FOUND[f"{self.profile}/{self.name}"].to_bytes(32, "little")
        assert self.test()(task.seeds[0]), f"search for the seed of {self} again"
        return task


def rarities() -> Iterator[Rarity]:
    for profile in Profile:
        yield Rarity(profile, "cancels")
        for start in (0, FAR):
            yield Rarity(profile, "share", start)
            yield Rarity(profile, "mask", start)
    yield Rarity(Profile.PAPER, "mask seed")
    yield Rarity(Profile.PAPER, "coefficient")
