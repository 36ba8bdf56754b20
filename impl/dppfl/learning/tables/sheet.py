"""A CSV file as named columns of text."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from dppfl.errors import InputError

MAX_BYTES = 256 * 2**20
_SEPARATORS = ",;\t"
_ROWS_ABOVE_THE_HEADER = 50
_NAMES_SHOWN = 10
_WORKBOOKS = ".xlsx", ".xlsm", ".xls", ".ods"
_UNNAMED = re.compile(r"(unnamed: \d+)?")
"""What pandas writes above its index, the first time and the second."""


def is_table(dataset: str) -> bool:
    return dataset.lower().endswith((".csv", ".tsv", *_WORKBOOKS))


def tidy(text: str) -> str:
    """Without the differences of spacing and Unicode form that nobody means."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def key_of(name: str) -> str:
    return tidy(name).casefold()


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(each[:60]) for each in names[:_NAMES_SHOWN])
    return shown + f" and {len(names) - _NAMES_SHOWN} more" * (len(names) > _NAMES_SHOWN)


@dataclass(frozen=True)
class Column:
    name: str
    cells: Sequence[str]
    rows: Sequence[int]
    """Each cell's row, as a spreadsheet numbers them."""
    path: Path

    def remark(self, cell: str, text: str) -> str:
        row = self.rows[self.cells.index(cell)]
        return f"{self.path}, row {row}, column {self.name!r}: {cell[:60]!r} {text}"

    def refusal(self, cell: str, why: str) -> InputError:
        return InputError(self.remark(cell, why))


@dataclass(frozen=True)
class Sheet:
    path: Path
    separator: str
    columns: Mapping[str, Column]
    """By `key_of` their names."""

    def column(self, name: str) -> Column:
        if key_of(name) not in self.columns:
            raise _lacking(self.path, name, [each.name for each in self.columns.values()])
        return self.columns[key_of(name)]


def read_sheet(path: Path, target: str) -> Sheet:
    """The header is the first row that names the target. That also tells the separator."""
    if path.suffix.lower() in _WORKBOOKS:
        raise InputError(f"{path} is a workbook: save its sheet as CSV UTF-8")
    separator, start, header = _header(path, target)
    places: dict[str, int] = {}
    for place, key in enumerate(map(key_of, header)):
        if not _UNNAMED.fullmatch(key) and places.setdefault(key, place) != place:
            raise InputError(f"{path}, row {start}: two columns are called {header[place]!r}")
    needed, numbers, rows = max(places.values()) + 1, [], []
    for number, row in islice(_rows(path, separator), start, None):
        # Exports of fixed width pad with NUL.
        if not any(cells := [" ".join(cell.rstrip("\0").split()) for cell in row]):
            continue
        if len(cells) < needed or any(cells[len(header) :]):
            raise InputError(
                f"{path}, row {number}, starts with {cells[0][:60]!r} and has {len(cells)} cells, "
                f"but the header has {len(header)}"
            )
        numbers.append(number)
        rows.append(cells)
    if not rows:
        raise InputError(f"{path} has no rows below its header")
    columns = {
        key: Column(tidy(header[place]), [row[place] for row in rows], numbers, path)
        for key, place in places.items()
    }
    return Sheet(path, separator, columns)


def _header(path: Path, target: str) -> tuple[str, int, list[str]]:
    if _UNNAMED.fullmatch(wanted := key_of(target)):
        raise InputError(f"the target is {target!r}, but must be the name of a column")
    widest: list[str] = []
    for separator in _SEPARATORS:
        for number, row in islice(_rows(path, separator, strict=False), _ROWS_ABOVE_THE_HEADER):
            if len(row) > 1 and wanted in map(key_of, row):
                return separator, number, row
            widest = max(widest, row, key=len) if number == 1 else widest
    if list(map(key_of, widest)) == [wanted]:
        # In a file of one column, a comma is part of a number.
        return "\t", 1, widest
    if not any(widest):
        raise InputError(f"{path} is empty, or has no header that names {target!r}")
    raise _lacking(path, target, widest)


def _rows(path: Path, separator: str, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
    number = 0
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=strict)
            for number, row in enumerate(rows, start=1):
                yield number, row
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text in UTF-8: save it as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{path}, row {number + 1}: {error}: check its quotes") from None


def _lacking(path: Path, name: str, names: Sequence[str]) -> InputError:
    keyed = {key_of(each): each for each in names}
    close = [keyed[key] for key in get_close_matches(key_of(name), keyed, n=1)]
    hint = f"the nearest is {listed(close)}" if close else f"it has {listed(names)}"
    return InputError(f"{path} has no column {name!r}: {hint}")
