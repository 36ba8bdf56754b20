"""The service acknowledges only what it has stored."""

import threading

import pytest

from dppfl.audit.embedded import audit_embedded
from dppfl.service import writer
from dppfl.service.storage import ServedFile
from dppfl_spec import Code, End, Rebind, Receipt, serialize
from dppfl_spec import transport as t
from tests.impl.deployment.threads import LONG, background, until
from tests.impl.service.serving import SmallTask, metric, request, serving, token_of


def post(url, task, message):
    body = t.Signed.sign(task.keys[-1], serialize(message)).to_bytes()
    return request(url, "POST", task.submit_path, token_of(url, task.keys[-1]), body)


def before_each_block(monkeypatch, action):
    append = ServedFile.append

    def hooked(file, *block):
        action(file)
        append(file, *block)

    monkeypatch.setattr(ServedFile, "append", hooked)


@pytest.fixture
def stalled(tmp_path, monkeypatch):
    """A service with a task, whose disk stalls in the next block until it is let go."""
    task, entered, go = SmallTask(), threading.Event(), threading.Event()
    queued = []
    submit = writer.Verified.__init__
    with serving(tmp_path) as url:
        task.create(url)
        before_each_block(monkeypatch, lambda file: (entered.set(), go.wait(LONG)))
        other = SmallTask("other")
        first = background(post, url, other, other.creation)
        assert entered.wait(LONG)
        monkeypatch.setattr(writer.Verified, "__init__", lambda *a: queued.append(submit(*a)))

        def send_together(*messages):
            futures = []
            for message in messages:
                futures.append(background(post, url, task, message))
                until(lambda: len(queued) == len(futures))
            assert request(url, "GET", f"/v1/state/{other.key('task')}").body == b""
            assert not any(future.done() for future in (first, *futures))
            go.set()
            return [future.result(LONG) for future in futures]

        yield url, task, send_together
        go.set()


def rebind(task, serial, credential):
    return Rebind(task=task.id, serial=serial, party=0, credential=bytes([credential]) * 32)


def test_what_arrives_during_a_block_shares_the_next_and_takes_effect_in_turn(stalled, tmp_path):
    url, task, send_together = stalled
    answers = send_together(*(rebind(task, *each) for each in [(0, 1), (0, 1), (0, 2), (1, 3)]))
    assert [answer.code for answer in answers] == [None, None, Code.CONFLICT, None]
    assert Receipt.model_validate_json(answers[1].body).duplicate
    audit = audit_embedded(tmp_path / "ledger.db")
    assert (audit.blocks, audit.transactions, metric(url, "height")) == (3, 4, 3)


def test_a_transaction_that_crashes_the_contract_fails_alone(stalled, monkeypatch):
    _, task, send_together = stalled
    execute, poison = writer.execute, End(task=task.id)

    def crashing(store, transaction):
        assert transaction.message != serialize(poison)
        return execute(store, transaction)

    monkeypatch.setattr(writer, "execute", crashing)
    answers = send_together(rebind(task, 0, 1), poison, rebind(task, 1, 2))
    assert [answer.code for answer in answers] == [None, "UNAVAILABLE", None]


def test_a_full_disk_gives_no_receipt_and_shows_in_the_health_route(tmp_path, monkeypatch):
    task, pages = SmallTask(clients=2000, max_participants=3), [1]
    before_each_block(monkeypatch, lambda file: file._set(f"max_page_count = {pages[0]}"))
    with serving(tmp_path) as url:
        assert post(url, task, task.creation).code == "UNAVAILABLE"
        assert request(url, "GET", "/health").status == 503
        assert request(url, "GET", f"/v1/state/{task.key('config')}").body == b""
        pages[0] = 10**6
        assert not Receipt.model_validate_json(post(url, task, task.creation).body).duplicate
        assert request(url, "GET", "/health").status == 200


def test_each_commit_is_synced(tmp_path):
    file = ServedFile.recover(tmp_path / "ledger.db")
    settings = [
        file._db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("synchronous", "journal_mode")
    ]
    file.close()
    assert settings == [2, "wal"]
