"""Numbers as spreadsheets write them, with a decimal point or a decimal comma."""

import re
import warnings
from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from dppfl.learning.tables.sheet import Column

LIMIT = 1e38
MISSING = frozenset({"", "?", "#n/a", "n/a", "na", "nan", "null"})
_NO_NUMBER = MISSING | {"-", ".", "none"}
"""Among categories, these three may mean something."""
_CELLS_JUDGED = 1000
_LIKE_A_NUMBER = re.compile(r"[-+−<>≤≥=~€$£¥ ]*[.,]?\d")
REMOVE_THE_UNIT = "remove any unit, or sign such as <"

_GROUPING = {".": ", '’", ",": ". '’"}
_FORMS = {
    mark: re.compile(
        rf"[-+−]?((\d+|[1-9]\d?\d?([{groups}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    )
    for mark, groups in _GROUPING.items()
}
_PLAIN = {mark: str.maketrans(f"{mark}−", ".-", groups) for mark, groups in _GROUPING.items()}


def is_mostly_numbers(column: Column) -> bool:
    known = (cell for cell in column.cells if cell.lower() not in _NO_NUMBER)
    are_numbers = [bool(_marks_for(cell)) for cell in islice(known, _CELLS_JUDGED)]
    if not are_numbers:
        return all(cell.lower() in MISSING for cell in column.cells)
    return 2 * sum(are_numbers) > len(are_numbers)


def starts_like_numbers(labels: Collection[str]) -> bool:
    """Whether most are like 55%, <20 or 01.03.2024."""
    return 2 * sum(bool(_LIKE_A_NUMBER.match(label)) for label in labels) > len(labels)


def read_numbers(columns: Sequence[Column], separator: str) -> list[NDArray[np.float64]]:
    """NaN stands for a missing value. A column like 1,234 follows the other columns' mark."""
    marks = list(map(_mark_of, columns))
    shown = set(filter(None, marks))
    usual = shown.pop() if len(shown) == 1 else None
    return [
        _values(column, mark or _assumed_mark(column, usual, separator))
        for column, mark in zip(columns, marks, strict=True)
    ]


def _marks_for(cell: str) -> list[str]:
    return [mark for mark, form in _FORMS.items() if form.fullmatch(cell)]


def _mark_of(column: Column) -> str | None:
    """That of its first number that can be read in only one way."""
    marked = (_marks_for(cell) for cell in column.cells if "." in cell or "," in cell)
    return next((marks[0] for marks in marked if len(marks) == 1), None)


def _assumed_mark(column: Column, usual: str | None, separator: str) -> str:
    """A column that came from another program may not have the other columns' mark."""
    if usual is None:
        return _unopposed_point(column, separator)
    other = "," if usual == "." else "."
    if cell := next((each for each in column.cells if other in each and _marks_for(each)), None):
        doubt = (
            f"is read as {cell.translate(_PLAIN[usual])}, since the other columns' decimal mark "
            f"is {usual!r}: if {other!r} is this column's decimal mark, replace it with {usual!r}"
        )
        warnings.warn(column.remark(cell, doubt), stacklevel=1)
    return usual


def _unopposed_point(column: Column, separator: str) -> str:
    """Semicolons come from countries in which 1.234 may well be a thousand and more."""
    for cell in column.cells:
        if ("," in cell or ("." in cell and separator == ";")) and _marks_for(cell):
            raise column.refusal(
                cell,
                "may have a decimal mark or a thousands mark: save the column with no thousands "
                "marks, and with more or fewer than three decimals",
            )
    return "."


def _values(column: Column, mark: str) -> NDArray[np.float64]:
    form, plain = _FORMS[mark], _PLAIN[mark]

    def value(cell: str) -> float:
        if form.fullmatch(cell):
            if abs(number := float(cell.translate(plain))) > LIMIT:
                raise column.refusal(cell, f"is beyond the limit of ±{LIMIT:g}")
            return number
        if cell.lower() in _NO_NUMBER:
            return np.nan
        if _marks_for(cell):
            raise column.refusal(cell, f"does not have the column's decimal mark, {mark!r}")
        if starts_like_numbers([cell]):
            raise column.refusal(cell, f"is not a number: {REMOVE_THE_UNIT}, or leave it empty")
        raise column.refusal(
            cell, "is not a number: correct it, leave it empty, or make the column categorical"
        )

    return np.fromiter(map(value, column.cells), np.float64, len(column.cells))
