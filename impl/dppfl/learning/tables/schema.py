"""What the sites agree on about their tables, and a first guess at it from one file."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from dppfl.errors import InputError
from dppfl.learning.tables.numbers import (
    MISSING,
    REMOVE_THE_UNIT,
    is_mostly_numbers,
    starts_like_numbers,
)
from dppfl.learning.tables.sheet import Column, Sheet, key_of, listed, tidy

MOST_LABELS = 1000
MOST_INPUTS = 100_000
_FEW_LABELS = 20


def label_of(cell: str) -> str:
    """pandas writes 1 as 1.0 in a column that has a gap."""
    text = tidy(cell)
    return whole[1] if (whole := re.fullmatch(r"(-?\d+)[.,]0+", text)) else text


def _distinct(labels: list[str]) -> list[str]:
    for label, count in Counter(labels := list(map(label_of, labels))).items():
        if count > 1 or not label:
            raise ValueError(f"{label!r} is empty, or is there twice")
    return labels


_Labels = Annotated[
    list[str], Field(min_length=1, max_length=MOST_LABELS), AfterValidator(_distinct)
]


class Schema(BaseModel):
    """A task file's [table]. The model's inputs are in order of name, the numeric ones first."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    target: str
    classes: Annotated[_Labels, Field(min_length=2)] | None = None
    """None in a regression."""
    numeric: Annotated[list[str], AfterValidator(lambda names: sorted(names, key=key_of))] = []
    categorical: Annotated[
        dict[str, _Labels],
        AfterValidator(lambda table: {name: table[name] for name in sorted(table, key=key_of)}),
    ] = {}

    @property
    def inputs(self) -> int:
        return len(self.numeric) + sum(map(len, self.categorical.values()))

    @property
    def outputs(self) -> int:
        return len(self.classes) if self.classes else 1

    @property
    def measured(self) -> list[str]:
        """The columns that are scaled."""
        return self.numeric + [self.target] * (self.classes is None)

    @property
    def form(self) -> object:
        """All that decides what a row becomes."""
        categories = {key_of(name): labels for name, labels in self.categorical.items()}
        return key_of(self.target), self.classes, list(map(key_of, self.numeric)), categories

    def summary(self) -> str:
        """In words, for the user to check a guess by."""
        goal = f"the classes {listed(self.classes)}" if self.classes else "a numeric target"
        numeric = f" ({listed(self.numeric)})" if self.numeric else ""
        counts = ", ".join(f"{n[:60]!r} with {len(c)} values" for n, c in self.categorical.items())
        categorical = f"{len(self.categorical)} categorical" + f" ({counts})" * bool(counts)
        return f"{len(self.numeric)} numeric inputs{numeric}, {categorical}, and {goal}"

    def without_constants(self, sheet: Sheet) -> Self:
        """Text that is the same in every row tells a model nothing, if no other file is to come."""
        varied = {n: c for n, c in self.categorical.items() if len({*sheet.column(n).cells}) > 1}
        return self.model_copy(update={"categorical": varied}) if varied or self.numeric else self

    @model_validator(mode="after")
    def _names_each_column_once(self) -> Self:
        names = Counter(map(key_of, [self.target, *self.numeric, *self.categorical]))
        if twice := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"the column {twice[0]!r} is there twice")
        if not 1 <= self.inputs <= MOST_INPUTS:
            raise ValueError(f"the columns must give from 1 to {MOST_INPUTS} inputs")
        return self


def guess_schema(
    sheet: Sheet,
    target: str,
    is_regression: bool,
    ignore: str | None,
    categorical: str | None,
    is_shared: bool = False,
) -> Schema:
    """`ignore` and `categorical` are the flags' text: names with commas between them.

    `is_shared` says that other parties will see the labels.
    """
    goal = sheet.column(target)
    ignored, chosen = (_named(sheet, flag) for flag in (ignore, categorical))
    numeric, categories = [], {}
    for column in sheet.columns.values():
        if column is goal or column.name in ignored:
            continue
        if column.name not in chosen and is_mostly_numbers(column):
            numeric.append(column.name)
            continue
        advice = "if it is an id, a date or free text, leave it out with --ignore"
        is_like_numbers = starts_like_numbers(set(column.cells))
        if is_like_numbers:
            advice = f"if they are numbers, {REMOVE_THE_UNIT}; {advice}"
        most = _FEW_LABELS if is_like_numbers else len(column.cells) // 4
        if labels := _labels(column, column.name in chosen, is_shared, most, advice):
            categories[column.name] = labels
    classes = None
    if not is_regression:
        classes = _classes(goal, goal.name in chosen, is_shared)
    elif not (is_mostly_numbers(goal) or starts_like_numbers(set(goal.cells))):
        raise InputError(
            f"{sheet.path}: the target {goal.name!r} holds text, but a regression needs numbers: "
            "to predict its classes, drop --loss"
        )
    if not 1 <= (inputs := len(numeric) + sum(map(len, categories.values()))) <= MOST_INPUTS:
        raise InputError(f"{sheet.path} gives {inputs} inputs, but must give 1 to {MOST_INPUTS}")
    return Schema(target=goal.name, classes=classes, numeric=numeric, categorical=categories)


def _named(sheet: Sheet, flag: str | None) -> set[str]:
    names = next(csv.reader([" ".join((flag or "").split())], skipinitialspace=True))
    return {sheet.column(name).name for name in names if name.strip()}


def _classes(goal: Column, is_chosen: bool, is_shared: bool) -> list[str]:
    advice, where = "for a regression, pass --loss mse", f"{goal.path}: the column {goal.name!r}"
    classes = _labels(goal, is_chosen, is_shared, len(goal.cells) // 4, advice)
    if len(classes) < 2:
        raise InputError(f"{where} must hold two classes or more")
    if len(classes) > _FEW_LABELS and not is_chosen and starts_like_numbers(classes):
        found = f"{where} has {len(classes)} different numbers, and each is a class"
        warnings.warn(f"{found}: {advice}", stacklevel=1)
    return classes


def _labels(column: Column, is_chosen: bool, is_shared: bool, most: int, advice: str) -> list[str]:
    """Unless the user has vouched for the column, labels that look like a slip are refused."""
    cells = [cell for cell, _ in Counter(column.cells).most_common() if cell.lower() not in MISSING]
    labels = set(map(label_of, cells))
    most = _FEW_LABELS if is_shared else max(most, _FEW_LABELS)
    if len(labels) > MOST_LABELS or (len(labels) > most and not is_chosen):
        if len(labels) <= MOST_LABELS:
            seen = " that every party may see" * is_shared
            advice += f"; if they are categories{seen}, name it in --categorical"
        raise InputError(
            f"{column.path}: the column {column.name!r} has {len(labels)} different values in "
            f"{len(column.cells)} rows, such as {cells[0][:60]!r}: {advice}"
        )
    spellings: dict[str, str] = {}
    for cell in () if is_chosen else cells:
        label = label_of(cell)
        if (usual := spellings.setdefault(label.casefold().rstrip(".,;"), label)) != label:
            raise column.refusal(
                cell,
                f"is nearly {usual!r}: spell them alike, or name the column in --categorical to "
                "keep them apart",
            )
    return _in_order(labels)


def _in_order(labels: Iterable[str]) -> list[str]:
    """Whole numbers come first, and 2 before 10."""
    return sorted(
        labels, key=lambda text: (len(text) if text.isdecimal() else 2**32, text.casefold(), text)
    )
