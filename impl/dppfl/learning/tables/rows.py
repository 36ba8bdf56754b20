"""One site's table in the agreed columns, as numbers that are not yet scaled."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dppfl.errors import InputError
from dppfl.learning.data.splits import hold_out
from dppfl.learning.tables.numbers import MISSING, read_numbers
from dppfl.learning.tables.schema import Schema, label_of
from dppfl.learning.tables.sheet import Column, Sheet, listed

ABSENT = -1
_TEST_SHARE = 5
_FEWEST_ROWS = 3


@dataclass(frozen=True)
class Rows:
    numbers: NDArray[np.float64] = field(repr=False)
    """A column for each that the schema measures. NaN is a missing value."""
    codes: NDArray[np.int64] = field(repr=False)
    """For each categorical column, the category's place or `ABSENT`. Then any class."""

    def __len__(self) -> int:
        return len(self.numbers)

    def subset(self, indices: NDArray[np.int64]) -> Self:
        return type(self)(self.numbers[indices], self.codes[indices])

    def divided(self, name: str) -> tuple[Self, Self]:
        """To train on, and to hold out. No seed is taken, so every run tests on the same rows."""
        if len(self) < _FEWEST_ROWS:
            raise InputError(f"{name} has too few rows to train and to test on: {len(self)}")
        kept, held = hold_out(len(self), max(len(self) // _TEST_SHARE, 1), seed=0)
        return self.subset(kept), self.subset(held)


def read_rows(sheet: Sheet, schema: Schema, target: str) -> Rows:
    """`target` is this sheet's name for that column."""
    goal, measured = sheet.column(target), list(map(sheet.column, schema.numeric))
    if any(goal is sheet.column(name) for name in (*schema.numeric, *schema.categorical)):
        raise InputError(f"the column {goal.name!r} is one of the task's inputs, not its target")
    numbers = read_numbers(measured + [goal] * (schema.classes is None), sheet.separator)
    codes = _categories(sheet, schema)
    if schema.classes is not None:
        codes.append(_codes(goal, schema.classes, "classes"))
    if (lacks := codes[-1] == ABSENT if schema.classes else np.isnan(numbers[-1])).any():
        cell = goal.cells[int(lacks.argmax())]
        raise goal.refusal(cell, "is a missing target: fill it in, or remove the row")
    return _joined(numbers, codes)


def read_inputs(sheet: Sheet, schema: Schema) -> Rows:
    """Of rows whose target is not known."""
    numbers = read_numbers(list(map(sheet.column, schema.numeric)), sheet.separator)
    return _joined(numbers, _categories(sheet, schema))


def _categories(sheet: Sheet, schema: Schema) -> list[NDArray[np.int64]]:
    return [
        _codes(sheet.column(name), labels, "categories")
        for name, labels in schema.categorical.items()
    ]


def _joined(numbers: Sequence[NDArray[np.float64]], codes: Sequence[NDArray[np.int64]]) -> Rows:
    shape = -1, len((numbers or codes)[0])
    return Rows(
        np.array(numbers, np.float64).reshape(shape).T, np.array(codes, np.int64).reshape(shape).T
    )


def _codes(column: Column, labels: Sequence[str], kind: str) -> NDArray[np.int64]:
    exact = {label: place for place, label in enumerate(labels)}
    # Excel writes TRUE where pandas writes True.
    folded = {label.casefold(): place for label, place in exact.items()}
    folded = folded if len(folded) == len(exact) else {}

    def code(cell: str) -> int:
        label = label_of(cell)
        place = exact.get(label, folded.get(label.casefold(), ABSENT))
        if place == ABSENT and cell.lower() not in MISSING:
            raise column.refusal(cell, f"is none of the task's {kind}: {listed(labels)}")
        return place

    known = {cell: code(cell) for cell in dict.fromkeys(column.cells)}
    return np.array([known[cell] for cell in column.cells], np.int64)
