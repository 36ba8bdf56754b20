"""Each column's mean and spread over all sites, from exact sums, and the inputs that follow.

The sums are in a fixed point so wide that a column's unit and offset do not matter.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import sqrt
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dppfl.errors import InputError
from dppfl.files import write_whole
from dppfl.learning.tables.rows import Rows
from dppfl.learning.tables.schema import Schema
from dppfl.runs.digits import Part, Wholes

FORMAT_VERSION = 1
REACH = 10.0
"""Inputs are cut off at so many spreads, so that one wild value cannot wreck a round."""

_COUNT_BITS, _FRACTION_BITS, _VALUE_BITS = 32, 192, 128
_ONE = 2**_FRACTION_BITS
_ROUNDING = 1e-14
"""A spread this far below the mean is only the floats' error."""
_FEWEST_COMPARED, _FAR_MEAN, _FAR_SPREAD = 10, 3, 5


def parts_for(schema: Schema) -> list[Part]:
    """The count of rows. Then each column's count of values, their sum, and that of squares."""
    bits = _VALUE_BITS + _FRACTION_BITS
    columns = [Part(len(schema.measured), _COUNT_BITS + power * bits) for power in range(3)]
    return [Part(1, _COUNT_BITS), *columns]


def sums_of(rows: Rows) -> list[Wholes]:
    """One site's share of `parts_for`."""
    sums = np.zeros((3, rows.numbers.shape[1]), object)
    for place, column in enumerate(rows.numbers.T):
        if count := len(values := column[~np.isnan(column)]):
            # Floats are safe about the site's own mean. Only whole numbers go far from it.
            mean = round(Fraction(values.mean()) * _ONE)
            scatter = round(Fraction(values.var()) * count * _ONE**2)
            sums[:, place] = count, count * mean, scatter + count * mean**2
    return [np.array([len(rows)], object), *sums]


@dataclass(frozen=True)
class Scaling:
    schema: Schema
    means: Sequence[float]
    spreads: Sequence[float]
    """Standard deviations. That of a constant or empty column is 0."""

    @classmethod
    def of(cls, schema: Schema, totals: Sequence[Wholes]) -> Self:
        """In exact fractions until the last step, so that every party gets the same bits."""
        means, spreads = [], []
        for count, total, squares in zip(*totals[1:], strict=True):
            unit = max(count, 1) * _ONE
            means.append(total / unit)
            spread = sqrt(max(count * squares - total**2, 0) / unit**2)
            spreads.append(spread if spread > _ROUNDING * abs(means[-1]) else 0.0)
        return cls(schema, means, spreads)

    def misfits(self, rows: Rows) -> Iterator[str]:
        """Each column in which one site's rows are unlike all sites', in words."""
        columns = zip(self.schema.measured, rows.numbers.T, self.means, self.spreads, strict=True)
        for name, column, mean, spread in columns:
            if not len(values := column[~np.isnan(column)]):
                yield f"the column {name!r} is empty here, so every row gets all sites' mean"
                continue
            own = values.std() if np.ptp(values) else spread
            is_apart = abs(values.mean() - mean) > _FAR_MEAN * own + _ROUNDING * abs(mean)
            is_unlike = max(own, spread) > _FAR_SPREAD * min(own, spread) > 0
            if len(values) >= _FEWEST_COMPARED and (is_apart or is_unlike):
                yield (
                    f"the column {name!r} is {values.mean():.4g} ± {values.std():.4g} here, but "
                    f"{mean:.4g} ± {spread:.4g} over all sites: check that every site has the "
                    "same unit and decimal mark"
                )

    def examples(self, rows: Rows) -> tuple[NDArray[np.float32], NDArray[np.generic]]:
        scaled = self._scaled(rows)
        targets = rows.codes[:, -1] if self.schema.classes else scaled[:, -1].astype(np.float32)
        return self._inputs(scaled, rows), targets

    def inputs(self, rows: Rows) -> NDArray[np.float32]:
        """A missing number becomes the mean, and a missing category none."""
        return self._inputs(self._scaled(rows), rows)

    def _inputs(self, scaled: NDArray[np.float64], rows: Rows) -> NDArray[np.float32]:
        schema = self.schema
        blocks = [scaled[:, : len(schema.numeric)].clip(-REACH, REACH).astype(np.float32)]
        for codes, labels in zip(rows.codes.T, schema.categorical.values(), strict=False):
            blocks.append(codes[:, None] == np.arange(len(labels)))
        return np.concatenate(blocks, axis=1, dtype=np.float32)

    def _scaled(self, rows: Rows) -> NDArray[np.float64]:
        means, spreads = np.array([self.means, self.spreads])[:, : rows.numbers.shape[1]]
        centred: NDArray[np.float64] = rows.numbers - means
        return np.nan_to_num(centred / np.where(spreads, spreads, np.inf))

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            record = json.loads(path.read_bytes())
            version, means, spreads = (record.pop(key) for key in ("format", "mean", "spread"))
            if version == FORMAT_VERSION:
                names = (schema := Schema.model_validate(record)).measured
                return cls(schema, *([float(each[n]) for n in names] for each in (means, spreads)))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise InputError(f"{path} is not the table.json of a run or a task") from None
        raise InputError(f"{path} has format {version!r:.20}: upgrade dppfl")

    def write(self, path: Path) -> None:
        """What it takes to use the model on new rows."""
        record = {"format": FORMAT_VERSION, **self.schema.model_dump()}
        for name, values in (("mean", self.means), ("spread", self.spreads)):
            record[name] = dict(zip(self.schema.measured, values, strict=True))
        write_whole(path, json.dumps(record, indent=2, ensure_ascii=False).encode() + b"\n")
