"""Dealing examples out to clients."""

import numpy as np
from numpy.typing import NDArray

from dppfl.errors import InputError
from dppfl.runs.seeding import generator

# BatchNorm cannot train on one example.
_FEWEST = 2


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
