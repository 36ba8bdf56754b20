"""What the report knows about a run: its records, and what became of each client."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dppfl.errors import DppflError, InputError
from dppfl.runs.folder import RunFolder
from dppfl.runs.records import LostClient, RoundMetrics, Setup, Summary
from dppfl_spec import LossReason, Outcome


class Fate(IntEnum):
    """How a round ended for a client."""

    NOT_INVITED = 0
    SUMMED = 1
    RECOVERED = 2
    PARTNER_LOST = 3
    LEFT = 4
    ROUND_FAILED = 5


IN_THE_SUM = Fate.SUMMED, Fate.RECOVERED


@dataclass(frozen=True)
class Run:
    name: str
    setup: Setup
    summary: Summary | None
    recorded_rounds: int
    history: Sequence[RoundMetrics]
    """The rounds that the page covers, which follow one another."""

    @property
    def clients(self) -> int:
        return len(self.setup.client_sizes)

    @property
    def rounds(self) -> range:
        return range(self.history[0].round, self.history[-1].round + 1)

    @cached_property
    def fates(self) -> NDArray[np.uint8]:
        """A row for each round, and a column for each client."""
        fates = np.zeros((len(self.history), self.clients), np.uint8)
        for row, metrics in zip(fates, self.history, strict=True):
            row[list(metrics.invited)] = Fate.ROUND_FAILED
            for lost in final_losses(metrics):
                by_partner = lost.reason == LossReason.PARTNER_LOST
                row[lost.client] = Fate.PARTNER_LOST if by_partner else Fate.LEFT
            row[list(metrics.included)] = Fate.SUMMED
            gone = {lost.client for lost in metrics.lost if lost.reason == LossReason.NO_OPEN}
            row[list(gone.intersection(metrics.included))] = Fate.RECOVERED
        return fates


def final_losses(metrics: RoundMetrics) -> list[LostClient]:
    """A client that was dropped with its partner gets a fresh start in the next attempt."""
    last_attempt = len(metrics.aborts) + (metrics.outcome != Outcome.FAILED)
    return [
        lost
        for lost in metrics.lost
        if lost.attempt == last_attempt or lost.reason != LossReason.PARTNER_LOST
    ]


def read_run(folder: RunFolder, first: int = 1, last: int | None = None) -> Run:
    # The summary comes first, so that the metrics of a run that is going on are never behind it.
    setup, summary, history = folder.setup(), folder.summary(), folder.metrics()
    clients = len(setup.client_sizes)
    if len(setup.weights) != clients:
        raise DppflError(f"{folder.setup_file} is damaged: it needs one weight for each client")
    for number, metrics in enumerate(history, start=1):
        fits = metrics.round == number and len(metrics.reputations) == clients
        if not fits or not all(0 <= client < clients for client in _named_clients(metrics)):
            raise DppflError(
                f"{folder.metrics_file} is damaged: line {number} is not round {number} "
                f"of a run with {clients} clients"
            )
    if first > max(len(history), 1):
        raise InputError(f"the run has {len(history)} rounds, and so no round {first}")
    return Run(folder.path.resolve().name, setup, summary, len(history), history[first - 1 : last])


def _named_clients(metrics: RoundMetrics) -> Iterator[int]:
    for clients in (metrics.invited, metrics.included, metrics.clipped, *metrics.groups):
        yield from clients
    for lost in metrics.lost:
        yield lost.client
