"""Running checks against an implementation."""

import time
from collections.abc import Callable, Collection, Sequence
from difflib import get_close_matches

from dppfl_conformance.checks import Check, Settings, all_checks, is_selected, matches
from dppfl_conformance.errors import Breakdown, InputError
from dppfl_conformance.results import Report, Result, Verdict
from dppfl_conformance.rules import rules
from dppfl_spec.operations import OPERATIONS, Hello, Implementation, Level
from dppfl_spec.operations.lines import ADAPTER_VERSION

_MOST_BREAKDOWNS = 3


def run(
    implementation: Implementation,
    settings: Settings | None = None,
    *,
    known_failures: Sequence[str] = (),
    fail_fast: bool = False,
    on_result: Callable[[Result], None] = lambda result: None,
) -> Report:
    """Run the suite. Raises `InputError` if a filter or a known failure names no check."""
    chosen = select(settings or Settings(), known_failures)
    return run_checks(implementation, chosen, known_failures, fail_fast, on_result)


def select(settings: Settings, known_failures: Sequence[str] = ()) -> list[Check]:
    every = list(all_checks(settings))
    names = [item.name for item in every]
    for pattern in (*settings.only, *settings.skip, *known_failures):
        if not any(matches(name, pattern) for name in names):
            raise InputError(
                f"no check is called {pattern!r}{hint(pattern, [*names, *OPERATIONS])}"
            )
    for rule in settings.rules:
        if rule not in rules():
            raise InputError(f"no rule is called {rule!r}{hint(rule.upper(), rules())}")
    return [item for item in every if is_selected(item, settings)]


def run_checks(
    implementation: Implementation,
    checks: Sequence[Check],
    known_failures: Sequence[str] = (),
    fail_fast: bool = False,
    on_result: Callable[[Result], None] = lambda result: None,
) -> Report:
    try:
        hello = implementation.hello()
        check_hello(hello)
    except Breakdown as breakdown:
        return Report(None, (), (breakdown,))
    results, breakdowns, stopped = [], 0, False
    for item in checks:
        if stopped or not item.is_offered(hello):
            verdict = Verdict.NOT_RUN if item.is_offered(hello) else Verdict.NOT_OFFERED
            results.append(Result(item.name, item.level, item.rules, verdict))
            continue
        result = _run_one(implementation, item, known_failures)
        results.append(result)
        on_result(result)
        if result.failure and result.verdict is Verdict.FAILED:
            breakdowns += result.failure.breakdown
            stopped = fail_fast or breakdowns == _MOST_BREAKDOWNS
    return Report(hello, tuple(results), tuple(map(Breakdown, _problems(results, known_failures))))


def _run_one(implementation: Implementation, item: Check, known: Sequence[str]) -> Result:
    start = time.perf_counter()
    failure = item.run(implementation)
    is_known = item.is_among(known)
    verdict = Verdict.PASSED if failure is None else Verdict.KNOWN if is_known else Verdict.FAILED
    return Result(item.name, item.level, item.rules, verdict, time.perf_counter() - start, failure)


def check_hello(hello: Hello) -> None:
    if hello.version != ADAPTER_VERSION:
        raise Breakdown(f"it speaks adapter version {hello.version}, not {ADAPTER_VERSION}")
    offered = [op for op in hello.operations if op != "hello"]
    if not offered:
        raise Breakdown("it offers no operation")
    for op in offered:
        if op not in OPERATIONS:
            raise Breakdown(f"it offers {op[:80]!r}, which is no operation{hint(op, OPERATIONS)}")
        if OPERATIONS[op].level is Level.ROLES and not hello.profiles:
            raise Breakdown(f"it offers {op}, but no profile")


def _problems(results: Sequence[Result], known_failures: Sequence[str]) -> list[str]:
    ran = [r for r in results if r.verdict in (Verdict.PASSED, Verdict.FAILED, Verdict.KNOWN)]
    if not ran:
        return ["nothing was checked: it offers none of the selected operations and profiles"]
    return [
        f"the known failure {pattern!r} now passes: remove it from the file"
        for pattern in known_failures
        if {r.verdict for r in ran if matches(r.name, pattern)} == {Verdict.PASSED}
    ]


def hint(word: str, choices: Collection[str]) -> str:
    close = get_close_matches(word[:200], choices, n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""
