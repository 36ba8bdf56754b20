"""The learner: what a site brings to a task. These names are public, and need no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dppfl.runs import scores
from dppfl.runs.settings import Settings

State: TypeAlias = Mapping[str, NDArray[np.generic]]
"""The shared model, as named arrays. Those of floats are averaged, and the others never change."""


@dataclass(frozen=True, kw_only=True)
class Site:
    """What an app is told about the client for which it makes a learner."""

    index: int
    """The client's place among the clients, from 0."""
    clients: int
    settings: Settings
    """From the flags of `dppfl train`, or from the task file."""
    dataset: str | None = None
    """The text of `--dataset`, which means what the app makes of it.

    It is None without that flag, and in `dppfl task model`.
    """


@dataclass(frozen=True, kw_only=True)
class Turn:
    """What a learner is told about the round for which it makes an update."""

    round: int
    seed: int
    """New for each client and round. It is secret in a deployed task."""
    is_scored: bool = False
    """Whether reputation is scored in this round, on the update's `correct`."""


@dataclass(frozen=True, kw_only=True)
class Update:
    """One client's work in a round. Give either `state` or `change`."""

    state: Mapping[str, object] | None = field(default=None, repr=False)
    """The arrays after local training."""
    change: object = field(default=None, repr=False)
    """What to subtract, such as a gradient: arrays by name, or the float arrays' values in one."""
    loss: float | None = None
    examples: int | None = None
    """How many examples the client has, for `--weights size`."""
    correct: int = 0
    """In a scored round, the trained model's correct answers on the task's validation set."""


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """How a state does on one site's held-out examples."""

    examples: int
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Means over the examples. Progress and reports show `loss` and `accuracy`."""
    totals: Mapping[str, NDArray[np.int64]] = field(default_factory=dict)
    """Counts that add up across sites, such as a confusion matrix."""

    @classmethod
    def of_probabilities(cls, probabilities: object, labels: object) -> Self:
        """A classifier's loss, accuracy, confusion matrix and histograms.

        Each example has a class number, and a row of probabilities or that of class 1 alone.
        """
        rows, classes = scores.checked_scores(probabilities, labels)
        if not len(rows):
            return cls(examples=0)
        own = np.maximum(rows[np.arange(len(rows)), classes], np.finfo(np.float64).eps)
        means = {"loss": -np.log(own).mean(), "accuracy": (rows.argmax(1) == classes).mean()}
        metrics = {name: float(mean) for name, mean in means.items()}
        return cls(examples=len(rows), metrics=metrics, totals=scores.counted(rows, classes))

    @property
    def auc(self) -> float | None:
        """From the histograms. Of several classes, the mean of each one's against the rest."""
        found = scores.auc_of(self.totals.get(scores.HISTOGRAMS))
        return None if found is None else found[0]

    @property
    def loss(self) -> float | None:
        return self.metrics.get("loss")

    @property
    def accuracy(self) -> float | None:
        return self.metrics.get("accuracy")


class Learner(Protocol):
    """A site's model and data. dppfl keeps the state, its checkpoints and its digest.

    A learner may also have `check(state)`, which is called once before any round and raises if
    the learner cannot take part, and `draws_fresh_batches = True`, which lets a deployed client
    join a model again after a release.
    """

    def initial_state(self) -> Mapping[str, object]:
        """Arrays or tensors by name. The task takes one site's values, and the others' shapes."""

    def update(self, state: State, turn: Turn) -> Update | Mapping[str, object] | None:
        """Train from `state`. Plain arrays stand for `Update(state=...)`, and None sits out."""

    def evaluate(self, state: State) -> Evaluation | None:
        """None if the site holds nothing out."""
