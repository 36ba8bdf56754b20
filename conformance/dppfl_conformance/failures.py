"""What the suite reports when an implementation is wrong."""

from dataclasses import dataclass

from dppfl_conformance.cases import Case
from dppfl_conformance.comparison.differences import Difference


@dataclass(frozen=True)
class Failure:
    """`case` is the smallest request found to fail, and `rules` begin with the likeliest broken."""

    case: Case
    rules: tuple[str, ...]
    where: str
    expected: str
    actual: str
    catches: str = ""
    stderr: str = ""
    breakdown: bool = False
    """The adapter gave no answer at all."""


@dataclass(frozen=True)
class LiveFailure(Failure):
    """Of a scenario, which `case` only names."""

    events: tuple[str, ...] = ()
    """What led up to it."""


def failure(case: Case, difference: Difference, *rules: str, catches: str = "") -> Failure:
    return Failure(
        case=case,
        rules=tuple(dict.fromkeys(rules)),
        where=difference.where,
        expected=difference.expected,
        actual=difference.actual,
        catches=catches or case.catches,
    )
