"""Experiment 6, the paper's Figure 10: against FL without the ledger, and centralised training."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from matplotlib.figure import Figure

from dppfl.learning.data.reading import DataReader
from dppfl.learning.local import LocalTrainer
from dppfl.learning.modules import initial_state
from dppfl.learning.sources import DividedData
from dppfl.learning.training import train
from dppfl.runs.optimizers import Optimizer
from dppfl.runs.seeding import derive
from dppfl.runs.settings import Settings
from experiments.learning import divide, fully_connected, measured
from experiments.options import Options
from experiments.plotting import BLUE, GREEN, ORANGE, as_percent, panels, series

SECURE, PLAIN, CENTRALISED = "DPPFL", "FL, no ledger", "centralised"
_SETTINGS = Settings(rounds=15, batch_size=64, reputation_interval=0)
_STYLES = {SECURE: (BLUE, "-", 3), PLAIN: (ORANGE, "--", 1.2), CENTRALISED: (GREEN, "-", 1.2)}


@dataclass(frozen=True)
class Row:
    method: str
    seed: int
    test_accuracy: float
    cpu_seconds: float
    model_digest: str
    curve: tuple[float, ...] = field(repr=False)
    """Validation accuracy after each pass over the training data."""


def measure(options: Options) -> list[Row]:
    base = replace(_SETTINGS, rounds=3, batch_size=10) if options.quick else _SETTINGS
    rows: list[Row] = []
    for seed in range(1 if options.quick else 3):
        data, settings = divide(options, seed), replace(base, seed=seed)
        if not rows:
            # Loading code and compiling kernels must not count against the first method.
            _federated(SECURE, data, replace(settings, rounds=1, local_epochs=0))
        rows += [
            _federated(SECURE, data, settings),
            _federated(PLAIN, data, replace(settings, aggregation="plain")),
            _centralised(data, settings),
        ]
    return rows


def _federated(method: str, data: DividedData, settings: Settings) -> Row:
    model, started = fully_connected(data, settings.seed), time.process_time()
    result = train(model, data.clients, settings, validation=data.validation, test=data.test)
    return Row(
        method,
        settings.seed,
        measured(result.test_accuracy),
        round(time.process_time() - started, 1),
        result.model_digest,
        tuple(measured(metrics.accuracy) for metrics in result.history),
    )


def _centralised(data: DividedData, settings: Settings) -> Row:
    """The clients' own SGD on all their examples together, an epoch for each round."""
    assert data.validation is not None
    torch.set_num_threads(settings.threads)
    parts = [client.batch(np.arange(len(client))) for client in data.clients]
    columns = [torch.cat(column) for column in zip(*parts, strict=True)]
    pooled = DataReader().read(columns, "the pooled data")
    model, started = fully_connected(data, settings.seed), time.process_time()
    # At a rate of 1, the model after a step is the one that the epoch ended with.
    trainer, state = LocalTrainer(model, settings), initial_state(model, Optimizer(learning_rate=1))
    curve = []
    for epoch in range(settings.rounds):
        update = trainer.update(state, pooled, derive(settings.seed, "centralised", epoch))
        state = state.apply(update.vector.double().numpy())
        curve.append(measured(trainer.evaluate(state, data.validation).accuracy))
    accuracy = measured(trainer.evaluate(state, data.test).accuracy)
    spent = round(time.process_time() - started, 1)
    return Row(CENTRALISED, settings.seed, accuracy, spent, state.digest.hex(), tuple(curve))


def draw(rows: Sequence[Row]) -> Figure:
    figure, (learning, final) = panels("Mean over the seeds", "Each seed in the end")
    for method, runs in series(rows, lambda row: row.method).items():
        colour, dashes, width = _STYLES[method]
        curve = np.mean([run.curve for run in runs], axis=0)
        passes = range(1, len(curve) + 1)
        learning.plot(passes, curve, dashes, color=colour, linewidth=width, label=method)
        final.plot([method] * len(runs), [run.test_accuracy for run in runs], "o", color=colour)
    learning.set_xlabel("passes over the training data")
    learning.locator_params(axis="x", integer=True)
    learning.legend(fontsize=9)
    final.margins(0.25)
    as_percent(learning, "validation accuracy")
    as_percent(final, "test accuracy")
    return figure
