"""A report for a terminal. The other formats borrow its words."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping

from dppfl_conformance.differences import brief
from dppfl_conformance.errors import Breakdown
from dppfl_conformance.failures import Failure
from dppfl_conformance.results import Report, Result, Verdict
from dppfl_conformance.rules import rules
from dppfl_spec.operations import Level

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_SHOWN_IN_FULL = 5


def printable(text: str) -> str:
    """An adapter's words, without what a terminal would obey or XML cannot hold."""
    return _CONTROL.sub("\ufffd", text)


def _field(label: str, text: str) -> str:
    first, *rest = text.splitlines() or [""]
    return "\n".join([f"  {label:<9} {first}", *(f"{'':12}{line}".rstrip() for line in rest)])


def describe(failure: Failure, replay: str = "") -> str:
    fields = [
        ("at", failure.where),
        ("expected", failure.expected),
        ("actual", failure.actual),
        ("suspect", failure.catches),
        ("input", _input(failure)),
        ("stderr", failure.stderr.strip()),
    ]
    for rule in failure.rules:
        if rule in rules():
            fields.append((rule, f"{rules()[rule].text} [{rules()[rule].chapter}]"))
    fields.append(("replay", replay))
    return printable("\n".join(_field(label, text) for label, text in fields if text))


def _input(failure: Failure) -> str:
    given = failure.case.input
    if isinstance(steps := given.get("steps"), list):
        return f"a script of {len(steps)} steps, of which the last is {brief(steps[-1:], 400)}"
    if isinstance(header := given.get("round"), dict):
        own = {
            key: value for key, value in given.items() if key not in ("config", "round", "board")
        }
        place = f"{header.get('phase')} of round {header.get('number')}"
        return f"{place}, attempt {header.get('attempt')}, with {brief(own, 400)}"
    return brief(given, 600)


def headline(result: Result) -> str:
    assert result.failure is not None
    if result.failure.breakdown:
        return f"{result.name}: the adapter broke down"
    return f"{result.name}: breaks {' or '.join(result.failure.rules) or 'the adapter protocol'}"


def describe_problem(problem: Breakdown) -> str:
    stderr = [_field("stderr", problem.stderr.strip())] if problem.stderr.strip() else []
    return printable("\n".join([problem.verdict, *stderr]))


def most_telling(report: Report) -> list[Result]:
    """One mistake fails many checks, so these are the first failures for different rules."""
    firsts: dict[object, Result] = {}
    for result in report.having(Verdict.FAILED):
        firsts.setdefault(result.failure and result.failure.rules[:1], result)
    return list(firsts.values())[:_SHOWN_IN_FULL]


def counts(report: Report, level: Level | None = None) -> str:
    found = Counter(r.verdict for r in report.results if level in (None, r.level))
    return ", ".join(f"{found[v]} {v.replace('_', ' ')}" for v in Verdict if found[v])


def gaps(report: Report) -> Iterator[tuple[str, str]]:
    for label, items in [
        ("Operations not offered", report.operations_not_offered),
        ("Profiles not offered", report.profiles_not_offered),
        ("Rules not covered", report.rules_not_covered),
    ]:
        if items and report.hello:
            yield label, ", ".join(items)


def conclusion(report: Report) -> str:
    name = printable(" ".join(report.hello.name.split())[:80]) if report.hello else "the adapter"
    return f"{'PASSED' if report.passed else 'FAILED'}: {name}: {counts(report) or 'no checks'}"


def as_text(report: Report, replays: Mapping[str, str]) -> str:
    shown = most_telling(report)
    parts = [
        f"FAIL {headline(result)}\n{describe(result.failure, replays.get(result.name, ''))}"
        for result in shown
        if result.failure
    ]
    others = [f"FAIL {headline(r)}" for r in report.having(Verdict.FAILED) if r not in shown]
    parts.append("\n".join(others))
    parts += [f"PROBLEM {describe_problem(problem)}" for problem in report.problems]
    parts.append("\n".join(f"{lv:<11} {counts(report, lv)}" for lv in Level if counts(report, lv)))
    wrapped = (textwrap.fill(f"{k}: {v}", 100, break_on_hyphens=False) for k, v in gaps(report))
    parts.append("\n".join(wrapped))
    return "\n\n".join(filter(None, [*parts, conclusion(report)])) + "\n"
