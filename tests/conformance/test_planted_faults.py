"""A test of the suite itself."""

import pytest

from dppfl_conformance import Settings, Verdict, run
from dppfl_conformance.rules import rules
from tests.conformance.faults import FAULTS
from tests.conformance.faults.planting import Faulty


def test_there_are_at_least_forty_faults_and_each_breaks_a_stated_rule():
    assert len({fault.name for fault in FAULTS}) == len(FAULTS) >= 40
    assert {rule for fault in FAULTS for rule in fault.rules.split()} <= set(rules())


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_the_default_budget_catches_a_fault_and_names_a_rule_that_it_breaks(fault):
    # The filter only saves time: each check runs as it would in a whole run.
    report = run(Faulty(fault), Settings(only=[fault.op]), fail_fast=True)
    (result,) = report.having(Verdict.FAILED)
    assert not result.name.endswith("generated"), "no vector catches it, so a seed may miss it"
    assert not result.failure.actual.startswith("exception"), "it crashes, and is no mistake"
    assert set(result.failure.rules[:3]) & set(fault.rules.split())
