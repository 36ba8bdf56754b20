"""Turns a test that takes the `dppfl_conformance` fixture into one test for each check.

pytest imports this at every start, so the suite itself is imported only when a test asks for it.
"""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from dppfl_conformance import Implementation


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("dppfl conformance")
    budgets = ("vectors", "quick", "thorough")
    group.addoption("--dppfl-budget", choices=budgets, default="quick", help="default: quick")
    group.addoption("--dppfl-seed", type=int, default=0, help="seed of the generated cases")
    group.addoption("--dppfl-known-failures", type=Path, help="checks that are expected to fail")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "dppfl_conformance" not in metafunc.fixturenames:
        return
    from dppfl_conformance.checks import Budget, Settings
    from dppfl_conformance.errors import InputError
    from dppfl_conformance.known_failures import read_known_failures
    from dppfl_conformance.runner import select

    option = metafunc.config.option
    settings = Settings(budget=Budget(option.dppfl_budget), seed=option.dppfl_seed)
    try:
        path = option.dppfl_known_failures
        known = read_known_failures(path) if path else ()
        chosen = select(settings, known)
    except InputError as error:
        pytest.fail(str(error), pytrace=False)
    cases = []
    for item in chosen:
        # A pattern needs only one of its checks to fail, which no single test can tell.
        expected = pytest.mark.xfail(strict=item.name in known, reason="a known failure")
        marks = [expected] if item.is_among(known) else []
        cases.append(pytest.param(item, id=item.name, marks=marks))
    metafunc.parametrize("dppfl_conformance", cases, indirect=True)


@pytest.fixture
def dppfl_conformance(request: pytest.FixtureRequest) -> Callable[["Implementation"], None]:
    """Call it with an implementation to run one check. What is not offered is skipped."""
    from dppfl_conformance.errors import Breakdown
    from dppfl_conformance.offers import check_hello
    from dppfl_conformance.reports.text import accusation, describe, describe_problem

    def run_check(implementation: "Implementation") -> None:
        __tracebackhide__ = True
        try:
            hello = implementation.hello()
            for warning in check_hello(hello):
                warnings.warn(warning, stacklevel=1)
        except Breakdown as breakdown:
            raise pytest.fail.Exception(describe_problem(breakdown), pytrace=False) from None
        if not request.param.is_offered(hello):
            pytest.skip("not offered")
        if failure := request.param.run(implementation, hello):
            pytest.fail(f"{accusation(failure)}\n{describe(failure)}", pytrace=False)

    return run_check
