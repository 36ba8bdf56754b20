"""Experiment 3, the paper's Figure 7: invokes and queries on a real Fabric network."""

import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from dppfl.errors import require_extra
from experiments.options import Options
from experiments.plotting import panels, series

_PASSES = 3


@dataclass(frozen=True)
class Row:
    operation: str
    transactions: int
    seconds: float
    """From the first call to the last answer, as the median of the passes."""
    fastest: float
    slowest: float


def measure(options: Options) -> list[Row]:
    require_extra("fabric")
    from dppfl.ledgers.fabric import LocalNetwork
    from dppfl.ledgers.fabric.measure import measure_transactions

    counts = (5, 10) if options.quick else (100, 200, 300, 400, 500) * _PASSES
    with tempfile.TemporaryDirectory() as folder, LocalNetwork(Path(folder)) as network:
        timings = measure_transactions(network, counts)
    passes: dict[tuple[str, int], list[float]] = {}
    for timing in timings:
        passes.setdefault((timing.operation, timing.transactions), []).append(timing.seconds)
    return [
        Row(operation, count, statistics.median(seconds), min(seconds), max(seconds))
        for (operation, count), seconds in passes.items()
    ]


def draw(rows: Sequence[Row]) -> Figure:
    figure, (time, throughput) = panels("Time on Fabric", "Throughput on Fabric")
    for operation, points in series(rows, lambda row: row.operation).items():
        counts = [point.transactions for point in points]
        time.plot(counts, [p.seconds for p in points], ".-", label=operation)
        time.fill_between(
            counts, [p.fastest for p in points], [p.slowest for p in points], alpha=0.15
        )
        throughput.plot(counts, [p.transactions / p.seconds for p in points], ".-")
        throughput.fill_between(
            counts,
            [p.transactions / p.slowest for p in points],
            [p.transactions / p.fastest for p in points],
            alpha=0.15,
        )
    for panel, unit in ((time, "seconds"), (throughput, "transactions a second")):
        panel.set(xlabel="transactions", ylabel=unit, xticks=counts, ylim=(0, None))
    time.legend()
    return figure
