"""Oversized, slow and too-frequent callers are refused, and the others are served meanwhile."""

import select
import socket
from contextlib import ExitStack, suppress

import pytest

from dppfl.service import connections
from dppfl.service.access import Policy
from dppfl_spec import Code, End, Transaction, serialize
from dppfl_spec import transport as t
from tests.impl.deployment.threads import LONG, background, until
from tests.impl.service.serving import (
    SmallTask,
    announced,
    answer_on,
    connected,
    metric,
    request,
    serving,
    token_of,
)

MIB = 2**20


@pytest.fixture(scope="module")
def hasty(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("hasty"), grace_s=0.5, slowest=10**9) as url:
        yield url


def is_answered(connection, seconds=0):
    return bool(select.select([connection], [], [], seconds)[0])


def send_large(task, url, party):
    """The contract's code for a megabyte that it has no use for."""
    transaction = Transaction(task.credentials[party], serialize(End(task=task.id)), bytes(MIB))
    with task.ledger(url) as ledger:
        return ledger.submit([transaction])[0].code


def test_an_oversized_body_is_refused_unread(url):
    task = SmallTask()
    token = token_of(url, task.keys[0])
    for size in (t.MAX_BODY_BYTES + 1, 10**18):
        with announced(url, task.submit_path, token, size) as connection:
            assert answer_on(connection).code == "BODY_TOO_LARGE"
    # A sender that does not look before it has sent everything still gets the reason.
    too_long = bytes(t.MAX_BODY_BYTES + 1)
    assert request(url, "POST", task.submit_path, token, too_long).code == "BODY_TOO_LARGE"


def test_an_endless_head_is_refused(url):
    with connected(url) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nX: " + b"x" * 20_000)
        assert answer_on(connection).status == 400


@pytest.mark.parametrize("drips", [False, True])
@pytest.mark.parametrize("part", ["head", "body"])
def test_a_request_that_stalls_or_drips_is_too_slow(hasty, part, drips):
    task = SmallTask()
    if part == "body":
        connection = announced(hasty, task.submit_path, token_of(hasty, task.keys[0]), MIB)
    else:
        connection = connected(hasty)
        connection.sendall(b"GET /")
    with connection:
        while drips and not is_answered(connection, 0.2):
            connection.sendall(b"x")
        assert answer_on(connection).code == "TOO_SLOW"
    until(lambda: metric(hasty, "body_bytes") == 0)


def test_a_silent_connection_is_closed(hasty):
    with connected(hasty) as connection:
        assert connection.recv(1) == b""


def test_a_reader_that_does_not_listen_is_dropped(hasty):
    task = SmallTask("deaf", clients=2000, max_participants=3).create(hasty)
    asking = f"GET /v1/state/{task.key('message/1')} HTTP/1.1\r\nHost: x\r\n\r\n".encode()
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        connection.connect((hasty.host, hasty.port))
        connection.sendall(asking * 200)
        assert is_answered(connection, LONG)
        until(lambda: metric(hasty, "connections") == 1)


def test_a_slow_sender_holds_only_its_own_share_of_memory(tmp_path):
    task = SmallTask()
    with serving(tmp_path, body_bytes=8 * MIB, grace_s=LONG) as url, ExitStack() as stack:
        slow = [token_of(url, key) for key in task.create(url).keys[:2]]
        for _ in range(5):
            stack.enter_context(announced(url, task.submit_path, slow[0], 6 * MIB))
        until(lambda: metric(url, "body_bytes") == 6 * MIB)
        assert send_large(task, url, party=-1) is Code.BAD_PAYLOAD

        # With no room left, a large body waits its turn, and a small one does not.
        with announced(url, task.submit_path, slow[1], 2 * MIB):
            until(lambda: metric(url, "body_bytes") == 8 * MIB)
            queued = background(send_large, task, url, party=-1)
            assert not task.send(url, End(task=task.id)).duplicate
            assert not queued.done()
        assert queued.result(LONG) is Code.BAD_PAYLOAD


def test_a_body_that_finds_no_room_in_time_is_told_to_try_again(tmp_path):
    task = SmallTask()
    with serving(tmp_path, body_bytes=MIB, grace_s=0.3) as url:
        token = token_of(url, task.keys[0])
        with announced(url, task.submit_path, token, 2 * MIB) as connection:
            answer = answer_on(connection)
    assert (answer.code, answer.getheader("Retry-After")) == ("UNAVAILABLE", "1")


def test_a_flood_is_refused_and_costs_no_other_caller_its_turn(tmp_path):
    task, stranger = SmallTask(), SmallTask().keys[0]
    target = f"/v1/state/{task.key('task')}"
    with serving(tmp_path, Policy({task.credentials[-1]}, ()), rate=1) as url:
        task.create(url)
        for flooder in (task.keys[0], stranger):
            token = token_of(url, flooder)
            until(lambda: request(url, "GET", target, token).code == "TOO_FREQUENT")  # noqa: B023
            assert request(url, "GET", target, token_of(url, task.keys[1])).status == 200
        # Our own client pauses as it is asked to.
        with task.ledger(url) as ledger:
            assert all(ledger.read(task.key("task")) for _ in range(2))


def test_one_caller_cannot_hold_many_requests_open(tmp_path):
    task = SmallTask()
    waiting = f"/v1/changes?{t.Watch((task.key('task'),), 0, t.MAX_WAIT_MS).query()}"
    with serving(tmp_path, requests=2) as url:
        token = token_of(url, task.keys[0])
        held = [background(request, url, "GET", waiting, token) for _ in range(2)]
        until(lambda: metric(url, "waiting") == 2)
        assert request(url, "GET", waiting, token).code == "TOO_FREQUENT"
    # Stopping answers them.
    assert [future.result(LONG).status for future in held] == [204, 204]


@pytest.mark.parametrize(
    ("limit", "code"), [("connections", "UNAVAILABLE"), ("connections_of_address", "TOO_FREQUENT")]
)
def test_connections_beyond_the_limit_are_told_so(tmp_path, monkeypatch, limit, code):
    monkeypatch.setattr(connections, "is_loopback", lambda address: False)

    def is_healthy():
        with suppress(ConnectionError):
            return request(url, "GET", "/health").status == 200

    with serving(tmp_path, grace_s=LONG, **{limit: 1}) as url:
        with connected(url), connected(url) as second:
            assert answer_on(second).code == code
        until(is_healthy)
