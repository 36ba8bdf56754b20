"""`live` exits with 1 for each planted fault, and names the rule that it breaks."""

import json

import pytest

from dppfl_conformance.rules import every_rule
from tests.conformance.live.faulty import FAULTS

# `make test` plants one fault for each duty and one in the service. `make test-live` plants all.
ALWAYS = {
    ("constant_urandom", "client"),
    ("seeds_kept", "member"),
    ("nothing_survives_a_restart", "member"),
    ("own_chunks_not_read", "client"),
    ("one_update_for_each_model", "client"),
    ("nan_taken_for_zero", "client"),
    ("mean_without_weights", "client"),
    ("phases_closed_at_once", "coordinator"),
    ("signatures_not_checked", "ledger"),
}


def role_of(fault):
    return fault.check.partition("/")[0]


def planted():
    for fault in FAULTS:
        marks = [] if (fault.name, role_of(fault)) in ALWAYS else [pytest.mark.live]
        yield pytest.param(fault, id=f"{role_of(fault)}-{fault.name}", marks=marks)


@pytest.mark.parametrize("fault", list(planted()))
def test_a_planted_fault_is_caught(suite, fault):
    # The timeout also covers the program's start, which is slow on a busy machine.
    options = f"--role={role_of(fault)}", f"--only={fault.check}", "--timeout=15", "--fail-fast"
    done = suite("live", *options, "--json", "--", *fault.command)
    (failure,) = filter(None, (result["failure"] for result in json.loads(done.out)["results"]))
    assert (done.status, fault.rule in failure["rules"]) == (1, True), failure
    # A fault that merely crashed or hung the program would prove nothing.
    assert "Traceback" not in failure["stderr"]
    is_timeout = failure["actual"].startswith(("nothing within", "TimeoutError"))
    assert is_timeout == fault.is_silent, failure


def test_every_duty_has_a_fault_that_is_always_planted():
    always = {fault.rule for fault in FAULTS if (fault.name, role_of(fault)) in ALWAYS}
    assert {rule for rule in every_rule() if rule.startswith("DUTY-")} - always == set()
