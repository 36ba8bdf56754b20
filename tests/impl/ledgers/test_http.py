"""The HTTP client against services that answer wrongly, or not as ours does."""

import threading
from contextlib import closing, contextmanager
from socketserver import StreamRequestHandler, TCPServer

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dppfl.errors import DppflError, InputError
from dppfl.ledgers.http import session
from dppfl.ledgers.http.ledger import HttpLedger
from dppfl.ledgers.http.url import Url
from dppfl.ledgers.interface import LedgerAway
from dppfl_spec import transport as t

KEY = f"v1/{'ab' * 32}/task"


def answer(status=200, body=b"", length=None, **headers):
    fields = {"Content-Length": len(body) if length is None else length} | headers
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items())
    return f"HTTP/1.1 {status} Said\r\n{lines}\r\n".encode() + body


VALUE = answer(body=b"value", DPPFL_Height=1)


def challenge(byte):
    return answer(body=t.Description(protocols=(1,), challenge=bytes([byte]) * 32).to_json())


@contextmanager
def scripted(*answers, keys=(), prefix=""):
    """Yields a client, and the heads that it sent. Each connection gets just one answer."""
    script, heads = iter(answers), []

    class Handler(StreamRequestHandler):
        def handle(self):
            heads.append(b"".join(iter(self.rfile.readline, b"\r\n")).decode())
            self.wfile.write(next(script))

    with TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with closing(HttpLedger(Url(False, *server.server_address, prefix), keys)) as ledger:
            try:
                yield ledger, heads
            finally:
                server.shutdown()


@pytest.mark.parametrize(
    ("said", "error", "words"),
    [
        (b"", LedgerAway, "no answer"),
        (b"SSH-2.0\r\n", LedgerAway, "no answer"),
        (answer(body=b"val", length=5, DPPFL_Height=1), LedgerAway, "cut off"),
        (answer(502, b"<html>"), LedgerAway, "502"),
        (answer(body=b"<html>"), DppflError, "not a dppfl ledger"),
        (answer(404, b"<html>"), DppflError, "Check the ledger's URL"),
        (answer(301, Location="/elsewhere"), DppflError, "Check the ledger's URL"),
        (answer(409, b'{"status":409,"code":"LATER"}'), DppflError, "LATER"),
        (answer(body=bytes(101), DPPFL_Height=1), DppflError, "longer than any value"),
    ],
)
def test_no_wrong_answer_is_taken_for_a_value_or_for_its_absence(monkeypatch, said, error, words):
    monkeypatch.setattr(session, "_MAX_ANSWER_BYTES", 100)
    with scripted(said) as (ledger, _), pytest.raises(error, match=words) as raised:
        ledger.read(KEY)
    assert type(raised.value) is error


def test_it_reads_an_answer_in_chunks_and_below_a_path():
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\ndppfl-height: 1\r\n\r\n"
    with scripted(head + b"2\r\nva\r\n3\r\nlue\r\n0\r\n\r\n", VALUE, prefix="/fl") as (
        ledger,
        heads,
    ):
        # The second finds its kept connection closed.
        assert ledger.read(KEY) == ledger.read(KEY) == b"value"
    assert heads[0].startswith(f"GET /fl/v1/state/{KEY} ")


def test_it_pauses_for_as_long_as_it_is_asked_to(monkeypatch):
    pauses = []
    monkeypatch.setattr(session, "time", type("Clock", (), {"sleep": pauses.append}))
    busy = answer(429, Retry_After=3)
    with scripted(busy, VALUE, *[busy] * 5) as (ledger, _):
        assert (ledger.read(KEY), pauses) == (b"value", [3])
        with pytest.raises(LedgerAway):
            ledger.read(KEY)


def test_it_signs_a_new_challenge_but_not_for_ever():
    key, stale = Ed25519PrivateKey.generate(), answer(401)
    script = challenge(1), stale, challenge(2), VALUE, *[stale, challenge(3)] * 3
    with scripted(*script, keys=[key]) as (ledger, heads):
        assert ledger.read(KEY) == b"value"
        assert t.Token.sign(key, b"\2" * 32).header() in heads[-1]
        with pytest.raises(DppflError, match="401"):
            ledger.read(KEY)


def test_it_waits_on_what_it_read_from_the_lowest_height():
    later = answer(DPPFL_Height=7)
    with scripted(VALUE, later, answer(204)) as (ledger, heads):
        assert (ledger.read(KEY), ledger.read(KEY + "s")) == (b"value", None)
        ledger.wait(2.5)
        ledger.wait(2.5)
    (waiting,) = heads[2:]
    assert waiting.startswith(f"GET /v1/changes?key={KEY}&key={KEY}s&after=1&wait=2500 ")


@pytest.mark.parametrize(
    "body",
    [
        t.frame(t.BlockItem(body=b"block")),
        b"\x01\xff\xff\xff\xff",
        b"\x09\0\0\0\0",
        t.frame(t.ValueItem(key="k", height=2**63, value=b"v")) + t.frame(t.EndItem()),
        t.frame(t.ValueItem(key="k", height=1, value=b"v")) * 2 + t.frame(t.EndItem()),
    ],
    ids=["no end", "huge item", "unknown item", "huge height", "a key twice"],
)
def test_a_broken_snapshot_leaves_no_file(tmp_path, body):
    with scripted(answer(body=body)) as (ledger, _), pytest.raises(DppflError):
        ledger.copy_to(tmp_path / "copy.db")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (" HTTPS://Ledger.Example.org/ ", "https://ledger.example.org:443"),
        ("http://[::1]:8470/fl/", "http://[::1]:8470/fl"),
        ("https://münchen.example", "https://xn--mnchen-3ya.example:443"),
    ],
)
def test_a_url_is_read_as_it_was_meant(typed, meant):
    assert str(Url.parse(typed)) == meant


@pytest.mark.parametrize(
    "typed",
    [
        "http://",
        "http://a b",
        "http://a:x",
        "http://a:0",
        "http://a/?b",
        "http://a/é",
        "ftp://a",
        "http://u:secret@a",
    ],
)
def test_a_wrong_url_is_refused_without_being_quoted(typed):
    with pytest.raises(InputError) as raised:
        Url.parse(typed)
    assert "secret" not in str(raised.value)
