"""What only a real network can show: its identities, its policy, its outages and its ports."""

import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from dppfl.audit.fabric import open_audited
from dppfl.ledgers.fabric import FabricError, FabricLedger, LocalNetwork, Unavailable, calls
from dppfl.ledgers.fabric.connection import Connection
from dppfl.ledgers.fabric.gateway import Gateway
from dppfl.ledgers.fabric.identity import Identity, Member
from dppfl.ledgers.fabric.local.layout import COMPONENTS, Ports
from dppfl.ledgers.fabric.measure import measure_transactions
from dppfl.ledgers.fabric.messages import Call
from dppfl_spec import Close, Code, Receipt, Refusal, Transaction, serialize
from tests.impl.ledgers.fabric.authority import Authority
from tests.impl.ledgers.fabric.command import dppfl
from tests.impl.ledgers.fabric.fixtures import network, require_fabric  # noqa: F401
from tests.impl.ledgers.fabric.forgery import events_in
from tests.impl.ledgers.fabric.tasks import Scene

pytestmark = pytest.mark.fabric


@pytest.fixture
def scene(network):  # noqa: F811
    with network.ledger(11) as ledger:
        yield Scene(ledger, ledger.credentials).open_round()


class Party:
    """One identity's own connection, below the ledger interface."""

    def __init__(self, path):
        self.connection = Connection.read(path)
        (self.identity,) = self.connection.load_identities()
        self.gateway = Gateway(self.connection)


@pytest.fixture
def party(network):  # noqa: F811
    """Client 0 of the scene."""
    party = Party(network.enrol("party-0"))
    with closing(party.gateway):
        yield party


def execute(message):
    return Call("dppfl", [calls.EXECUTE, serialize(message)])


def test_a_valid_identity_of_either_organisation_is_refused_off_the_roster(network, scene):  # noqa: F811
    for peer in ("peer1", "peer2"):
        with FabricLedger.connect(network.enrol(f"stranger-{peer}", peer)) as stranger:
            join = Transaction(stranger.credentials[0], serialize(scene.join()))
            deadline = time.monotonic() + 60
            while not stranger.read(scene.view.keys.round(1)) and time.monotonic() < deadline:
                time.sleep(0.05)
            (outcome,) = stranger.submit([join])
        assert isinstance(outcome, Refusal)
        assert outcome.code is Code.NOT_ENROLLED


def test_a_client_cannot_speak_under_another_clients_certificate(network, scene, party):  # noqa: F811
    (victim,) = Connection.read(network.enrol("party-1")).load_identities()
    impostor = replace(victim, key=party.identity.key)
    with pytest.raises(FabricError, match="access denied"):
        party.gateway.invoke(impostor, execute(scene.join()))
    assert scene.joined(1) is None


def test_a_certificate_that_no_organisation_issued_is_denied_access(scene, party):
    key, certificate = Authority().issue("party-0")
    outsider = Identity(Member("Org1MSP", certificate), key)
    with pytest.raises(FabricError, match="access denied"):
        party.gateway.invoke(outsider, execute(scene.join()))


@pytest.mark.parametrize("key", ["channel", "chaincode"])
def test_a_misspelt_name_is_quoted_and_not_retried(party, key):
    connection = party.connection.model_copy(update={key: "dpfl"})
    with FabricLedger(connection, [party.identity]) as ledger:
        for request in (
            lambda: ledger.read("key"),
            lambda: ledger.submit([Transaction(ledger.credentials[0], b"message")]),
        ):
            with pytest.raises(FabricError, match="dpfl") as failed:
                request()
            assert not isinstance(failed.value, Unavailable)


def test_one_organisations_endorsement_does_not_suffice(scene, party):
    with pytest.raises(FabricError, match="ENDORSEMENT_POLICY_FAILURE"):
        party.gateway.invoke(party.identity, execute(scene.join()), organisations=["Org1MSP"])
    assert scene.joined(0) is None


def test_a_submission_ordered_after_the_close_is_invalid_and_the_audit_agrees(
    scene, party, tmp_path
):
    gateway, patience = party.gateway, party.gateway.patience()
    assert not scene.send(1, scene.join()).duplicate
    late = gateway.endorse(party.identity, execute(scene.join()), patience)
    scene.send(scene.config.coordinator, Close(task=scene.task, round=1, step=0))
    assert gateway.commit(party.identity, late, patience) == "MVCC_READ_CONFLICT"
    assert scene.send(0, scene.join()) is Code.PHASE_CLOSED
    scene.ledger.export_blocks(tmp_path / "blocks")
    with open_audited(tmp_path / "blocks") as (audit, read):
        assert audit.invalid_transactions >= 1
        assert read(scene.view.keys.round(1)) == scene.ledger.read(scene.view.keys.round(1))


def test_a_transaction_sent_twice_is_applied_once_and_reported_as_valid(scene, party):
    gateway, patience = party.gateway, party.gateway.patience()
    scene.send(1, scene.join())
    endorsed = gateway.endorse(party.identity, execute(scene.join()), patience)
    assert [gateway.commit(party.identity, endorsed, patience) for _ in "12"] == ["VALID"] * 2


def test_each_accepted_message_is_announced_with_its_receipt(scene, party):
    start, _ = party.gateway.head(party.identity)
    receipts = [scene.send(client, scene.join()) for client in (0, 1)]
    events = events_in(party.gateway.blocks(party.identity, start))
    assert [(e.event_name, Receipt.from_bytes(e.payload)) for e in events] == [
        ("receipt", receipt) for receipt in receipts
    ]


@pytest.mark.parametrize("component", COMPONENTS)
def test_a_message_sent_during_an_outage_commits_after_it(network, scene, component):  # noqa: F811
    sending = threading.Event()

    def send():
        sending.set()
        return scene.send(0, scene.join())

    network.kill(component)
    with ThreadPoolExecutor(1) as pool:
        try:
            outcome = pool.submit(send)
            sending.wait()
            with pytest.raises(TimeoutError):
                outcome.result(timeout=1)
        finally:
            network.start(component)
        assert not outcome.result().duplicate
    assert scene.joined(0) == serialize(scene.join())


def test_each_count_is_timed_for_invokes_and_for_queries(network):  # noqa: F811
    timings = measure_transactions(network, counts=[5])
    assert [(t.operation, t.transactions) for t in timings] == [("invoke", 5), ("query", 5)]


def test_a_busy_port_is_named_and_nothing_is_left_running(tmp_path):
    require_fabric()
    ports = Ports.free()
    with socket.create_server(("127.0.0.1", ports.peer2)):
        done = dppfl("fabric", "up", tmp_path, "--port", ports.peer1)
    assert done.returncode == 2
    assert done.stderr.endswith(f"error: port {ports.peer2}, which peer2 needs, is busy\n")
    assert LocalNetwork(tmp_path).processes == {}


def test_a_network_dies_with_the_process_that_owns_it(tmp_path):
    require_fabric()
    script = (
        "import sys, pathlib, dppfl.ledgers.fabric as fabric\n"
        "with fabric.LocalNetwork(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as owner:
        owner.stdout.readline()
        assert set(LocalNetwork(tmp_path).processes) == set(COMPONENTS)
        owner.kill()
    deadline = time.monotonic() + 60
    while LocalNetwork(tmp_path).processes and time.monotonic() < deadline:
        time.sleep(0.1)
    assert LocalNetwork(tmp_path).processes == {}
