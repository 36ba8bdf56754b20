"""Seeded choices. Each is a pure function of its labels, so order and restarts cannot move it.

Nothing secret comes from here: keys, shares and masks come from the operating system.
"""

import numpy as np

from dppfl.suites.storage_hashes import hash_fields


def derive(seed: int, purpose: str, *numbers: int) -> int:
    """A seed of 63 bits for one purpose, such as one client's batches in one round."""
    labels = (str(label).encode() for label in (seed, purpose, *numbers))
    return int.from_bytes(hash_fields("simulation seed", *labels)[:8], "little") >> 1


def generator(seed: int, purpose: str, *numbers: int) -> np.random.Generator:
    return np.random.default_rng(derive(seed, purpose, *numbers))
