"""Whole rounds of the implementation, held equal to the reference's and to plain aggregation."""

from collections import Counter
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import count

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from dppfl.ledgers.embedded.ledger import EmbeddedLedger
from dppfl.party.store import PartyStore
from dppfl.protocol.v1.contract.transitions import new_task
from dppfl.simulation.plain import plain_round
from dppfl.suites.cpu import CpuBackend
from dppfl_reference import ClientInput
from dppfl_spec import Abandon, Config, Outcome, Phase, Profile
from dppfl_spec import equations as eq
from tests.impl.simulated import KEYS, plan_for, simulate
from tests.reference.scene import Scene, leaves


@st.composite
def scripts(draw):
    clients, committee = draw(st.integers(3, 9)), draw(st.integers(1, 5))
    task = {
        "clients": clients,
        "profile": draw(st.sampled_from(Profile)),
        "weights": draw(st.lists(st.integers(1, 60_000), min_size=clients, max_size=clients)),
        "committee_size": committee,
        "threshold": draw(st.integers(1, committee)),
        "pair_threshold": draw(st.integers(0, 3)),
        "triple_threshold": draw(st.integers(0, 4)),
        "reputation_interval": draw(st.integers(0, 2)),
        "validation_size": 10,
    }
    row = st.dictionaries(st.integers(0, clients - 1), st.integers(0, 2))
    rows = {i: {j: w for j, w in draw(row).items() if j != i} for i in range(clients)}
    parties = st.integers(0, clients + committee - 1)
    gone = st.dictionaries(parties, st.sampled_from(Phase), max_size=3)
    return task, rows, draw(st.lists(gone, min_size=2, max_size=2))


TOO_FEW_SHARES_OF_A_MASK = (
    {"clients": 4, "committee_size": 4, "threshold": 3},
    {client: {} for client in range(4)},
    [{0: Phase.OPEN, 4: Phase.JOIN, 5: Phase.DEAL}],
)


@settings(max_examples=60)
@given(scripts())
@example(TOO_FEW_SHARES_OF_A_MASK)
def test_rounds_equal_the_reference_and_plain_aggregation(script):
    task, rows, dropouts = script
    scene = Scene(**task)
    config = scene.config
    simulation = simulate(EmbeddedLedger.in_memory(KEYS), config)
    for number, gone in enumerate(dropouts, start=1):
        plan = plan_for(config, number, willingness=rows, leaves=gone)
        plain = plain_round(config, simulation.view.task(), plan, CpuBackend())
        result = simulation.run_round(plan)

        for client in config.clients:
            own = plan.contribute(client)
            scene.inputs[client] = ClientInput(bytes(32), own.update, own.correct, rows[client])
        if scene.play(*(leaves(*item) for item in gone.items())).phase is Phase.RELEASE:
            scene.send(config.operator, Abandon(task=scene.id, round=number))
        expected = scene.state.round(number)

        assert (result.round, result.task) == (expected, scene.state.task)
        assert (plain.task, plain.clipped) == (result.task, result.clipped)
        assert (plain.round.groups, plain.round.losses) == (expected.groups, expected.losses)
        if expected.outcome is not Outcome.APPLIED:
            assert result.mean is None and plain.mean is None
            continue
        weights = [config.weights[client] for client in expected.included]
        total = eq.vector_from_bytes(scene.plain_sum(expected))
        mean = eq.weighted_mean(total, config.fraction_bits, weights, expected.max_weight)
        assert result.mean.tobytes() == plain.mean.tobytes() == mean.tobytes()


class Crash(Exception):
    pass


class CrashingLedger:
    """Commits transactions one by one, and fails once its allowance is spent."""

    def __init__(self, allowance):
        self.inner = EmbeddedLedger.in_memory(KEYS)
        self.read = self.inner.read
        self.allowance = allowance

    def submit(self, transactions):
        outcomes = []
        for transaction in transactions:
            self.allowance -= 1
            if self.allowance == -1:
                raise Crash
            outcomes += self.inner.submit([transaction])
        return outcomes


@pytest.mark.parametrize("profile", Profile)
def test_a_round_cut_off_after_any_transaction_continues_to_the_same_result(profile):
    config = Config.create(clients=4, parameters=3, chunk_size=2, profile=profile)
    plan, secret = plan_for(config, leaves={0: Phase.DEAL, 3: Phase.OPEN}), b"s" * 32
    unbroken = CrashingLedger(1000)
    expected = simulate(unbroken, config).run_round(plan, secret)
    assert (expected.round.attempt, expected.round.outcome) == (2, Outcome.APPLIED)
    for allowance in range(1, 1000 - unbroken.allowance):
        ledger = CrashingLedger(allowance)
        with pytest.raises(Crash):
            simulate(ledger, config).run_round(plan, secret)
        result = simulate(ledger, config).run_round(plan, secret)
        assert (result.round, result.clipped) == (expected.round, expected.clipped)


def test_parties_that_keep_a_deployed_outbox_survive_a_cut_and_an_update_that_changes(tmp_path):
    """Each cut restarts every party, with another secret and other updates to hand."""
    config = Config.create(clients=3, parameters=3, chunk_size=2, committee_size=1, threshold=1)
    expected = plain_round(config, new_task(config), plan_for(config), CpuBackend()).mean
    ledger, opened, asked = CrashingLedger(1), ExitStack(), Counter()

    def contribute(client):
        asked[client] += 1
        return plan_for(config, asked[client]).contribute(client)

    simulation, result = simulate(ledger, config), None
    simulation._outbox = lambda _, p: opened.enter_context(closing(PartyStore(tmp_path / str(p))))
    for allowance in count(1):
        ledger.allowance = allowance
        with opened, suppress(Crash):
            result = simulation.run_round(replace(plan_for(config), contribute=contribute))
            break
    assert allowance > 5
    assert (result.round.attempt, result.mean.tobytes()) == (1, expected.tobytes())


def test_the_loss_of_a_heavy_client_is_reported_as_coarse():
    config = Config.create(clients=6, parameters=3, weights=[60_000, 1, 1, 1, 1, 1])
    simulation = simulate(EmbeddedLedger.in_memory(KEYS), config)
    whole = simulation.run_round(plan_for(config, 1))
    deserted = simulation.run_round(plan_for(config, 2, leaves={0: Phase.UPLOAD}))
    assert (whole.is_coarse, deserted.is_coarse) == (False, True)
    assert deserted.error_bound > 1000 * whole.error_bound
