"""Logistic regression in NumPy alone: dppfl train --app examples/numpy_app.py:Logistic"""

import numpy as np

import dppfl


class Logistic:
    def __init__(self, site: dppfl.Site):
        # Made-up data. A real site reads its own, such as the file named by site.dataset.
        inputs = np.random.default_rng(site.index).normal(size=(250, 4))
        labels = inputs @ [2.0, -1.0, 0.5, 0.0] > 0
        self.training, self.held_out = (inputs[:200], labels[:200]), (inputs[200:], labels[200:])

    def initial_state(self):
        return {"weights": np.zeros(4)}

    def update(self, state: dppfl.State, turn: dppfl.Turn):
        (inputs, labels), weights = self.training, state["weights"]
        for _ in range(10):
            errors = 1 / (1 + np.exp(-inputs @ weights)) - labels
            weights -= 0.5 * inputs.T @ errors / len(labels)
        return {"weights": weights}

    def evaluate(self, state: dppfl.State):
        inputs, labels = self.held_out
        probabilities = 1 / (1 + np.exp(-inputs @ state["weights"]))
        return dppfl.Evaluation.of_probabilities(probabilities, labels)
