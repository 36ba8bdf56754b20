"""Real networks that are set up otherwise than the local one, as others' are."""

import shutil
import time
from contextlib import contextmanager

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dppfl.audit.fabric import open_audited
from dppfl.ledgers.fabric import FabricError, FabricLedger, LocalNetwork
from dppfl.ledgers.fabric.connection import Connection
from dppfl.ledgers.fabric.identity import key_pem
from dppfl.ledgers.fabric.local import settings
from dppfl.ledgers.fabric.local.layout import Layout
from tests.impl.ledgers.fabric.authority import Authority, pem
from tests.impl.ledgers.fabric.command import dppfl, dppfl_json
from tests.impl.ledgers.fabric.fixtures import require_fabric
from tests.impl.ledgers.fabric.test_real_manual import administrator, run

pytestmark = pytest.mark.fabric


@contextmanager
def editing(name, edit):
    """Passes Fabric's configuration files of this name through `edit` as they are written."""

    def write(path, table, write=settings._write):
        if path.name == name:
            edit(table)
        return write(path, table)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(settings, "_write", write)
        yield


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A network to spoil, whose channel has no LifecycleEndorsement policy."""
    require_fabric()

    def edit(table):
        del table["Profiles"]["dppfl"]["Application"]["Policies"]["LifecycleEndorsement"]

    with editing("configtx.yaml", edit), LocalNetwork(tmp_path_factory.mktemp("own")) as network:
        yield network


@contextmanager
def peer1_with(network, **tls):
    try:
        with editing("core.yaml", lambda table: table["peer"]["tls"].update(tls)):
            network.restart("peer1")
        yield
    finally:
        network.restart("peer1")


def read(network, **changes):
    connection = Connection.read(network.enrol("reader")).model_copy(update=changes)
    with FabricLedger(connection, connection.load_identities()) as ledger:
        return ledger.read("key")


def test_a_channel_without_a_lifecycle_policy_passes_its_audit(own, tmp_path):
    with own.ledger(1) as ledger:
        blocks = ledger.export_blocks(tmp_path / "blocks")
    assert b"LifecycleEndorsement" not in (tmp_path / "blocks").read_bytes()
    with open_audited(tmp_path / "blocks") as (audit, _):
        assert audit.blocks == blocks


def test_a_peer_that_demands_a_client_certificate_says_so_and_takes_the_right_one(own, tmp_path):
    layout, other = Layout(own.folder), Authority().write(tmp_path)
    right = layout.admin("Org1") / "tls"
    authorities = {"files": [layout.tls_ca("Org1")]}
    with peer1_with(own, clientAuthRequired=True, clientRootCAs=authorities):
        with pytest.raises(FabricError, match="demands a TLS client certificate"):
            read(own)
        with pytest.raises(FabricError, match="refuses the TLS client certificate"):
            read(own, tls_key=other / "tls.key", tls_certificate=other / "tls.crt")
        assert read(own, tls_key=right / "client.key", tls_certificate=right / "client.crt") is None


def test_a_peer_with_an_ed25519_tls_certificate_is_named(own, tmp_path):
    authority = Authority()
    key, certificate = authority.issue("peer", key=Ed25519PrivateKey.generate())
    (authority.write(tmp_path) / "tls.key").write_bytes(key_pem(key))
    (tmp_path / "tls.crt").write_bytes(pem(certificate))
    files = {"key": {"file": tmp_path / "tls.key"}, "cert": {"file": tmp_path / "tls.crt"}}
    with peer1_with(own, **files), pytest.raises(FabricError, match="Ed25519 TLS certificate"):
        read(own, tls_ca=tmp_path / "ca.pem")


def rejoin_peer1_from_a_snapshot(network, folder):
    layout = Layout(network.folder)
    variables = administrator(layout, "peer1", "Org1")
    peer = '--peerAddress "$PEER1" --tlsRootCertFile "$PEER1_CA"'
    run(f"peer snapshot submitrequest -c $CHANNEL {peer}", folder, **variables)
    deadline = time.monotonic() + 60
    while not (found := list(layout.data.glob("peer1/snapshots/completed/*/*"))):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    shutil.copytree(found[0], folder / "snapshot")
    network.kill("peer1")
    shutil.rmtree(layout.data / "peer1")
    network.start("peer1")
    script = """peer channel joinbysnapshot --snapshotpath "$PWD/snapshot"
        until peer channel getinfo -c $CHANNEL; do sleep 0.2; done
        peer lifecycle chaincode install "$PACKAGE" """
    run(script, folder, PACKAGE=layout.package, **variables)


def test_a_run_on_a_peer_from_a_snapshot_finishes_and_is_audited_through_another(own, tmp_path):
    rejoin_peer1_from_a_snapshot(own, tmp_path)
    parties = [own.enrol(f"party-{party}").parent / "msp" for party in range(11)]
    head, table, entry = own.enrol("party-0").read_text().partition("[[identities]]")
    connection = own.enrol("party-0").with_name("all.toml")
    connection.write_text(head + "".join(table + entry.replace('"msp"', f'"{p}"') for p in parties))

    out = tmp_path / "run"
    flags = "--clients", 4, "--rounds", 1, "--ledger", "fabric", "--network", connection
    done = dppfl("train", *flags, "--out", out)
    assert (done.returncode, "from a snapshot" in done.stderr) == (0, True), done.stderr
    assert "dppfl fabric export" in dppfl("audit", out).stderr
    dppfl_json("fabric", "export", own.enrol("auditor", "peer2"), out / "fabric.blocks")
    assert dppfl_json("audit", out)["finished"]
