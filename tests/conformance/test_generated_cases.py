"""What generated cases find with no help from the vectors, and how small they make it."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dppfl_conformance import Budget, Settings, Verdict, check, run, strategies
from dppfl_conformance.generated.faulty_network import History, Network
from dppfl_conformance.generated.rounds import RoundPlan, play
from dppfl_conformance.generated.shortening import shortened
from dppfl_conformance.reports.text import describe
from dppfl_reference.adapter import adapter
from dppfl_spec import Config, Outcome, Phase, Profile, parse, parse_elements, serialize
from dppfl_spec import operations as ops
from dppfl_spec.operations.lines import load
from tests.conformance.faults import FAULTS
from tests.conformance.faults.planting import Faulty


def faulty(name):
    (fault,) = (fault for fault in FAULTS if fault.name == name)
    return Faulty(fault)


def found_by(search, implementation):
    # A search ends at its first failure, so this budget only guards against an unlucky draw.
    report = run(implementation, Settings(only=[search], budget=Budget.THOROUGH))
    (result,) = report.having(Verdict.FAILED)
    assert check(adapter, result.failure.case) is None
    assert check(implementation, result.failure.case).rules == result.failure.rules
    return result.failure


class Recording:
    def __init__(self):
        self.requests = []

    def hello(self):
        return adapter.hello()

    def call(self, op, input):
        self.requests.append((op, input))
        return adapter.call(op, input)


def requests_of(**options):
    recording = Recording()
    assert run(recording, Settings(only=["context/generated"], **options)).passed
    return recording.requests


def plan_of(profile, mishaps=None, left=()):
    config = Config.create(clients=4, parameters=2, profile=profile, min_included=2)
    return RoundPlan(config, {c: [0.5, -c] for c in config.clients}, {}, mishaps or {}, left)


def test_a_seed_fixes_the_cases():
    assert requests_of(seed=1) == requests_of(seed=1) != requests_of(seed=2)


def test_the_thorough_budget_tries_many_more():
    assert len(requests_of(budget=Budget.THOROUGH)) > 20 * len(requests_of())


def test_a_wrong_primitive_is_shrunk_to_one_element():
    failure = found_by("encode/generated", faulty("halves round up"))
    assert (failure.where, failure.rules[0]) == ("vector, element 0 of 1", "ENCODE-1")


def test_the_stateful_test_sees_a_refusal_that_changes_something():
    failure = found_by("contract/summed/generated", faulty("a refused submission is stored"))
    assert {"TX-6", "SUBMIT-1"} & set(failure.rules)


def test_a_failing_script_keeps_only_the_steps_that_matter():
    events = [(Network.turn, 0, 0), (Network.turn, 0, 0), (Network.repeat, 8, 0)]
    implementation = faulty("a repeat is a conflict")
    failure = check(implementation, History(plan_of(Profile.PAPER), events).case("history"))
    shorter = shortened(implementation, failure)
    assert (len(failure.case.input["steps"]), len(shorter.case.input["steps"])) == (20, 4)
    assert re.findall(r"\d: (\w+) from", describe(shorter)) == [
        "Create",
        "OpenRound",
        *["MemberJoin"] * 2,
    ]
    assert check(adapter, shorter.case) is None


def test_a_mixed_round_catches_a_mask_that_is_zero():
    failure = found_by("rounds/summed", faulty("the summed mask is zero"))
    assert "SUMMED-1" in failure.rules


@pytest.mark.parametrize("profile", Profile)
def test_a_mixed_round_shares_the_parties_out_and_ends_applied(profile):
    recording = Recording()
    plan = plan_of(profile, mishaps={(Phase.UPLOAD, 3): 0}, left={0, 4, 5})
    assert play(recording, ["client", "member", "contract"], "mixed", plan) is None
    *roles, (op, script) = recording.requests
    assert {given["index"] for _, given in roles} == {1, 2, 3, 6, 7, 8}
    end = load(ops.ContractOutput, adapter.call(op, script)).results[-1].state.round
    assert (end.outcome, end.included) == (Outcome.APPLIED, (0, 1))


@pytest.mark.parametrize(
    ("events", "error"),
    [
        ([(Network.delay, 0, 0), (Network.deliver, 0, 0)], "WRONG_PHASE"),
        ([(Network.reorder, -1, 0)], "PHASE_OPEN"),
        ([(Network.impersonate, 0, -1)], "NOT_ENROLLED"),
        ([(Network.corrupt_bit, 0, 1)], "UNSUPPORTED_VERSION"),
        ([(Network.corrupt_field, 0, 2)], "WRONG_ATTEMPT"),
        ([(Network.operate, 3, 0)], "ROUND_RUNNING"),
    ],
)
def test_each_mishap_of_the_network_ends_in_a_refusal_after_which_the_state_is_read(events, error):
    case = History(plan_of(Profile.PAPER), events).case("history")
    *earlier, last = case.output["results"]
    assert last["error"] == error
    assert last["state"] == [result["state"] for result in earlier if result["state"]][-1]


def test_the_network_drops_and_repeats_messages():
    events = [(Network.drop, 1, 0), (Network.repeat, 0, 0)]
    last = History(plan_of(Profile.PAPER), events).case("history").output["results"][-1]
    assert last["receipt"]["duplicate"]
    assert [(x["client"], x["reason"]) for x in last["state"]["round"]["losses"]] == [
        (1, "NO_JOIN")
    ]


@settings(max_examples=10)
@given(st.data())
def test_the_public_strategies_give_values_that_the_protocol_takes(data):
    message = data.draw(strategies.messages())
    assert parse(serialize(message)) == message
    assert data.draw(strategies.configs(Profile.SUMMED)).profile is Profile.SUMMED
    assert len(parse_elements(data.draw(strategies.vectors(3)))) == 3
    assert len(data.draw(strategies.updates(3, 8, 100))) == 3
    assert isinstance(data.draw(strategies.inputs(ops.EXPAND)), ops.ExpandInput)


def test_a_role_has_no_strategy_for_its_input():
    with pytest.raises(ValueError, match="playing a round"):
        strategies.inputs(ops.CLIENT)
