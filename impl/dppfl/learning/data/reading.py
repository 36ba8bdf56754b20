"""From the objects in which users hold their data to `Examples`."""

from collections.abc import Iterable, Mapping, Sized
from dataclasses import replace

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

from dppfl.errors import InputError
from dppfl.learning.data.examples import Collate, Examples, Items, as_tensor
from dppfl.runs.user_arrays import (
    Labels,
    is_numbered,
    is_pandas,
    is_tensor,
    labels_of,
    positions_of,
)


class DataReader:
    """Reads the data of one run. All its tables get the order of columns that the first one has."""

    def __init__(self, collate: Collate | None = None, legacy: bool = False) -> None:
        self._collate = collate
        self._legacy = legacy
        self._columns: dict[str, tuple[Labels, str]] = {}

    def read(self, data: object, name: str) -> Examples:
        """`name` stands for the data in an error."""
        if isinstance(data, Examples):
            examples = replace(data, name=name, collate=self._collate or data.collate)
        else:
            source = self._source(data, name)
            rows = np.arange(len(source[0] if isinstance(source, tuple) else source))
            examples = Examples(source, rows, name, self._collate)
        if len(examples) == 0:
            raise InputError(f"{name} has no examples")
        return examples

    def _source(self, data: object, name: str) -> tuple[torch.Tensor, torch.Tensor] | Items:
        # A subclass may transform its items.
        is_plain = type(data) is TensorDataset or (self._legacy and isinstance(data, TensorDataset))
        if is_plain and isinstance(data, TensorDataset) and len(data.tensors) == 2:
            return self._pair(data.tensors[0], data.tensors[1], name)
        if isinstance(data, tuple | list) and len(data) == 2 and not _are_two_items(data):
            return self._pair(data[0], data[1], name)
        if isinstance(data, IterableDataset):
            raise InputError(f"{name} must allow indexing, which an IterableDataset does not")
        if isinstance(data, DataLoader):
            raise InputError(f"{name} is a DataLoader: pass its .dataset, and set batch_size")
        is_one_array = isinstance(data, np.ndarray | torch.Tensor) or is_pandas(data)
        if is_one_array or isinstance(data, Mapping | str | tuple) or not isinstance(data, Items):
            raise InputError(
                f"{name} must be a torch Dataset with a length, a list of (input, target) items "
                f"or of dicts, or a pair of arrays (inputs, targets), not {type(data).__name__}"
            )
        return data

    def _pair(
        self, inputs: object, targets: object, name: str
    ) -> tuple[torch.Tensor, torch.Tensor] | Items:
        if self._legacy:
            inputs, targets = (x if is_tensor(x) else np.asarray(x) for x in (inputs, targets))
        _check_rows(inputs, targets, name)
        tensor = self._tensor(targets, "targets", name)
        # A collate function may be there to pad sequences or to tokenise text.
        is_listed = isinstance(inputs, list | tuple) or (
            getattr(inputs, "ndim", 2) == 1
            and not is_tensor(inputs)
            and np.asarray(inputs).dtype.kind in "OSU"
        )
        if self._collate is not None and is_listed and isinstance(inputs, Iterable):
            rows = list(inputs)
            _check_lengths(rows, tensor, name)
            return list(zip(rows, tensor, strict=True))
        pair = self._tensor(inputs, "inputs", name), tensor
        _check_lengths(*pair, name)
        return pair

    def _tensor(self, array: object, part: str, name: str) -> torch.Tensor:
        what = f"the array of {part} in {name}"
        tensor = as_tensor(array, what)
        if tensor.ndim == 0:
            raise InputError(f"{name} must hold arrays with a row for each example")
        if tensor.ndim == 2 and hasattr(array, "columns"):
            columns = labels_of(array)[-1]
            wanted, first = self._columns.setdefault(part, (columns, name))
            if columns != wanted:
                order = positions_of(wanted, columns, f"the columns of {name}", f"those of {first}")
                return tensor[:, order]
        return tensor


def _are_two_items(data: tuple[object, ...] | list[object]) -> bool:
    return isinstance(data, list) and all(
        isinstance(item, Mapping) or (isinstance(item, tuple) and len(item) == 2) for item in data
    )


def _check_lengths(inputs: Sized, targets: Sized, name: str) -> None:
    if len(inputs) != len(targets):
        raise InputError(f"{name} has {len(inputs)} inputs but {len(targets)} targets")


def _check_rows(inputs: object, targets: object, name: str) -> None:
    """Rows pair up by position, so labels that would pair them otherwise are refused."""
    if not (is_pandas(inputs) and is_pandas(targets)):
        return
    ours, theirs = labels_of(inputs)[0], labels_of(targets)[0]
    # A table that went through a scaler has lost its labels, and is numbered afresh.
    is_renumbered = (is_numbered(ours) or is_numbered(theirs)) and set(ours) != set(theirs)
    if ours != theirs and len(ours) == len(theirs) and not is_renumbered:
        raise InputError(
            f"the inputs and the targets of {name} differ in their index: pair them by label with "
            "targets.loc[inputs.index], or by position with targets.to_numpy()"
        )
