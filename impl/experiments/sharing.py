"""Experiment 2: the time for a group of two or three to share its gradients."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from matplotlib.figure import Figure
from numpy.typing import NDArray

from dppfl.suites.backend import Elements, Encoding
from dppfl.suites.cpu import CpuBackend
from dppfl.suites.envelopes import seal, unseal
from dppfl_spec import Config
from dppfl_spec.constants import SEED_BYTES
from experiments.options import Options
from experiments.plotting import BLUE, ORANGE, panels
from experiments.timing import cpu_milliseconds

PAPER_MILLISECONDS = {2: 12.6, 3: 16.9}
_CONFIG = Config.create(clients=20, parameters=1)
ENCODING = Encoding(_CONFIG.fraction_bits, _CONFIG.bound)
_BACKEND = CpuBackend(threads=1)
_FULLY_CONNECTED_NET = 109_386


@dataclass(frozen=True)
class Row:
    group_size: int
    length: int
    milliseconds: float
    """The work of the whole group."""


def share(gradients: NDArray[np.float32], keys: Sequence[X25519PrivateKey]) -> list[Elements]:
    """Each client's s_j: seeds are sealed to partners, opened, expanded and added. No mask yet."""
    dealt: list[list[bytes]] = [[] for _ in keys]
    received: list[list[bytes]] = [[] for _ in keys]
    for dealer, partner in permutations(range(len(keys)), 2):
        seed = secrets.token_bytes(SEED_BYTES)
        envelope = seal(keys[partner].public_key().public_bytes_raw(), b"share", seed)
        opened = unseal(keys[partner], b"share", envelope)
        assert opened is not None
        dealt[dealer].append(seed)
        received[partner].append(opened)
    return [
        _BACKEND.mask(gradient, ENCODING, plus, minus)[0]
        for gradient, plus, minus in zip(gradients, received, dealt, strict=True)
    ]


def measure(options: Options) -> list[Row]:
    lengths = (1000, 10_000, _FULLY_CONNECTED_NET, 300_000, 1_000_000, 3_000_000, 10_000_000)
    rows = []
    for length in lengths[:2] if options.quick else lengths:
        for size in PAPER_MILLISECONDS:
            gradients = np.random.default_rng(0).standard_normal((size, length), np.float32)
            keys = [X25519PrivateKey.generate() for _ in range(size)]
            spent = cpu_milliseconds(partial(share, gradients, keys), options.quick)
            rows.append(Row(size, length, spent))
    return rows


def draw(rows: Sequence[Row]) -> Figure:
    figure, (panel,) = panels("Time for a whole group to share its gradients")
    for (size, paper), colour in zip(PAPER_MILLISECONDS.items(), (BLUE, ORANGE), strict=True):
        points = [(row.length, row.milliseconds) for row in rows if row.group_size == size]
        panel.loglog(*zip(*points, strict=True), ".-", color=colour, label=f"group of {size}")
        label = f"the paper's {size}: {paper} ms, length unknown"
        panel.axhline(paper, color=colour, linestyle="--", linewidth=1, label=label)
    panel.set(xlabel="parameters", ylabel="CPU time (ms)")
    panel.legend(fontsize=8, loc="lower right")
    return figure
