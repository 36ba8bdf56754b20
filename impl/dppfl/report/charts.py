"""Charts by round, as inline SVG whose size does not grow with the run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TypeVar
from xml.etree.ElementTree import Element

from dppfl.report.markup import legend, note, tag

_Item = TypeVar("_Item")
Point = tuple[float, float]

BLUE, ORANGE, GREEN, PURPLE, SKY, AMBER, GREY = PALETTE = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#e69f00",
    "#6b7280",
)
_MOST_POINTS = 200
_MOST_BARS = 100
_MOST_DOTS = 40
_LARGEST_DRAWN = 1e100
_WIDTH, _HEIGHT = 500, 220
_LEFT, _RIGHT, _TOP, _BOTTOM = 58, 484, 10, 184


@dataclass(frozen=True)
class Series:
    label: str
    colour: str
    values: Sequence[float | None]
    """One for each round. None, NaN and infinity are left out."""


def bins(items: Sequence[_Item], most: int) -> list[Sequence[_Item]]:
    """At most `most` runs of neighbours, all of one length but for the last."""
    size = -(-len(items) // most)
    return [items[start : start + size] for start in range(0, len(items), size or 1)]


def ticks(low: float, high: float, whole: bool = False) -> list[float]:
    """Round numbers, from one at or below `low` to one at or above `high`."""
    if math.isclose(low, high, rel_tol=1e-6, abs_tol=1e-30):
        high = low + (abs(low) / 10 or 1)
    rough = max((high - low) / 5, whole)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough)
    return [step * count for count in range(math.floor(low / step), math.ceil(high / step) + 1)]


def round_ticks(rounds: range) -> list[int]:
    marks = map(round, ticks(rounds[0], rounds[-1], whole=True))
    return [mark for mark in marks if mark in rounds]


def line_chart(title: str, rounds: range, lines: Sequence[Series], share: bool = False) -> Element:
    """`share` labels the values as percentages."""
    known = [(line, points) for line in lines if (points := _points(rounds, line))]
    if not known:
        return tag("figure", tag("figcaption", title), note("Not measured in these rounds."))
    drawn = [(line, list(map(_centre, bins(points, _MOST_POINTS)))) for line, points in known]
    heights = [y for _, points in drawn for _, y in points]
    frame = _Frame(rounds, ticks(min(heights), max(heights)))
    marks = []
    for line, points in drawn:
        places = [(frame.x(x), frame.y(y)) for x, y in points]
        path = " ".join(f"{x},{y}" for x, y in places)
        marks.append(tag("polyline", points=path, stroke=line.colour))
        if len(places) <= _MOST_DOTS:
            marks += [tag("circle", cx=x, cy=y, r=2, fill=line.colour) for x, y in places]
    if any(len(points) > _MOST_POINTS for _, points in known):
        title += " (means of neighbouring rounds)"
    return frame.figure(title, marks, [line for line, _ in drawn], share)


def bar_chart(title: str, rounds: range, parts: Sequence[Series]) -> Element:
    """The parts are counts, and are stacked."""
    parts = [part for part in parts if any(part.values)]
    columns = bins(range(len(rounds)), _MOST_BARS)
    stacks = [[fmean(part.values[at] or 0 for at in each) for part in parts] for each in columns]
    tallest = max(map(sum, stacks))
    frame = _Frame(rounds, ticks(0, tallest, whole=tallest >= 1))
    paths = [""] * len(parts)
    for column, stack in zip(columns, stacks, strict=True):
        gap = 0.08 * len(column)
        left = frame.x(rounds[column[0]] - 0.5 + gap)
        right = frame.x(rounds[column[-1]] + 0.5 - gap)
        for place, height in enumerate(stack):
            if height:
                below = sum(stack[:place])
                paths[place] += (
                    f"M{left} {frame.y(below)}H{right}V{frame.y(below + height)}H{left}z"
                )
    marks = [tag("path", d=path, fill=part.colour) for part, path in zip(parts, paths, strict=True)]
    if len(columns[0]) > 1:
        title += f" (means of {len(columns[0])} rounds)"
    return frame.figure(title, marks, parts, share=False)


def _points(rounds: range, line: Series) -> list[Point]:
    pairs = zip(rounds, line.values, strict=True)
    return [(x, y) for x, y in pairs if y is not None and abs(y) < _LARGEST_DRAWN]


def _centre(points: Sequence[Point]) -> Point:
    return fmean(x for x, _ in points), fmean(y for _, y in points)


@dataclass(frozen=True)
class _Frame:
    rounds: range
    levels: Sequence[float]

    def x(self, number: float) -> float:
        return round(
            _LEFT + (_RIGHT - _LEFT) * (number - self.rounds[0] + 0.5) / len(self.rounds), 1
        )

    def y(self, value: float) -> float:
        low, high = self.levels[0], self.levels[-1]
        return round(_BOTTOM + (_TOP - _BOTTOM) * (value - low) / (high - low), 1)

    def figure(
        self, title: str, marks: Sequence[Element], keys: Sequence[Series], share: bool
    ) -> Element:
        axes = [tag("text", "round", x=(_LEFT + _RIGHT) // 2, y=_HEIGHT - 3, text_anchor="middle")]
        for level in self.levels:
            label, y = f"{level * 100:g}%" if share else f"{level:,g}", self.y(level)
            axes.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y))
            axes.append(tag("text", label, x=_LEFT - 6, y=round(y + 4), text_anchor="end"))
        axes += [
            tag("text", str(number), x=self.x(number), y=_BOTTOM + 16, text_anchor="middle")
            for number in round_ticks(self.rounds)
        ]
        box = f"0 0 {_WIDTH} {_HEIGHT}"
        picture = tag("svg", *axes, *marks, viewBox=box, role="img", aria_label=title)
        key = legend((each.label, each.colour) for each in keys)
        return tag("figure", tag("figcaption", title), picture, key)
