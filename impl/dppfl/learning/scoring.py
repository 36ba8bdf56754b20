"""Adding up a model's loss, accuracy and the user's metrics over batches."""

from collections.abc import Callable, Mapping
from typing import SupportsFloat, TypeAlias

import numpy as np
import torch

from dppfl.errors import InputError
from dppfl.learning.objective import IGNORED, Judged
from dppfl.learning.user_code import users_code
from dppfl.runs import scores
from dppfl.runs.learner import Evaluation

Metric: TypeAlias = Callable[[torch.Tensor, torch.Tensor], SupportsFloat]
"""From all the held-out examples' outputs and targets, on the CPU, to one number."""


class Tally:
    def __init__(self, metrics: Mapping[str, Metric] | None, what: str) -> None:
        """With None for `metrics`, only the loss and the accuracy are wanted."""
        self._metrics, self._what = metrics or {}, what
        self._totals: dict[str, scores.Counts] | None = None if metrics is None else {}
        self._examples, self._loss = 0, 0.0
        self._hits: list[tuple[float, int] | None] = []
        self._outputs: list[torch.Tensor] = []
        self._targets: list[torch.Tensor] = []

    def add(self, judged: Judged, examples: int, hits: tuple[float, int] | None) -> None:
        self._examples += examples
        self._loss += judged.loss.item() * (1 if judged.is_sum else examples)
        self._hits.append(hits)
        if self._totals is not None:
            self._totals = None if hits is None else _with_counts(self._totals, judged)
        if not self._metrics:
            return
        if judged.scores is None or judged.targets is None:
            raise InputError("metrics need targets, and outputs that are a tensor or have logits")
        # A mean over batches would be wrong for F1, AUC and the like, so they get everything.
        self._outputs.append(judged.scores.cpu())
        self._targets.append(judged.targets.cpu())

    def evaluation(self) -> Evaluation:
        found = {"loss": self._loss / self._examples}
        known = [hits for hits in self._hits if hits is not None]
        if len(known) == len(self._hits) and (counted := sum(hits[1] for hits in known)):
            found["accuracy"] = sum(hits[0] for hits in known) / counted
        for name, metric in self._metrics.items():
            with users_code(self._what, f"the metric {name} fails on"):
                outputs, targets = _joined(self._outputs, 0), _joined(self._targets, IGNORED)
                found[name] = float(metric(outputs, targets))
        return Evaluation(examples=self._examples, metrics=found, totals=self._totals or {})


def _with_counts(
    totals: Mapping[str, scores.Counts], judged: Judged
) -> dict[str, scores.Counts] | None:
    """None unless each example has one class, of a few."""
    outputs, targets = judged.scores, judged.targets
    assert outputs is not None and targets is not None
    if outputs.ndim != 2 or (classes := outputs.shape[1]) > scores.MOST_CLASSES:
        return None
    labels = targets.long().numpy(force=True)
    known = (labels >= 0) & (labels < classes)
    probabilities = np.nan_to_num(outputs.cpu().double().softmax(1).numpy(force=True))
    found = scores.counted(probabilities[known], labels[known])
    if totals and len(totals[scores.CONFUSION]) != classes:
        return None
    return {name: counts + totals.get(name, 0) for name, counts in found.items()}


def _joined(batches: list[torch.Tensor], padding: int) -> torch.Tensor:
    """Each batch of sequences may have been padded to a length of its own."""
    if len({batch.shape[1:] for batch in batches}) == 1:
        return torch.cat(batches)
    rows = [row for batch in batches for row in batch]
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=padding)
