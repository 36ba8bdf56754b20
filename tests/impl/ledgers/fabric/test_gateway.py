"""The gateway client against a stand-in peer."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import islice

import pytest
from fabric_protos.common import common_pb2
from fabric_protos.gateway import gateway_pb2
from fabric_protos.peer import events_pb2, proposal_response_pb2

from dppfl.ledgers.fabric.errors import ChaincodeError, FabricError, MissingHistory, Unavailable
from dppfl.ledgers.fabric.gateway import Gateway
from dppfl.ledgers.fabric.messages import Call
from dppfl.ledgers.fabric.shim import Response
from tests.impl.ledgers.fabric.authority import Authority
from tests.impl.ledgers.fabric.standin import LONG_WAIT, Status, fail, stand_in

ALICE = Authority().identity("alice")
OUTAGE = fail(Status.UNAVAILABLE, "no orderers could successfully process transaction")


def tally(stub):
    """`add KEY` appends a stroke, so a transaction that is applied twice shows."""
    match stub.arguments:
        case [b"add", key]:
            value = (stub.get(key.decode()) or b"") + stub.transient.get("stroke", b"|")
            stub.put(key.decode(), value)
            return Response(200, value)
        case [b"get", key]:
            return Response(200, stub.get(key.decode()) or b"")
    return Response(409, message="NO: naïve call")


def call(*arguments, **transient):
    return Call("dppfl", [each.encode() for each in arguments], transient)


ADD, GET = call("add", "k"), call("get", "k")


@pytest.fixture
def peer(tmp_path):
    with stand_in(tally, tmp_path) as peer:
        yield peer


@pytest.fixture
def connect():
    with ExitStack() as stack:
        yield lambda peer, **changes: stack.enter_context(
            closing(Gateway(peer.connection.model_copy(update=changes)))
        )


@pytest.fixture
def gateway(peer, connect):
    return connect(peer)


def test_an_invoke_commits_once_and_a_query_orders_nothing(peer, gateway):
    assert gateway.invoke(ALICE, ADD) == b"|"
    assert gateway.query(ALICE, ADD) == b"||"
    assert gateway.invoke(ALICE, GET) == b"|"
    assert len(peer.submitted) == 1


def test_values_may_be_larger_than_grpcs_default_limit(gateway):
    large = bytes(range(256)) * 20_000
    gateway.invoke(ALICE, call("add", "k", stroke=large))
    assert gateway.query(ALICE, GET) == large


@pytest.mark.parametrize("method", ["Endorse", "Submit", "CommitStatus"])
def test_an_outage_at_any_step_is_outlasted(peer, gateway, method):
    peer.faults[method] = [OUTAGE, OUTAGE]
    assert gateway.invoke(ALICE, ADD) == gateway.query(ALICE, GET) == b"|"
    assert peer.calls[method] >= 3


def test_a_submit_that_failed_but_committed_is_not_endorsed_again(peer, gateway):
    peer.faults["Submit"] = [lambda proceed, context: (proceed(), OUTAGE(proceed, context))]
    assert gateway.invoke(ALICE, ADD) == gateway.query(ALICE, GET) == b"|"
    assert peer.calls["Endorse"] == 1


def test_a_submit_that_was_accepted_and_lost_is_sent_again_as_it_was(peer, gateway):
    gateway.look_seconds = 0.1
    peer.faults["Submit"] = [lambda *_: gateway_pb2.SubmitResponse()]
    assert gateway.invoke(ALICE, ADD) == gateway.query(ALICE, GET) == b"|"
    assert peer.calls["Submit"] >= 2
    assert peer.calls["Endorse"] == 1


def growing(peer):
    """A fault: another's block commits, and ours does not yet."""
    return lambda proceed, context: (peer.blocks.append(b""), OUTAGE(proceed, context))


def test_a_transaction_is_not_sent_again_while_the_chain_grows(peer, gateway):
    peer.faults["CommitStatus"] = [growing(peer)] * 5
    assert gateway.invoke(ALICE, ADD) == b"|"
    assert (peer.calls["CommitStatus"], peer.calls["Submit"]) == (6, 1)


def test_a_lost_transaction_is_sent_again_on_a_channel_that_others_keep_busy(peer, connect):
    def while_lost(proceed, context):
        return proceed() if peer.submitted else growing(peer)(proceed, context)

    peer.faults["Submit"] = [lambda *_: gateway_pb2.SubmitResponse()]
    peer.faults["CommitStatus"] = [while_lost] * 100
    assert connect(peer, patience=4).invoke(ALICE, ADD) == b"|"
    assert (peer.calls["Endorse"], peer.calls["Submit"]) == (1, 2)


@pytest.mark.parametrize("method", ["ProcessProposal", "Endorse", "Submit", "Deliver"])
def test_a_slow_call_is_given_the_connections_whole_patience(peer, connect, method):
    allowed, gateway = [], connect(peer, patience=900)
    peer.blocks = [b""]
    peer.faults[method] = [lambda proceed, call: allowed.append(call.time_remaining()) or proceed()]
    gateway.invoke(ALICE, ADD)
    list(gateway.blocks(ALICE))
    assert allowed[0] > 800


def test_a_call_that_outlasts_the_patience_says_what_to_raise(peer, connect):
    given_up = threading.Event()
    peer.faults["ProcessProposal"] = [lambda *_: given_up.wait(LONG_WAIT)]
    with pytest.raises(Unavailable, match="raise patience in the connection file"):
        connect(peer, patience=0.1).query(ALICE, GET)
    given_up.set()


def test_a_call_that_writes_nothing_can_be_ordered_all_the_same(peer, gateway):
    gateway.invoke(ALICE, GET, always_order=True)
    assert gateway.outcomes == {"VALID": 1}


def test_the_fate_of_a_copy_is_not_taken_for_the_originals(peer, gateway):
    copy = gateway_pb2.CommitStatusResponse(result="DUPLICATE_TXID")
    peer.faults["CommitStatus"] = [lambda *_: copy]
    assert gateway.invoke(ALICE, ADD) == b"|"


def test_an_outcome_that_stays_unknown_is_reported_as_unknown(peer, connect):
    peer.faults["Submit"] = [OUTAGE] * 100
    gateway = connect(peer, patience=0.1)
    endorsed = gateway.endorse(ALICE, ADD, connect(peer).patience())
    with pytest.raises(Unavailable, match=f"{endorsed.transaction_id} is unknown"):
        gateway.commit(ALICE, endorsed, gateway.patience())


def test_a_read_conflict_is_endorsed_again_on_the_new_state(peer, gateway):
    peer.faults["Submit"] = [lambda proceed, _: (gateway.invoke(ALICE, ADD), proceed())[1]]
    assert gateway.invoke(ALICE, ADD) == b"||"
    assert gateway.outcomes == {"VALID": 2, "MVCC_READ_CONFLICT": 1}


def test_any_other_invalid_transaction_is_reported_and_not_repeated(peer, gateway):
    invalid = gateway_pb2.CommitStatusResponse(result="ENDORSEMENT_POLICY_FAILURE")
    peer.faults["CommitStatus"] = [lambda *_: invalid]
    with pytest.raises(FabricError, match="is invalid: ENDORSEMENT_POLICY_FAILURE"):
        gateway.invoke(ALICE, ADD)
    assert peer.calls["Endorse"] == 1


def test_a_hopeless_request_fails_at_once_in_fabrics_own_words(peer, gateway):
    words = "access denied: channel [c] creator org [Org9MSP]"
    peer.faults["Endorse"] = [fail(Status.ABORTED, "failed to endorse transaction", words)]
    with pytest.raises(FabricError) as failed:
        gateway.invoke(ALICE, ADD)
    assert str(failed.value) == f"failed to endorse transaction; Org2MSP at p2:7051: {words}"
    assert not isinstance(failed.value, Unavailable)


def test_a_long_explanation_is_not_lost_to_the_limit_on_trailers(peer, gateway):
    words = ["x" * 1000] * 30 + ["access denied"]
    peer.faults["Endorse"] = [fail(Status.ABORTED, "failed to endorse transaction", *words)]
    with pytest.raises(FabricError, match="access denied"):
        gateway.invoke(ALICE, ADD)


def test_a_definition_that_demands_an_init_call_is_not_waited_for(peer, gateway):
    words = "chaincode 'dppfl' has not been initialized for this version, must call as init first"
    answer = proposal_response_pb2.ProposalResponse(response={"status": 500, "message": words})
    peer.faults["ProcessProposal"] = [lambda *_: answer]
    with pytest.raises(FabricError, match="init first"):
        gateway.query(ALICE, GET)


def test_a_chaincodes_refusal_arrives_whole_and_is_never_ordered(peer, gateway):
    with pytest.raises(ChaincodeError) as failed:
        gateway.invoke(ALICE, call("other"))
    assert (failed.value.status, failed.value.message) == (409, "NO: naïve call")
    assert peer.submitted == []


def test_a_refusal_by_a_peer_that_lags_does_not_count(peer, gateway):
    lagging = fail(Status.ABORTED, "failed to collect", "chaincode response 409, WRONG_PHASE: no")
    peer.faults["Endorse"] = [lagging]
    assert gateway.invoke(ALICE, ADD) == b"|"


def test_a_peer_that_cannot_reach_the_chaincode_is_asked_again(peer, gateway):
    response = {"status": 500, "message": "error in simulation: could not launch chaincode"}
    answer = proposal_response_pb2.ProposalResponse(response=response)
    peer.faults["ProcessProposal"] = [lambda *_: answer]
    assert gateway.query(ALICE, ADD) == b"|"


def test_a_transaction_other_than_the_one_proposed_is_not_signed(peer, gateway):
    other = gateway.endorse(ALICE, call("add", "other"), gateway.patience()).request
    swapped = gateway_pb2.EndorseResponse(prepared_transaction=other.prepared_transaction)
    peer.faults["Endorse"] = [lambda *_: swapped]
    with pytest.raises(FabricError, match="other than the one proposed"):
        gateway.invoke(ALICE, ADD)
    assert peer.submitted == []


def test_an_unreadable_prepared_transaction_is_a_fabric_error(peer, gateway):
    garbled = gateway_pb2.EndorseResponse(prepared_transaction={"payload": b"\xff"})
    peer.faults["Endorse"] = [lambda *_: garbled]
    with pytest.raises(FabricError, match="other than the one proposed"):
        gateway.invoke(ALICE, ADD)


def test_a_peer_that_stays_away_is_named_and_one_that_returns_is_dialled_again(peer, connect):
    gateway = connect(peer)
    gateway.invoke(ALICE, ADD)
    peer.close()
    with pytest.raises(Unavailable, match=f"gave up on 127.0.0.1:{peer.port} after 0.1 s"):
        connect(peer, patience=0.1).query(ALICE, GET)
    peer.start()
    assert gateway.invoke(ALICE, ADD) == b"||"


def test_closing_ends_a_call_that_is_retrying(peer, gateway):
    asked = threading.Event()
    peer.faults["ProcessProposal"] = [lambda *call: (asked.set(), OUTAGE(*call))] * 1000
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(gateway.query, ALICE, GET)
        asked.wait(LONG_WAIT)
        gateway.close()
        with pytest.raises(FabricError, match=r"cancelled|closed"):
            answer.result()


def test_threads_share_a_gateway_and_each_gets_its_own_answer(gateway):
    def add(number):
        return gateway.invoke(ALICE, call("add", f"k{number}", stroke=bytes([number + 1])))

    with ThreadPoolExecutor(50) as pool:
        assert list(pool.map(add, range(100))) == [bytes([n + 1]) for n in range(100)]


def breaking_after(count):
    def fault(proceed, context):
        yield from islice(proceed(), count)
        OUTAGE(proceed, context)

    return fault


def test_blocks_arrive_once_each_across_a_broken_stream(peer, gateway):
    peer.blocks = [common_pb2.Block(header={"number": n}).SerializeToString() for n in range(6)]
    peer.faults["Deliver"] = [breaking_after(2)]
    assert list(gateway.blocks(ALICE, start=1)) == peer.blocks[1:]


def test_a_peer_that_joined_from_a_snapshot_gives_only_the_blocks_after_it(peer, gateway):
    peer.blocks = [common_pb2.Block(header={"number": n}).SerializeToString() for n in range(6)]
    peer.snapshot = {"lastBlockInSnapshot": 3}
    assert list(gateway.blocks(ALICE, start=4)) == peer.blocks[4:]
    with pytest.raises(MissingHistory, match="from a snapshot, and has no block before 4"):
        list(gateway.blocks(ALICE, start=3))


def test_blocks_that_are_forbidden_are_not_asked_for_again(peer, gateway):
    peer.blocks = [b""]
    peer.faults["Deliver"] = [lambda *_: iter([events_pb2.DeliverResponse(status="FORBIDDEN")])]
    with pytest.raises(FabricError, match="block 0 was withheld: status=FORBIDDEN"):
        list(gateway.blocks(ALICE))


def test_a_peer_is_trusted_only_under_its_own_authority_and_name(peer, connect, tmp_path):
    other = Authority().write(tmp_path / "other") / "ca.pem"
    for wrong in ({"tls_ca": other}, {"server_name": "other.test"}):
        with pytest.raises(FabricError) as failed:
            connect(peer, **wrong).query(ALICE, GET)
        assert not isinstance(failed.value, Unavailable)
    assert peer.calls["ProcessProposal"] == 0
    assert connect(peer, server_name="peer.test").query(ALICE, ADD) == b"|"


def test_a_peer_that_demands_a_client_certificate_gets_ours(connect, tmp_path):
    with stand_in(tally, tmp_path, mutual_tls=True) as peer:
        with pytest.raises(FabricError):
            connect(peer, patience=0.1).query(ALICE, GET)
        ours = {"tls_key": tmp_path / "tls.key", "tls_certificate": tmp_path / "tls.crt"}
        assert connect(peer, **ours).invoke(ALICE, ADD) == b"|"
