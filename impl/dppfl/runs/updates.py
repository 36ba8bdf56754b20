"""Users' updates taken apart into matching arrays, and a result put back in their form."""

import sys
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Mapping, Sequence, ValuesView
from copy import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dppfl.errors import InputError
from dppfl.runs.tensors import Reals, round_to
from dppfl.runs.user_arrays import (
    Numbers,
    as_numbers,
    is_pandas,
    is_tensor,
    labels_of,
    positions_of,
)

_FLOATS = {"float16": "F16", "bfloat16": "BF16", "float32": "F32", "float64": "F64"}
_WHOLE_UPDATE = "the update"
_REINDEX = ": give all the same labels, for counts with reindex(labels, fill_value=0)"


@dataclass(frozen=True, eq=False)
class Entry:
    """One array of an update, as each client holds it. Labelled values are in client 0's order."""

    name: str
    given: object
    """Client 0's, as it came."""
    arrays: Sequence[Numbers]

    @property
    def is_float(self) -> bool:
        return _dtype(self.arrays[0]) in _FLOATS

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.arrays[0].shape)

    def holding(self, mean: Reals | None) -> object:
        """The mean in the entry's form, or a copy of client 0's. A mean of integers is float64."""
        first, dtype = self.arrays[0], _dtype(self.arrays[0]) if self.is_float else "float64"
        if mean is not None:
            mean = round_to(_FLOATS[dtype], mean).reshape(self.shape)
        if is_tensor(first):
            kind = getattr(sys.modules["torch"], dtype)
            return first.clone() if mean is None else first.new_tensor(mean, dtype=kind)
        return self.in_form(np.array(first) if mean is None else mean.astype(dtype))

    def in_form(self, values: NDArray[np.generic]) -> object:
        """In the entry's shape and container, but with their own dtype."""
        array = values.reshape(self.shape)
        if is_tensor(first := self.arrays[0]):
            return sys.modules["torch"].from_numpy(array).to(first.device)
        if not is_pandas(self.given):
            return array
        axes, pandas = getattr(self.given, "axes", ()), sys.modules["pandas"]
        if len(axes) == 2:
            return pandas.DataFrame(array, *axes)
        return pandas.Series(array, *axes, name=getattr(self.given, "name", None))


class Updates:
    """Raises `InputError`, naming the client and the entry, unless all updates are alike."""

    def __init__(self, updates: Sequence[object], same_dtypes: bool = True) -> None:
        updates = [list(u) if isinstance(u, Iterator | ValuesView) else u for u in updates]
        self._first, parts = updates[0], list(map(_parts, updates))
        for client, own in enumerate(parts):
            for key in (*parts[0], *own):
                if (key in own) != (key in parts[0]):
                    has, lacks = (client, 0) if key in own else (0, client)
                    raise InputError(f"{key} is absent for client {lacks}, but client {has} has it")
        self.entries = [
            _entry(str(key), [own[key] for own in parts], same_dtypes) for key in parts[0]
        ]

    def rebuilt(self, values: list[object]) -> object:
        """Client 0's update, with these values for its entries."""
        first = self._first
        if isinstance(first, Mapping):
            # A state dict carries its layers' versions, which `load_state_dict` reads.
            mapping = copy(first) if type(first) is OrderedDict else {}
            mapping.update(zip(first, values, strict=True))
            return mapping
        if hasattr(first, "_make"):
            return first._make(values)
        if _is_list_of_arrays(first):
            return tuple(values) if isinstance(first, tuple) else values
        if isinstance(first, list | tuple | float | int):
            return np.asarray(values[0]).tolist()
        return values[0]


def _parts(update: object) -> dict[Hashable, object]:
    if isinstance(update, Mapping):
        return dict(update)
    if hasattr(update, "_asdict"):
        return dict(update._asdict())
    if isinstance(update, list | tuple) and _is_list_of_arrays(update):
        return {f"array {index}": part for index, part in enumerate(update)}
    return {_WHOLE_UPDATE: update}


def _is_list_of_arrays(update: object) -> bool:
    return isinstance(update, list | tuple) and any(
        hasattr(part, "shape") and not isinstance(part, np.generic) for part in update
    )


def _entry(name: str, given: Sequence[object], same_dtypes: bool) -> Entry:
    arrays = [_averageable(each, f"{name} of client {client}") for client, each in enumerate(given)]
    arrays = _matched_by_label(name, given, arrays)
    if same_dtypes and any(_dtype(array) == "float64" for array in arrays):
        # Python and pandas hold integers at a site whose values happen to be whole.
        arrays = [np.asarray(a, np.float64) if _is_numpy_integer(a) else a for a in arrays]
    forms = [f"{_dtype(array)} {tuple(array.shape)}" for array in arrays]
    for client, form in enumerate(forms):
        if form != forms[0] if same_dtypes else arrays[client].shape != arrays[0].shape:
            raise InputError(f"{name} is {form} for client {client}, but {forms[0]} for client 0")
    return Entry(name, given[0], arrays)


def _averageable(value: object, what: str) -> Numbers:
    if isinstance(value, Mapping) or hasattr(value, "state_dict"):
        raise InputError(
            f"{what} is a {type(value).__name__}, but an update is an array of numbers, "
            "or a flat list or dict of them, such as a state_dict()"
        )
    array = as_numbers(value, what)
    if (dtype := _dtype(array)) not in _FLOATS and not dtype.startswith(("int", "uint", "bool")):
        raise InputError(f"{what} is {dtype}, which cannot be averaged or added up")
    return array


def _matched_by_label(name: str, given: Sequence[object], arrays: list[Numbers]) -> list[Numbers]:
    labels = list(map(labels_of, given))
    labelled = [client for client, own in enumerate(labels) if own]
    for client in labelled:
        first = labelled[0]
        if labels[client] == labels[first]:
            continue
        what, other = f"{name} of client {client}", f"{name} of client {first}"
        if not all(map(is_pandas, given)) or len(labels[client]) != len(labels[first]):
            raise InputError(f"{what} has other labels than {other}, or has them in another order")
        axes = zip(labels[first], labels[client], strict=True)
        order = [positions_of(wanted, own, what, other, _REINDEX) for wanted, own in axes]
        arrays[client] = np.asarray(arrays[client])[np.ix_(*order)]
    return arrays


def _is_numpy_integer(array: Numbers) -> bool:
    return isinstance(array, np.ndarray) and array.dtype.kind == "i"


def _dtype(array: Numbers) -> str:
    return str(array.dtype).removeprefix("torch.")
