"""One look for every figure."""

from collections.abc import Callable, Iterable
from io import BytesIO
from pathlib import Path
from typing import TypeVar

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from PIL import Image

_Row = TypeVar("_Row")

BLUE, ORANGE, GREEN, PURPLE, SKY, GREY = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#666666",
)
COLOURS = BLUE, ORANGE, GREEN, PURPLE, SKY


def panels(*titles: str) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(min(3.5 + 3 * len(titles), 10.5), 3.6), layout="constrained")
    axes = [figure.add_subplot(1, len(titles), place + 1) for place in range(len(titles))]
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(title, fontsize=11)
        panel.set_prop_cycle(color=COLOURS)
        panel.grid(color="#e6e6e6")
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def as_percent(panel: Axes, label: str) -> None:
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    panel.set_ylabel(label)


def series(rows: Iterable[_Row], name_of: Callable[[_Row], str]) -> dict[str, list[_Row]]:
    named: dict[str, list[_Row]] = {}
    for row in rows:
        named.setdefault(name_of(row), []).append(row)
    return named


def save(figure: Figure, path: Path) -> None:
    """With a palette, which makes the file a third of the size."""
    drawn = BytesIO()
    figure.savefig(drawn, format="png", dpi=100)
    Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(path)
