"""Twelve processes finish a task, whatever is killed on the way."""

from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from tests.impl.deployment import party
from tests.impl.deployment.commands import dppfl, dppfl_json
from tests.impl.deployment.processes import CLIENTS, MEMBERS, ROLES, Deployment
from tests.impl.deployment.threads import table
from tests.impl.ledgers.fabric.fixtures import require_fabric
from tests.impl.report.pages import Page

PARTY_KILLS = [("c0", "Upload"), ("m0", "Release"), ("hub", "Sum1")]
"""One a round: each has sent part of its vector, or summed part of the aggregate."""
NETWORK_KILLS = [
    ("chaincode", CLIENTS, "UploadChunk"),
    ("peer1", MEMBERS, "ReleaseChunk"),
    ("orderer", MEMBERS, "Release"),
]
"""One a round, while these parties send this kind of message."""


@pytest.fixture(scope="module")
def own_network(tmp_path_factory):
    """Not the shared one, whose other users would neither expect kills nor pass an audit fast."""
    require_fabric()
    from dppfl.ledgers.fabric import LocalNetwork

    with LocalNetwork(tmp_path_factory.mktemp("network")) as network:
        yield network


@pytest.fixture
def on_fabric(own_network, tmp_path_factory):
    with closing(Deployment(tmp_path_factory.mktemp("task"), own_network)) as deployment:
        yield deployment


@pytest.mark.fabric
def test_twelve_commands_finish_a_task_on_fabric_with_equal_models(on_fabric):
    from sklearn.datasets import load_digits

    task, digits = on_fabric, load_digits()
    task.describe({"profile": "paper", "min_included": 3}, name="commands", rounds=3)
    task.append(table("[training]", {"model": "mlp", "input_shape": [64], "classes": 10}))
    task.append(dppfl("task", "model", task.file)[1])
    task.operate("create")
    for name in (*MEMBERS, "hub"):
        task.start_command(name)
    for index, name in enumerate(CLIENTS):
        data = task.home / name / "data.npz"
        np.savez(data, x=digits.data[index::6] / 16, y=digits.target[index::6])
        task.start_command(name, "--dataset", data)

    results = task.results()
    learners = [results[name] for name in (*CLIENTS, "hub")]
    assert {result["rounds_applied"] for result in learners} == {3}
    assert len({result["model_digest"] for result in learners}) == 1
    assert len({(task.home / result["model_file"]).read_bytes() for result in learners}) == 1
    assert np.mean([results[name]["test_accuracy"] for name in CLIENTS]) > 0.5
    assert [len(header.included) for header in task.headers(3)] == [6, 6, 6]
    assert_audited(task, rounds=3)
    code, page, log = dppfl("report", task.file, *task.connection("c0"))
    assert code == 0, log
    said = Page(Path(page.strip())).text()
    assert "Audit passed" in said and "3 of 3" in said and "as the coordinator saw it" in said


def test_killing_each_kind_of_party_changes_no_aggregate_on_the_embedded_ledger(tmp_path):
    with closing(Deployment(tmp_path)) as task:
        survive(task, "paper", [])


@pytest.mark.fabric
def test_killing_each_kind_of_party_and_of_node_changes_no_aggregate_on_fabric(on_fabric):
    survive(on_fabric, "summed", NETWORK_KILLS)


def survive(task, profile, network_kills):
    rounds = len(PARTY_KILLS) + len(network_kills)
    protocol = {"profile": profile, "min_included": 3, "chunk_size": 4}
    task.describe(protocol, name="kills", rounds=rounds)
    digest = party.digest(np.zeros(party.PARAMETERS)).hex()
    task.append(table("[initial_model]", {"parameters": party.PARAMETERS, "digest": digest}))
    task.operate("create")
    party_kills = list(enumerate(PARTY_KILLS, 1))
    node_kills = list(enumerate(network_kills, len(PARTY_KILLS) + 1))
    for number, (name, kind) in party_kills:
        task.hold([name], number, kind)
    for number, (_, senders, kind) in node_kills:
        task.hold(senders, number, kind)
        make_impatient(task.connections[senders[-1]])
    for name in ROLES:
        task.start_watched(name)

    committed = []
    for number, (name, kind) in party_kills:
        task.await_held([name], number, kind)
        committed.append(task.headers(number - 1))
        task.kill(name)
        task.let_go([name], number, kind)
        task.start_watched(name)
    for number, (node, senders, kind) in node_kills:
        task.await_held(senders, number, kind)
        committed.append(task.headers(number - 1))
        interrupt(task, node, senders, number, kind)

    results, headers = task.results(), task.headers(rounds)
    assert committed == [headers[:behind] for behind in range(rounds)]
    assert [(header.attempt, header.losses) for header in headers] == [(1, ())] * rounds
    for name in (*CLIENTS, "hub"):
        assert results[name]["means"] == [true_mean(number) for number in range(1, rounds + 1)]
    for name in ROLES:
        # Even what the ledger never took is public, so nothing may be said in two ways.
        sent = task.sent(name)
        assert len(set(sent)) == len(dict(sent)), name
    for name in MEMBERS:
        releases = {place[1] for place, _ in task.sent(name) if place[0] == "Release"}
        assert releases == set(range(1, rounds + 1))
    assert_audited(task, rounds)


def true_mean(number):
    """c0 was killed in round 1, whose upload it had stored. Its second life starts in round 2."""
    updates = [party.update(c, number, life=c == 0 and number > 1) for c in range(len(CLIENTS))]
    return (np.sum(updates, axis=0) / len(CLIENTS)).tolist()


def make_impatient(connection):
    """So that its party soon logs an outage, which shows that it met one."""
    text = connection.read_text()
    connection.write_text(text if "patience" in text else f"patience = 8\n{text}")


def interrupt(task, node, senders, number, kind):
    """Kill a node with messages under way, and start it once a later one has found it dead."""
    *early, last = senders
    task.let_go(early, number, kind)
    task.until(lambda: all((kind, number, 0, 0) in dict(task.sent(name)) for name in early))
    task.network.kill(node)
    complaints = task.log(last).count("the ledger is away")
    task.let_go([last], number, kind)
    task.until(lambda: task.log(last).count("the ledger is away") > complaints)
    task.network.start(node)


def assert_audited(task, rounds):
    task_id = task.operate("end")["task_id"]
    report = dppfl_json("audit", task.ledger_file())
    (audited,) = (each for each in report["tasks"] if each["task_id"] == task_id)
    assert audited["summed_again"] == list(range(1, rounds + 1))
