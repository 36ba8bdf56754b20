"""The chaincode service, dialled as a peer dials it."""

import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from queue import SimpleQueue

import grpc
import pytest
from fabric_protos.peer import proposal_pb2

from dppfl.errors import InputError
from dppfl.ledgers.fabric import calls
from dppfl.ledgers.fabric.chaincode import handle
from dppfl.ledgers.fabric.errors import FabricError
from dppfl.ledgers.fabric.identity import Identity, Member
from dppfl.ledgers.fabric.messages import Call, propose
from dppfl.ledgers.fabric.shim import ChaincodeServer, Response, ServerTls
from dppfl_spec import Config, Create, serialize
from tests.impl.ledgers.fabric.authority import Authority, pem
from tests.impl.ledgers.fabric.standin import (
    LONG_WAIT,
    PACKAGE_ID,
    ChaincodeLink,
    Message,
    chaincode_server,
)

AUTHORITY = Authority()
ALICE = AUTHORITY.identity("alice")


@contextmanager
def linked(handler, **options):
    with (
        chaincode_server(handler, AUTHORITY) as server,
        closing(ChaincodeLink(server.port, AUTHORITY, **options)) as link,
    ):
        yield link


def run(link, *arguments, identity=ALICE, **transient):
    proposal = propose(identity, "c", Call("dppfl", arguments, transient))
    return link.simulate(proposal_pb2.SignedProposal.FromString(proposal.signed))


def writer(status):
    def handler(stub):
        for key in "abcde":
            stub.put(key, key.encode())
        return Response(status, stub.get("a") or b"unseen")

    return handler


def test_the_service_registers_under_its_package_id_and_answers_keepalives():
    with linked(handle) as link:
        assert link.name == PACKAGE_ID
        assert link.keep_alive().type == Message.KEEPALIVE


def test_a_call_sees_its_creator_its_arguments_and_its_transient_bytes():
    seen = []
    with linked(lambda stub: seen.append(stub) or Response(200)) as link:
        run(link, b"\xff\x00", b"", data=b"\x80")
    (stub,) = seen
    assert stub.creator == ALICE.member.serialized
    assert (stub.arguments, stub.transient) == ([b"\xff\x00", b""], {"data": b"\x80"})


@pytest.mark.parametrize(
    ("batch", "kind", "count"), [(0, "PUT_STATE", 5), (2, "WRITE_BATCH_STATE", 3)]
)
def test_writes_go_in_the_batches_that_the_peer_offers_and_are_not_read_back(batch, kind, count):
    with linked(writer(200), write_batch=batch) as link:
        done = run(link)
    assert done.writes == {key: key.encode() for key in "abcde"}
    assert (link.heard[kind], done.response.payload) == (count, b"unseen")


def test_a_call_does_not_keep_the_vectors_that_it_has_read():
    def handler(stub):
        tracemalloc.start()
        total = sum(len(stub.get(str(n))) for n in range(30))
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return Response(200, b"%d %d" % (total, held))

    with linked(handler) as link:
        link.state = dict.fromkeys(map(str, range(30)), (bytes(2**20), 1))
        total, held = map(int, run(link).response.payload.split())
    assert total == 30 * 2**20
    assert held < total / 3


def test_an_event_carries_the_result():
    with linked(lambda _: Response(200, b"result", event="name")) as link:
        event = run(link).event
    assert (event.event_name, event.payload) == ("name", b"result")


def test_a_call_that_is_refused_writes_nothing():
    with linked(writer(409)) as link:
        assert run(link).writes == {}


def test_an_exception_is_answered_and_the_next_call_is_served():
    with linked(lambda stub: Response(200, bytes([1 // len(stub.arguments)]))) as link:
        failed, served = run(link).response, run(link, b"x").response
    assert (failed.status, served.status) == (500, 200)
    assert "ZeroDivisionError" in failed.message


def test_a_peers_error_is_never_taken_for_a_value():
    with linked(writer(200)) as link:
        link.unreadable.add("a")
        done = run(link)
    assert (done.response.status, done.writes) == (500, {})
    assert "leveldb: closed" in done.response.message


def test_calls_on_one_stream_run_at_the_same_time_and_get_their_own_answers():
    everyone = threading.Barrier(10, timeout=LONG_WAIT)

    def handler(stub):
        everyone.wait()
        return Response(200, stub.get(stub.arguments[0].decode()))

    with linked(handler) as link, ThreadPoolExecutor(10) as pool:
        link.state = {str(n): (bytes([n + 1]), 1) for n in range(100)}
        answers = pool.map(lambda n: run(link, b"%d" % n).response.payload, range(100))
        assert list(answers) == [bytes([n + 1]) for n in range(100)]


def test_a_peer_that_vanishes_in_mid_call_frees_its_worker_and_can_return():
    inside, gone, errors = threading.Event(), threading.Event(), SimpleQueue()

    def handler(stub):
        inside.set()
        gone.wait(LONG_WAIT)
        try:
            return Response(200, stub.get("k") or b"fine")
        except FabricError as error:
            errors.put(str(error))
            raise

    with chaincode_server(handler, AUTHORITY) as server:
        with closing(ChaincodeLink(server.port, AUTHORITY)) as link:
            proposal = propose(ALICE, "c", Call("dppfl", []))
            link.begin(proposal_pb2.SignedProposal.FromString(proposal.signed))
            inside.wait(LONG_WAIT)
        gone.set()
        assert errors.get(timeout=LONG_WAIT) == "the peer has gone"
        with closing(ChaincodeLink(server.port, AUTHORITY)) as link:
            assert run(link).response.payload == b"fine"


def test_with_a_client_authority_only_its_peers_are_admitted():
    with chaincode_server(handle, AUTHORITY, client_ca=pem(AUTHORITY.certificate)) as server:
        for client in (None, Authority().tls_pair()):
            with pytest.raises(grpc.RpcError):
                ChaincodeLink(server.port, AUTHORITY, client=client)
        with closing(ChaincodeLink(server.port, AUTHORITY, client=AUTHORITY.tls_pair())) as link:
            assert run(link, calls.PING).response.payload == b"1"


def test_a_second_service_cannot_share_the_port():
    tls = ServerTls(*AUTHORITY.tls_pair())
    with chaincode_server(handle, AUTHORITY) as server, pytest.raises(InputError, match="is busy"):
        ChaincodeServer(handle, PACKAGE_ID, f"127.0.0.1:{server.port}", tls)


@pytest.mark.parametrize(
    "arguments", [(), (b"execute",), (b"read", b""), (b"read", b"\xff"), (b"put", b"k", b"v")]
)
def test_a_call_outside_the_interface_is_told_what_the_calls_are(arguments):
    with linked(handle) as link:
        response = run(link, *arguments).response
    assert (response.status, response.message[:14]) == (calls.BAD_CALL, "the calls are:")


def test_the_sender_is_the_creators_certificate_under_its_own_organisation():
    config = Config.create(clients=3, parameters=1)
    others = [bytes([party]) * 32 for party in range(config.operator)]
    create = serialize(Create(config=config, credentials=(*others, ALICE.member.credential)))
    namesake = AUTHORITY.identity("alice")
    abroad = Identity(Member("Org2MSP", ALICE.member.certificate), ALICE.key)
    with linked(handle) as link:
        for impostor in (namesake, abroad):
            response = run(link, calls.EXECUTE, create, identity=impostor).response
            assert (response.status, response.message[:13]) == (calls.REFUSED, "NOT_ENROLLED:")
        assert run(link, calls.EXECUTE, create).response.status == calls.OK
