"""Each column's mean and spread over all sites, from exact sums, and the inputs that follow.

The sums are in a fixed point so wide that a column's unit and offset do not matter.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import sqrt
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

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

    def examples(self, rows: Rows) -> tuple[NDArray[np.float32], NDArray[np.generic]]:
        """Inputs and targets. A missing number becomes the mean, and a missing category none."""
        schema, spreads = self.schema, np.array(self.spreads)
        scaled = np.nan_to_num((rows.numbers - self.means) / np.where(spreads, spreads, np.inf))
        blocks = [scaled[:, : len(schema.numeric)].clip(-REACH, REACH).astype(np.float32)]
        for codes, labels in zip(rows.codes.T, schema.categorical.values(), strict=False):
            blocks.append(codes[:, None] == np.arange(len(labels)))
        targets = rows.codes[:, -1] if schema.classes else scaled[:, -1].astype(np.float32)
        return np.concatenate(blocks, axis=1, dtype=np.float32), targets

    def write(self, path: Path) -> None:
        """What it takes to use the model on new rows."""
        record = {"format": FORMAT_VERSION, **self.schema.model_dump()}
        for name, values in (("mean", self.means), ("spread", self.spreads)):
            record[name] = dict(zip(self.schema.measured, values, strict=True))
        write_whole(path, json.dumps(record, indent=2, ensure_ascii=False).encode() + b"\n")
