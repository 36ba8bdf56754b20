"""A deployed site's table as a learner, whose scaling comes from the task."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from dppfl.learning.tables.rows import Rows
from dppfl.learning.tables.scaling import Scaling, sums_of
from dppfl.learning.tables.schema import Schema
from dppfl.runs.learner import Evaluation, Learner, State, Turn, Update

Pair = tuple[NDArray[np.generic], NDArray[np.generic]]


class TableLearner:
    def __init__(
        self, schema: Schema, rows: Rows, held_out: Rows, make: Callable[[Pair, Pair], Learner]
    ) -> None:
        """`make` gives a learner for the scaled examples to train on, and those held out."""
        self.rows, self._held_out, self._make = rows, held_out, make
        # The site's own scaling serves only to try the model before the first round.
        self.scale(Scaling.of(schema, sums_of(rows)))

    def scale(self, scaling: Scaling) -> None:
        self._learner = self._make(scaling.examples(self.rows), scaling.examples(self._held_out))
        self.draws_fresh_batches = getattr(self._learner, "draws_fresh_batches", False)

    def initial_state(self) -> Mapping[str, object]:
        return self._learner.initial_state()

    def update(self, state: State, turn: Turn) -> Update | Mapping[str, object] | None:
        return self._learner.update(state, turn)

    def evaluate(self, state: State) -> Evaluation | None:
        return self._learner.evaluate(state)
