"""What every ledger promises. "stand-in" is our client, shim and chaincode without Fabric."""

from contextlib import closing

import numpy as np
import pytest

from dppfl.ledgers.embedded.blocks import credential_of
from dppfl.ledgers.embedded.ledger import EmbeddedLedger
from dppfl.ledgers.fabric import FabricLedger
from dppfl.ledgers.fabric.chaincode import handle
from dppfl_spec import (
    Abandon,
    Advance,
    Close,
    Code,
    MemberJoin,
    Outcome,
    Phase,
    Profile,
    Rebind,
    Receipt,
    Refusal,
    Transaction,
    UploadChunk,
    Verdict,
    serialize,
)
from tests.impl.ledgers.fabric.fixtures import network  # noqa: F401
from tests.impl.ledgers.fabric.standin import stand_in
from tests.impl.ledgers.fabric.tasks import BASE_POINT, Scene, plain_mean
from tests.impl.simulated import KEYS, plan_for

IDENTITIES = 12
STRANGER = IDENTITIES - 1
OTHER_KEY = bytes([10]) + bytes(31)


@pytest.fixture(params=["embedded", "stand-in", pytest.param("fabric", marks=pytest.mark.fabric)])
def connection(request, tmp_path):
    """A ledger, and the credentials that it can sign for."""
    if request.param == "embedded":
        keys = KEYS[:IDENTITIES]
        with closing(EmbeddedLedger.open(tmp_path / "ledger", keys, create=True)) as ledger:
            yield ledger, [credential_of(key) for key in keys]
    elif request.param == "stand-in":
        with stand_in(handle, tmp_path) as peer:
            identities = [peer.authority.identity(str(party)) for party in range(IDENTITIES)]
            with FabricLedger(peer.connection, identities) as ledger:
                yield ledger, ledger.credentials
    else:
        with request.getfixturevalue("network").ledger(IDENTITIES) as ledger:
            yield ledger, ledger.credentials


@pytest.fixture
def scene(connection):
    return Scene(*connection).open_round()


def test_a_read_sees_what_the_last_submit_committed_and_none_before(scene):
    assert scene.joined(0) is None
    assert not scene.send(0, scene.join()).duplicate
    assert scene.joined(0) == serialize(scene.join())


def test_the_same_bytes_again_are_a_duplicate_and_other_bytes_a_conflict(scene):
    scene.send(0, scene.join())
    assert scene.send(0, scene.join()).duplicate
    assert scene.send(0, scene.join(OTHER_KEY)) is Code.CONFLICT
    assert scene.joined(0) == serialize(scene.join())


def test_outcomes_keep_their_order_and_a_refusal_spares_the_rest(scene):
    batch = [scene.transaction(party, scene.join()) for party in (0, STRANGER, 1)]
    batch.append(Transaction(scene.credentials[2], b"\x01"))
    first, stranger, second, garbled = scene.ledger.submit(iter(batch))
    assert (type(first), type(second)) == (Receipt, Receipt)
    assert (stranger.code, garbled.code) == (Code.NOT_ENROLLED, Code.MALFORMED)
    assert stranger.detail == "the sender is not on the task's roster"
    assert scene.ledger.submit([]) == []


def test_of_two_rival_messages_sent_at_once_exactly_one_stands(scene):
    rivals = [scene.join(), scene.join(OTHER_KEY)]
    outcomes = scene.ledger.submit(scene.transaction(0, rival) for rival in rivals)
    (lost,) = (n for n, outcome in enumerate(outcomes) if isinstance(outcome, Refusal))
    assert outcomes[lost].code is Code.CONFLICT
    assert scene.joined(0) == serialize(rivals[1 - lost])


def test_a_submission_that_races_the_close_is_either_counted_or_refused(scene):
    step = {"task": scene.task, "round": 1, "step": 0}
    batch = [scene.transaction(client, scene.join()) for client in scene.config.clients]
    batch.insert(2, scene.transaction(scene.config.coordinator, Close(**step)))
    outcomes = scene.ledger.submit(batch)
    assert isinstance(outcomes.pop(2), Receipt)
    scene.send(scene.config.coordinator, Advance(**step))
    late = {c: outcome.code for c, outcome in enumerate(outcomes) if isinstance(outcome, Refusal)}
    assert late == {loss.client: Code.PHASE_CLOSED for loss in scene.view.round(1).losses}


def test_a_client_cannot_act_as_a_member_the_coordinator_or_the_operator(scene):
    task, attempt = scene.task, {"task": scene.task, "round": 1, "attempt": 1}
    before = scene.view.task(), scene.view.round(1)
    for message in (
        MemberJoin(**attempt, key=BASE_POINT),
        Verdict(**attempt, named=()),
        plan_for(scene.config, number=2).opening(scene.config),
        Abandon(task=task, round=1),
        Rebind(task=task, serial=0, party=1, credential=scene.credentials[STRANGER]),
    ):
        assert scene.send(0, message) is Code.WRONG_ROLE
    assert scene.send(0, Close(task=task, round=1, step=0)) is Code.STILL_WAITING
    assert (scene.view.task(), scene.view.round(1)) == before


def test_a_client_that_sends_anothers_message_speaks_only_for_itself(scene):
    scene.send(1, scene.join())
    assert not scene.send(0, scene.join()).duplicate
    assert scene.send(0, scene.join(OTHER_KEY)) is Code.CONFLICT
    assert list(scene.view.received(scene.view.round(1))) == [0, 1]
    assert scene.joined(1) == serialize(scene.join())


def test_a_rebound_party_speaks_with_its_new_credential_alone(scene):
    rebind = Rebind(task=scene.task, serial=0, party=0, credential=scene.credentials[STRANGER])
    scene.send(scene.config.operator, rebind)
    assert scene.send(0, scene.join()) is Code.NOT_ENROLLED
    assert not scene.send(STRANGER, scene.join()).duplicate
    assert scene.joined(0) == serialize(scene.join())


def test_a_payload_that_its_message_does_not_name_is_refused(scene):
    chunk = UploadChunk(task=scene.task, round=1, attempt=1, index=0, digest=bytes(32))
    assert scene.send(0, chunk, payload=bytes(20)) is Code.BAD_PAYLOAD
    assert scene.send(0, scene.join(), payload=b"extra") is Code.BAD_PAYLOAD


@pytest.mark.parametrize("profile", Profile)
def test_a_round_with_a_dropout_gives_the_mean_of_the_included(connection, profile):
    scene = Scene(*connection, profile=profile, chunk_size=3)
    result = scene.play(leaves={2: Phase.OPEN})
    assert (result.round.outcome, result.round.included) == (Outcome.APPLIED, (0, 1, 2, 3))
    assert np.abs(result.mean - plain_mean(scene.config, result)).max() <= result.error_bound
