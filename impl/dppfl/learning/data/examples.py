"""A party's examples, whether they came as arrays or as a torch dataset."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

import numpy as np
import torch
from blake3 import blake3
from numpy.typing import NDArray
from torch.utils.data import Dataset, IterableDataset, TensorDataset, default_collate

from dppfl.errors import InputError

Indices: TypeAlias = NDArray[np.int64]
Array: TypeAlias = NDArray[np.generic] | torch.Tensor
Data: TypeAlias = Dataset[object] | tuple[Array, Array]
"""A dataset of (input, target) items, or a pair of arrays (inputs, targets)."""


@dataclass(frozen=True, eq=False)
class Examples(Dataset[tuple[object, torch.Tensor]]):
    """Some rows of a source. Subsets share it, so splitting copies nothing."""

    _source: tuple[torch.Tensor, torch.Tensor] | Dataset[object] = field(repr=False)
    _rows: Indices = field(repr=False)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> tuple[object, torch.Tensor]:
        row = int(self._rows[index])
        if isinstance(self._source, tuple):
            return self._source[0][row], self._source[1][row]
        inputs, target = _pair(self._source[row])
        return inputs, torch.as_tensor(target)

    def subset(self, indices: Indices) -> Self:
        return replace(self, _rows=self._rows[indices])

    def batch(self, indices: Indices) -> tuple[object, torch.Tensor]:
        if isinstance(self._source, tuple):
            rows = torch.from_numpy(self._rows[indices])
            return self._source[0].index_select(0, rows), self._source[1].index_select(0, rows)
        inputs, targets = default_collate([self[index] for index in indices.tolist()])
        return inputs, targets

    def targets(self) -> torch.Tensor:
        if isinstance(self._source, tuple):
            return self._source[1][self._rows]
        return torch.stack([self[index][1] for index in range(len(self))])

    def digest(self) -> bytes:
        """Of the values of arrays. A dataset may be huge or random, so only its rows count."""
        if not isinstance(self._source, tuple):
            return blake3(self._rows.tobytes()).digest()
        hasher = blake3()
        for indices in batches(np.arange(len(self)), 1024):
            for tensor in self._source:
                rows = tensor[self._rows[indices]].cpu().contiguous().view(-1)
                hasher.update(rows.view(torch.uint8).numpy().data)
        return hasher.digest()


def as_examples(data: object, what: str) -> Examples:
    """Check a user's data. `what` names it in an error."""
    if isinstance(data, TensorDataset) and len(data.tensors) == 2:
        data = data.tensors
    if isinstance(data, Examples):
        examples = data
    elif isinstance(data, Dataset) and isinstance(data, Sized):
        if isinstance(data, IterableDataset):
            raise InputError(f"{what} must allow indexing, which an IterableDataset does not")
        examples = Examples(data, np.arange(len(data)))
    elif isinstance(data, tuple | list) and len(data) == 2:
        inputs, targets = _tensor(data[0], what), _tensor(data[1], what)
        if len(inputs) != len(targets):
            raise InputError(f"{what} has {len(inputs)} inputs but {len(targets)} targets")
        examples = Examples((inputs, targets), np.arange(len(inputs)))
    else:
        raise InputError(
            f"{what} must be a torch Dataset with a length, or a pair of arrays "
            f"(inputs, targets), not {type(data).__name__}"
        )
    if len(examples) == 0:
        raise InputError(f"{what} has no examples")
    return examples


def batches(order: Indices, size: int) -> list[Indices]:
    """Batches of nearly equal size, since BatchNorm cannot train on a remainder of one."""
    return np.array_split(order, -(-len(order) // size))


def _pair(item: object) -> Sequence[object]:
    if not (isinstance(item, tuple | list) and len(item) == 2):
        raise InputError("each item of a dataset must be a pair (input, target)")
    return item


def _tensor(array: Array, what: str) -> torch.Tensor:
    try:
        if not isinstance(array, torch.Tensor):
            # torch shares only memory that it may write to and whose strides are positive.
            array = torch.from_numpy(np.require(array, requirements=["C", "W", "E"]))
    except (TypeError, ValueError):
        raise InputError(f"{what} must hold arrays of numbers") from None
    if array.ndim == 0:
        raise InputError(f"{what} must hold arrays with a row for each example")
    return array.detach()
