"""Experiment 1, the paper's Figure 6: the time to group users."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from matplotlib.figure import Figure

from dppfl.protocol.grouping import form_groups
from dppfl.runs.scenario import simulate_willingness
from dppfl.runs.settings import Settings
from dppfl_spec.constants import REPUTATION_ONE
from experiments.options import Options
from experiments.plotting import panels, series
from experiments.timing import cpu_milliseconds

Groups = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Row:
    method: str
    users: int
    milliseconds: float


def random_groups(users: int, size: int, draws: random.Random) -> Groups:
    """Shuffle, cut, and put in the protocol's order. `users` is a multiple of `size`."""
    order = draws.sample(range(users), users)
    return tuple(sorted(tuple(sorted(order[at : at + size])) for at in range(0, users, size)))


def methods(users: int) -> dict[str, Callable[[], Groups]]:
    draws, settings, everyone = random.Random(users), Settings(), range(users)
    reputations = {user: draws.randrange(REPUTATION_ONE // 2, REPUTATION_ONE) for user in everyone}
    few = simulate_willingness(users, seed=0, number=1)
    full = {i: {j: draws.randrange(3) for j in everyone if j != i} for i in everyone}
    thresholds = settings.pair_threshold, settings.triple_threshold
    return {
        "dynamic, each rates everyone": partial(form_groups, reputations, full, *thresholds),
        "dynamic, each rates four others": partial(form_groups, reputations, few, *thresholds),
        "random pairs": partial(random_groups, users, 2, draws),
        "random triples": partial(random_groups, users, 3, draws),
    }


def measure(options: Options) -> list[Row]:
    return [
        Row(method, users, cpu_milliseconds(work, options.quick))
        for users in ((12, 60) if options.quick else (12, 30, 60, 120, 300, 600, 1200))
        for method, work in methods(users).items()
    ]


def draw(rows: Sequence[Row]) -> Figure:
    figure, (panel,) = panels("Time to group one round's users")
    for method, points in series(rows, lambda row: row.method).items():
        panel.loglog(
            [p.users for p in points], [p.milliseconds for p in points], ".-", label=method
        )
    users = sorted({row.users for row in rows})
    panel.set_xticks(users, list(map(str, users)))
    panel.minorticks_off()
    panel.set(xlabel="users", ylabel="CPU time (ms)")
    panel.legend(fontsize=9)
    return figure
