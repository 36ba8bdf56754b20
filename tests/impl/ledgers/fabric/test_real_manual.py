"""The commands in docs/fabric.md, run as they are written."""

import base64
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from fabric_protos.common import common_pb2, configtx_pb2
from fabric_protos.orderer import configuration_pb2

from dppfl.audit.fabric import open_audited
from dppfl.ledgers.fabric import LocalNetwork, open_ledger
from dppfl.ledgers.fabric.local.binaries import find_binaries
from dppfl.ledgers.fabric.local.layout import CHANNEL, PEERS, Layout, Ports
from dppfl_spec import Outcome
from tests.impl.ledgers.fabric.fixtures import require_fabric
from tests.impl.ledgers.fabric.tasks import Scene

pytestmark = pytest.mark.fabric

MANUAL = (Path(__file__).parents[4] / "docs/fabric.md").read_text(encoding="utf-8")
LOCAL, EACH_ORGANISATION, COMMIT = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)
(CONNECTION,) = re.findall(r"```toml\n(.*?)```", MANUAL, re.DOTALL)


def shell(script, folder, **variables):
    programs = [Path(sys.executable).parent, find_binaries()["peer"].parent, os.environ["PATH"]]
    variables["PATH"] = os.pathsep.join(map(str, programs))
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return {"args": ["bash", "-ec", script], "cwd": folder, "env": environment, "text": True}


def run(script, folder, **variables):
    done = subprocess.run(**shell(script, folder, **variables), capture_output=True, timeout=1800)
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextmanager
def serving(script, folder, **variables):
    options = {"stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(**shell(script, folder, **variables), **options) as service:
        try:
            said = []
            while (line := service.stderr.readline()) and not line.startswith("serving"):
                said.append(line)
            assert line, said
            yield
        finally:
            if service.poll() is None:
                os.killpg(service.pid, signal.SIGTERM)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """The folder of the network that the first example leaves, and that example's output."""
    require_fabric()
    folder = tmp_path_factory.mktemp("manual")
    try:
        return folder / "network", run(LOCAL, folder)
    except BaseException:
        LocalNetwork(folder / "network").down()
        raise


def administrator(layout, peer, organisation):
    """The environment of the `peer` command, and the variables that the manual uses."""
    ports = layout.read_ports()
    variables = {
        "FABRIC_CFG_PATH": layout.settings / peer,
        "CORE_PEER_LOCALMSPID": f"{organisation}MSP",
        "CORE_PEER_MSPCONFIGPATH": layout.admin(organisation) / "msp",
        "CHANNEL": CHANNEL,
        "ORDERER": ports.address("orderer"),
        "ORDERER_CA": layout.tls_ca("Orderer"),
    }
    for name, owner in PEERS.items():
        variables |= {name.upper(): ports.address(name), f"{name.upper()}_CA": layout.tls_ca(owner)}
    return variables


def with_certificates(folder, layout, peer):
    folder.mkdir()
    tls = layout.node(PEERS[peer], peer) / "tls"
    for name in ("service.crt", "service.key", "peer-tls.crt", "peer-tls.key"):
        shutil.copy(tls / f"server{Path(name).suffix}", folder / name)
    for name in ("service-ca.pem", "peer-ca.pem"):
        shutil.copy(tls / "ca.crt", folder / name)
    return folder


def shorten_batch_timeout(layout, folder):
    timeout = configuration_pb2.BatchTimeout(timeout="20ms").SerializeToString()
    update = configtx_pb2.ConfigUpdate(channel_id=CHANNEL)
    update.read_set.groups.get_or_create("Orderer")
    value = update.write_set.groups["Orderer"].values["BatchTimeout"]
    value.version, value.value, value.mod_policy = 1, timeout, "Admins"
    header = common_pb2.ChannelHeader(type=common_pb2.CONFIG_UPDATE, channel_id=CHANNEL)
    data = configtx_pb2.ConfigUpdateEnvelope(config_update=update.SerializeToString())
    payload = common_pb2.Payload(
        header={"channel_header": header.SerializeToString()}, data=data.SerializeToString()
    )
    envelope = common_pb2.Envelope(payload=payload.SerializeToString())
    (folder / "update").write_bytes(envelope.SerializeToString())
    script = 'peer channel update -f update -c $CHANNEL -o $ORDERER --tls --cafile "$ORDERER_CA"'
    # `peer` does not retry, so this also shows that a reopened network's orderer has a leader.
    run(script, folder, **administrator(layout, "peer1", "Orderer"))


def test_the_local_example_passes_both_audits_and_stops_its_network(local):
    folder, output = local
    assert output.count("The audit passed.") == 2
    assert LocalNetwork(folder).processes == {}


def test_a_channel_joined_with_fabrics_own_tools_runs_a_round_that_passes_its_audit(
    local, tmp_path
):
    layout = Layout(local[0])
    with LocalNetwork(layout.folder) as network, ExitStack() as services:
        shorten_batch_timeout(layout, tmp_path)
        for peer, organisation in PEERS.items():
            folder = with_certificates(tmp_path / peer, layout, peer)
            variables = administrator(layout, peer, organisation)
            port = Ports.free().chaincode
            variables |= {"SERVICE": f"127.0.0.1:{port}", "LISTEN": f"localhost:{port}"}
            services.enter_context(serving(EACH_ORGANISATION, folder, **variables))
        run(COMMIT, folder, **variables)

        ours = CONNECTION.replace("peer0.org1.example.com:7051", network.addresses["peer1"])
        head, table, entry = ours.replace('"training"', f'"{CHANNEL}"').partition("[[identities]]")
        folders = (network.enrol(f"party-{party}").parent / "msp" for party in range(11))
        entries = (table + entry.replace('"msp"', json.dumps(str(each))) for each in folders)
        (tmp_path / "peer1/connection.toml").write_text(head + "".join(entries))
        with open_ledger(tmp_path / "peer1/connection.toml", parties=11) as ledger:
            scene = Scene(ledger, ledger.credentials)
            assert scene.play().round.outcome is Outcome.APPLIED
            ledger.export_blocks(tmp_path / "blocks")
        variables = administrator(layout, "peer1", "Org1")
        info = run("peer channel getinfo -c $CHANNEL", tmp_path, **variables)

    with open_audited(tmp_path / "blocks") as (audit, _):
        assert [(task.task_id, task.summed_again) for task in audit.tasks] == [(scene.task, [1])]
    assert f'"currentBlockHash":"{base64.b64encode(audit.head).decode()}"' in info
