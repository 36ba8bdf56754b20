"""A classifier's scores as counts that add up across sites, and the AUC that the counts give."""

import numpy as np
from numpy.typing import NDArray

from dppfl.errors import InputError

Counts = NDArray[np.int64]

CONFUSION, HISTOGRAMS = "confusion", "histograms"
MOST_CLASSES = 100
BINS = 256
_REACH = 4.0
"""The bins are even in asinh(log odds) from minus this to this, so a sure model fills many."""


def shapes_for(classes: int) -> dict[str, tuple[int, ...]]:
    """Of two classes only the second has histograms, since the first would mirror them."""
    return {CONFUSION: (classes, classes), HISTOGRAMS: (1 if classes == 2 else classes, 2, BINS)}


def counted(probabilities: NDArray[np.float64], labels: Counts) -> dict[str, Counts]:
    """A histogram is of one class's probability, over the other examples and then over its own."""
    shapes = shapes_for(classes := probabilities.shape[1])
    confusion, histograms = (np.zeros(shape, np.int64) for shape in shapes.values())
    np.add.at(confusion, (labels, probabilities.argmax(1)), 1)
    drawn = np.arange(classes - len(histograms), classes)
    with np.errstate(divide="ignore"):
        odds = np.log(probabilities[:, drawn]) - np.log1p(-probabilities[:, drawn])
    bins = np.clip((np.arcsinh(odds) / _REACH + 1) * (BINS // 2), 0, BINS - 1).astype(np.int64)
    is_own = (labels[:, None] == drawn).astype(np.int64)
    np.add.at(histograms, (np.arange(len(drawn)), is_own, bins), 1)
    return {CONFUSION: confusion, HISTOGRAMS: histograms}


def auc_of(histograms: Counts | None) -> tuple[float, float] | None:
    """The mean over classes of each one's AUC against the rest, and the most that it can be off.

    Two examples in one bin count as a tie. A class with no example, or with all, is left out.
    """
    if histograms is None or histograms.shape[1:] != (2, BINS):
        return None
    others, own = histograms.astype(np.float64).swapaxes(0, 1)
    pairs = others.sum(1) * own.sum(1)
    if not (known := pairs > 0).any():
        return None
    doubt = (own * others).sum(1)[known] / 2 / pairs[known]
    at_most = (own * others.cumsum(1)).sum(1)[known] / pairs[known]
    return float((at_most - doubt).mean()), float(doubt.mean())


def checked_scores(probabilities: object, labels: object) -> tuple[NDArray[np.float64], Counts]:
    """A user's, as a row of probabilities and a class number for each example."""
    rows, classes = np.asarray(probabilities), np.asarray(labels)
    if rows.dtype.kind not in "biuf" or rows.ndim not in (1, 2):
        raise InputError("probabilities must be a number, or a row of numbers, for each example")
    rows = rows.astype(np.float64)
    if rows.ndim == 1 or rows.shape[1] == 1:
        rows = np.column_stack([1 - rows, rows])
    if not ((rows >= 0).all() and (rows <= 1).all() and np.allclose(rows.sum(1), 1, atol=0.02)):
        raise InputError("probabilities must lie from 0 to 1, and add up to 1: apply a softmax")
    if (count := rows.shape[1]) > MOST_CLASSES:
        raise InputError(f"there are {count} classes, and totals are kept for {MOST_CLASSES}")
    if classes.shape != (len(rows),) or not np.isin(classes, np.arange(count)).all():
        raise InputError(f"labels must be {len(rows)} class numbers from 0 to {count - 1}")
    return rows, classes.astype(np.int64)
