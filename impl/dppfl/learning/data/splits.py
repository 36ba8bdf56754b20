"""Dealing examples out to clients."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dppfl.errors import InputError
from dppfl.runs.seeding import generator

# BatchNorm cannot train on one example.
_FEWEST = 2
_LARGEST_DEFAULT_VALIDATION = 1000


def deal(
    count: int,
    labels: NDArray[np.int64] | None,
    *,
    clients: int,
    seed: int,
    split: Literal["iid", "dirichlet"],
    dirichlet_alpha: float,
    validation_size: int | None,
) -> tuple[list[NDArray[np.int64]], NDArray[np.int64]]:
    """Each client's rows, and those for validation: by default a tenth, up to 1,000."""
    if labels is None and split != "iid":
        raise InputError(f"a {split} split deals out classes, which a regression does not have")
    if validation_size is None:
        validation_size = min(count // 10, _LARGEST_DEFAULT_VALIDATION)
    if not 0 <= validation_size < count:
        raise InputError(f"validation_size is {validation_size}, but must be from 0 to {count - 1}")
    kept, held = hold_out(count, validation_size, seed)
    if labels is None or split == "iid":
        shards = split_iid(len(kept), clients, seed)
    else:
        shards = split_dirichlet(labels[kept], clients, dirichlet_alpha, seed)
    return [kept[rows] for rows in shards], held


def shard_of(count: int, shard: str) -> NDArray[np.int64]:
    """The rows that --shard K/N names."""
    part, _, parts = (text.strip() for text in shard.partition("/"))
    if not (part.isdecimal() and parts.isdecimal() and 1 <= int(part) <= int(parts)):
        raise InputError(f"--shard is {shard!r}, but must be like 2/6, the second of six parts")
    return split_iid(count, int(parts), seed=0)[int(part) - 1]


def hold_out(count: int, held: int, seed: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The rows that stay, and `held` random others."""
    order = generator(seed, "hold out", count).permutation(count)
    return np.sort(order[held:]), np.sort(order[:held])


def split_iid(count: int, clients: int, seed: int) -> list[NDArray[np.int64]]:
    _check_enough(count, clients)
    return np.array_split(generator(seed, "split").permutation(count), clients)


def split_dirichlet(
    labels: NDArray[np.int64], clients: int, alpha: float, seed: int
) -> list[NDArray[np.int64]]:
    """Each class is shared out in Dirichlet(α) proportions: the smaller α, the more lopsided."""
    if not 1e-3 <= alpha <= 1e6:
        raise InputError(f"dirichlet_alpha is {alpha}, but must be from 0.001 to 1000000")
    _check_enough(len(labels), clients)
    random = generator(seed, "split")
    order = random.permutation(len(labels))
    owners = np.empty(len(labels), np.int64)
    # Everyone gets a few first, since a small α would leave some with nothing.
    first, rest = order[: _FEWEST * clients], order[_FEWEST * clients :]
    owners[first] = np.arange(len(first)) % clients
    for label in np.unique(labels[rest]):
        rows = rest[labels[rest] == label]
        owners[rows] = random.choice(clients, len(rows), p=random.dirichlet([alpha] * clients))
    return [np.flatnonzero(owners == client) for client in range(clients)]


def _check_enough(count: int, clients: int) -> None:
    if not 2 <= clients <= count // _FEWEST:
        raise InputError(
            f"clients is {clients}, but must be at least 2, and {count} training examples "
            f"are enough for at most {count // _FEWEST}"
        )
