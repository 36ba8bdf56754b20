"""Running checks against an implementation."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from dppfl_conformance.checks import Budget, Check, Settings, all_checks, is_selected, matches
from dppfl_conformance.errors import Breakdown, InputError, hint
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
    settings = settings or Settings()
    chosen = select(settings, known_failures)
    report = run_checks(implementation, chosen, known_failures, fail_fast, on_result)
    mended = [
        Breakdown(f"the known failure {pattern!r} now passes: remove it from the file")
        for pattern in known_failures
        if _now_passes(pattern, report, settings.budget)
    ]
    return replace(report, problems=(*report.problems, *mended))


def _now_passes(pattern: str, report: Report, budget: Budget) -> bool:
    """A check that was filtered out or never reached may be the one that still fails."""
    verdicts = {result.name: result.verdict for result in report.results}
    named = (item.name for item in select(Settings(budget=budget, only=[pattern])))
    found = {verdicts.get(name, Verdict.NOT_RUN) for name in named}
    return found - {Verdict.NOT_OFFERED} == {Verdict.PASSED}


def select(settings: Settings, known_failures: Sequence[str] = ()) -> list[Check]:
    every = list(all_checks(settings))
    names = [item.name for item in every]
    for pattern in (*settings.only, *settings.skip, *known_failures):
        if not any(matches(name, pattern) for name in names):
            raise InputError(
                f"no check is called {pattern[:200]!r}{hint(pattern, [*names, *OPERATIONS])}"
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
        result = _run_one(implementation, hello, item, known_failures)
        results.append(result)
        on_result(result)
        if result.failure and result.verdict is Verdict.FAILED:
            breakdowns += result.failure.breakdown
            stopped = fail_fast or breakdowns == _MOST_BREAKDOWNS
    if all(result.verdict is Verdict.NOT_OFFERED for result in results):
        problem = "nothing was checked: the adapter offers none of the selected checks"
        return Report(hello, tuple(results), (Breakdown(problem),))
    return Report(hello, tuple(results))


def _run_one(
    implementation: Implementation, hello: Hello, item: Check, known: Sequence[str]
) -> Result:
    start = time.perf_counter()
    failure = item.run(implementation, hello)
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
