"""Arrays as users hold them: NumPy's, torch's, SciPy's, and tables with labels.

None of those libraries but NumPy is imported. Whoever holds one of their objects has done so.
"""

import math
import sys
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

from dppfl.errors import InputError

if TYPE_CHECKING:
    import torch

Numbers: TypeAlias = "NDArray[np.generic] | torch.Tensor"
Labels: TypeAlias = list[Hashable]


def is_tensor(value: object) -> TypeGuard["torch.Tensor"]:
    module = sys.modules.get("torch")
    return module is not None and isinstance(value, module.Tensor)


def is_pandas(value: object) -> bool:
    return hasattr(value, "iloc")


def labels_of(value: object) -> list[Labels]:
    """For pandas, the index and any columns. For other tables and for xarray, all their labels."""
    if is_pandas(value):
        return [list(map(_comparable, axis.tolist())) for axis in getattr(value, "axes", ())]
    if (indexes := getattr(value, "indexes", None)) is not None:
        dims = list(getattr(value, "dims", ()))
        return [dims, *(indexes[dim].tolist() for dim in dims if dim in indexes)]
    columns = getattr(value, "column_names", None) or getattr(value, "columns", None)
    return [] if columns is None else [list(columns)]


def _comparable(label: Hashable) -> Hashable:
    """NaN equals nothing, but lists and dicts take one and the same object as equal to itself."""
    if isinstance(label, tuple):
        return tuple(map(_comparable, label))
    is_nan = isinstance(label, float) and math.isnan(label)
    return math.nan if is_nan or type(label).__name__ in ("NAType", "NaTType") else label


def is_numbered(labels: Labels) -> bool:
    """Whether these are 0, 1, 2 and so on, which pandas gives to what has no labels."""
    return labels == list(range(len(labels)))


def positions_of(
    wanted: Labels, labels: Labels, what: str, other: str, advice: str = ""
) -> list[int]:
    """Where each label that `other` has lies among those of `what`."""
    if labels == wanted:
        return list(range(len(labels)))
    places, known = {label: place for place, label in enumerate(labels)}, set(wanted)
    for label in (*wanted, *labels):
        if (label in places) != (label in known):
            has, lacks = (what, other) if label in places else (other, what)
            raise InputError(f"the label {label!r} is in {has}, but not in {lacks}{advice}")
    if not len(places) == len(labels) == len(wanted):
        raise InputError(f"{what} and {other} repeat a label, and differ in the order of labels")
    return [places[label] for label in wanted]


def as_numbers(value: object, what: str) -> Numbers:
    """A dense tensor, or a plain array in this machine's byte order. Labels are the caller's."""
    if is_tensor(value):
        if value.is_meta or value.is_nested or value.is_quantized:
            kind = "meta" if value.is_meta else "nested" if value.is_nested else "quantized"
            raise InputError(f"{what} is a {kind} tensor, but must be a plain one")
        return value.detach().to_dense()
    _refuse_hidden(value, what, is_nested=False)
    try:
        array = np.asarray(value.toarray() if hasattr(value, "toarray") else value)
        if array.dtype == object:
            # A table with a boolean column comes as objects, though all are numbers.
            array = np.array(array.tolist())
    except ValueError:
        raise InputError(f"{what} has rows of unequal length") from None
    except (TypeError, RuntimeError):
        raise InputError(f"{what} is a list of tensors: join them with torch.stack") from None
    # bfloat16 from ml_dtypes is of no kind that NumPy knows.
    if array.dtype.kind not in "biufc" and array.dtype.name != "bfloat16":
        raise InputError(f"{what} {_what_else(value, array)}")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _refuse_hidden(value: object, what: str, is_nested: bool) -> None:
    """NumPy would drop a mask, and the labels of whatever lies inside a list."""
    if np.ma.is_masked(value):
        raise InputError(f"{what} is a masked array: fill it first")
    if is_nested and labels_of(value):
        raise InputError(f"{what} is a list of labelled rows: join them into one table first")
    if isinstance(value, list | tuple) and not set(map(type, value)) <= {float, int, bool}:
        for part in value:
            _refuse_hidden(part, what, is_nested=True)


def _what_else(value: object, array: NDArray[np.generic]) -> str:
    if array.dtype == object and any(
        isinstance(n, int) and not -(2**63) <= n < 2**64 for n in array.reshape(-1).tolist()
    ):
        return "holds an integer that is too large for 64 bits"
    if array.ndim == 0 and not isinstance(value, np.ndarray):
        return f"is a {type(value).__name__}, not an array of numbers"
    if array.ndim == 2 and is_pandas(value):
        columns: Sequence[Hashable] = labels_of(value)[1]
        for name, column in zip(columns, np.asarray(value).T, strict=True):
            if np.array(column.tolist()).dtype.kind not in "biufc":
                return f"has text or a missing value in the column {name!r}: make it numbers"
    if array.dtype.kind in "SUT":
        return "holds text, but must hold numbers: give each class or category a number"
    held = "missing values or objects" if array.dtype == object else array.dtype
    return f"holds {held}, but must hold numbers"
