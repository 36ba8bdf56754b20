"""How a run went."""

from dataclasses import dataclass
from enum import StrEnum

from dppfl_conformance.errors import Breakdown
from dppfl_conformance.failures import Failure
from dppfl_conformance.rules import rules
from dppfl_spec import Profile
from dppfl_spec.operations import OPERATIONS, Hello, Level


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    KNOWN = "known"
    """It failed, and the known-failures file expects that."""
    NOT_OFFERED = "not_offered"
    NOT_RUN = "not_run"
    """The run was given up before it."""


@dataclass(frozen=True)
class Result:
    name: str
    level: Level
    rules: tuple[str, ...]
    verdict: Verdict
    seconds: float = 0.0
    failure: Failure | None = None


@dataclass(frozen=True)
class Report:
    """`problems` are reasons to fail that belong to no one check. `warnings` fail nothing."""

    hello: Hello | None
    results: tuple[Result, ...]
    problems: tuple[Breakdown, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return not self.problems and not self.having(Verdict.FAILED)

    def having(self, verdict: Verdict) -> list[Result]:
        return [result for result in self.results if result.verdict is verdict]

    @property
    def operations_not_offered(self) -> list[str]:
        return [op for op in OPERATIONS if not self.hello or op not in self.hello.operations]

    @property
    def profiles_not_offered(self) -> list[str]:
        return [p for p in Profile if not self.hello or p not in self.hello.profiles]

    @property
    def rules_not_covered(self) -> list[str]:
        """The rules that no check that ran is about."""
        ran = (Verdict.PASSED, Verdict.FAILED, Verdict.KNOWN)
        covered = {rule for r in self.results if r.verdict in ran for rule in r.rules}
        return [rule for rule in rules() if rule not in covered]
