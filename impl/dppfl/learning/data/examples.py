"""A party's examples, whether they came as arrays or as a torch dataset."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Never, Protocol, Self, TypeAlias, cast, runtime_checkable

import numpy as np
import torch
from blake3 import blake3
from numpy.typing import NDArray
from torch.utils.data import Dataset, default_collate

from dppfl.errors import InputError
from dppfl.runs.user_arrays import as_numbers, is_tensor

Indices: TypeAlias = NDArray[np.int64]
Array: TypeAlias = NDArray[np.generic] | torch.Tensor
Data: TypeAlias = Dataset[object] | tuple[Array, Array] | Sequence[object]
"""A dataset or list of dicts or of (input, target) items, or a pair of arrays (inputs, targets)."""
Collate: TypeAlias = Callable[[Never], object]
"""From a list of items, of whatever type the data has, to a dict or a pair (inputs, targets)."""

NO_TARGETS = torch.empty(0)
"""Those of a dict without labels, for a model that makes its loss from something else."""


class Fields(dict[str, object]):
    """An item or a batch that came as one dict. Its targets, if any, are under `labels`."""


@runtime_checkable
class Items(Protocol):
    """What a DataLoader takes for a dataset."""

    def __len__(self) -> int: ...

    def __getitem__(self, row: int, /) -> object: ...


@dataclass(frozen=True, eq=False)
class Examples(Dataset[tuple[object, torch.Tensor]]):
    """Some rows of a source. Subsets share it, so splitting copies nothing."""

    _source: tuple[torch.Tensor, torch.Tensor] | Items = field(repr=False)
    _rows: Indices = field(repr=False)
    name: str
    """Stands for the examples in an error."""
    collate: Collate | None = None

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> tuple[object, torch.Tensor]:
        row = int(self._rows[index])
        if isinstance(self._source, tuple):
            return self._source[0][row], self._source[1][row]
        inputs, target = self._pair(self._source[row], "each item", "(input, target)")
        if isinstance(inputs, Fields):
            # torch would turn a batch of lists into a list of batches.
            for key, value in inputs.items():
                if isinstance(value, list | tuple | np.ndarray) and not _is_text(value):
                    inputs[key] = as_tensor(value, f"{key} in {self.name}")
        if isinstance(inputs, np.ndarray):
            inputs = as_tensor(inputs, f"an input in {self.name}")
        return inputs, target

    def subset(self, indices: Indices) -> Self:
        return replace(self, _rows=self._rows[indices])

    def extremes(self) -> Self:
        """A few examples. Of arrays, they include those with the least and the greatest label."""
        rows = list(range(min(len(self), 2)))
        if isinstance(self._source, tuple) and not self._source[1].is_floating_point():
            labels = self.targets().long().reshape(len(self), -1)
            rows += [int(labels.amin(1).argmin()), int(labels.amax(1).argmax())]
        return self.subset(np.unique(rows))

    def batch(self, indices: Indices) -> tuple[object, torch.Tensor]:
        rows, source = self._rows[indices], self._source
        if isinstance(source, tuple):
            inputs, targets = (part.index_select(0, torch.from_numpy(rows)) for part in source)
            if self.collate is None:
                return inputs, targets
            items: list[object] = list(zip(inputs, targets, strict=True))
        elif self.collate is None:
            return self._stacked([self[index] for index in indices.tolist()])
        else:
            items = [source[row] for row in rows.tolist()]
        batch = self.collate(cast(Never, items))
        return self._pair(batch, "what collate_fn makes", "(inputs, targets)")

    def targets(self) -> torch.Tensor:
        if isinstance(self._source, tuple):
            targets: torch.Tensor = self._source[1]
            return targets[self._rows]
        return torch.stack([self[index][1] for index in range(len(self))])

    def holds_nan(self) -> bool:
        """Known only of arrays."""
        parts = self._source if isinstance(self._source, tuple) else ()
        return any(part[self._rows].isnan().any() for part in parts)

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

    def _stacked(self, items: list[tuple[object, torch.Tensor]]) -> tuple[object, torch.Tensor]:
        try:
            inputs, targets = default_collate(items)
        except RuntimeError as error:
            if "equal size" not in str(error):
                raise
            raise InputError(
                f"the items of {self.name} differ in length or shape: pass dppfl.train a "
                "collate_fn that pads them"
            ) from None
        return inputs, targets

    def _pair(self, pair: object, what: str, form: str) -> tuple[object, torch.Tensor]:
        if isinstance(pair, Mapping):
            fields = Fields(pair)
            # Hugging Face's datasets say label, and its models labels.
            if (key := "labels" if "labels" in fields else "label") not in fields:
                return fields, NO_TARGETS
            target = self._target(fields.pop(key))
            fields["labels"] = target = target if target.is_floating_point() else target.long()
            return fields, target
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise InputError(
                f"{what} of {self.name} must be a pair {form} or a dict, "
                f"not this {type(pair).__name__}"
            )
        return pair[0], self._target(pair[1])

    def _target(self, value: object) -> torch.Tensor:
        if isinstance(value, int | float):
            return torch.as_tensor(value)
        return as_tensor(value, f"a target in {self.name}")


def batches(order: Indices, size: int) -> list[Indices]:
    """Batches of nearly equal size, since BatchNorm cannot train on a remainder of one."""
    return np.array_split(order, -(-len(order) // size))


def _is_text(values: object) -> bool:
    return isinstance(values, list | tuple) and any(isinstance(each, str) for each in values)


def as_tensor(value: object, what: str) -> torch.Tensor:
    array = as_numbers(value, what)
    if not is_tensor(array):
        # torch shares only memory that it may write to and whose strides are positive.
        dtype = np.float64 if array.dtype == np.longdouble else None
        array = torch.from_numpy(np.require(array, dtype, ["C", "W", "E"]))
    # torch can hold these, but do little with them.
    return array.long() if array.dtype in (torch.uint16, torch.uint32, torch.uint64) else array
