"""The TypeScript example's regression, for the Python parties that train beside it."""

import json
from pathlib import Path

import numpy as np

import dppfl

INPUTS = 24  # Room for an evaluation's loss and accuracy, but not for its histograms.


def step(weights, rows):
    inputs, targets = rows[:, :-1], rows[:, -1]
    return 0.5 * inputs.T @ (inputs @ weights - targets) / len(rows)


class Regression:
    def __init__(self, site):
        self.dataset = site.dataset

    def initial_state(self):
        return {"weights": np.zeros(INPUTS)}

    def update(self, state, turn):
        rows = np.array(json.loads(Path(self.dataset).read_text()))
        return dppfl.Update(change={"weights": step(state["weights"], rows)})

    def evaluate(self, state):
        return None


class FromOnes(Regression):
    def initial_state(self):
        return {"weights": np.ones(INPUTS)}
