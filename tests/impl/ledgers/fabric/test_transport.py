"""Connections that die in silence, and handshakes that can never succeed."""

import socket
import ssl
import threading
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dppfl.ledgers.fabric import transport
from dppfl.ledgers.fabric.connection import Connection
from dppfl.ledgers.fabric.errors import FabricError, Unavailable
from dppfl.ledgers.fabric.gateway import Gateway
from dppfl.ledgers.fabric.identity import key_pem
from tests.impl.ledgers.fabric.authority import Authority, pem
from tests.impl.ledgers.fabric.standin import LONG_WAIT, ChaincodeLink, chaincode_server, stand_in
from tests.impl.ledgers.fabric.test_gateway import ADD, ALICE, tally


@contextmanager
def listening(serve):
    """A port on loopback. `serve` gets each connection, in a thread of its own."""

    def handle(connection):
        with connection, suppress(OSError):
            serve(connection)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=handle, args=server.accept()[:1], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=accept, daemon=True).start()
        yield server.getsockname()[1]


class Firewall:
    """Relays to a port. Once told to forget, it drops what the open connections send."""

    def __init__(self, port):
        self._port, self._known = port, set()
        self.forget = self._known.clear
        self.far_end_left = threading.Event()

    def __call__(self, near):
        def relay(source, sink):
            with suppress(OSError):
                while data := source.recv(2**16):
                    if near in self._known:
                        sink.sendall(data)

        self._known.add(near)
        with socket.create_connection(("127.0.0.1", self._port)) as far:
            threading.Thread(target=relay, args=(near, far), daemon=True).start()
            relay(far, near)
            self.far_end_left.set()


@pytest.fixture
def quick_pings(monkeypatch):
    assert transport.PING_SECONDS > 60, "a peer's default peer.keepalive.minInterval"
    monkeypatch.setattr(transport, "PING_SECONDS", 0.5)
    monkeypatch.setattr(transport, "PING_ANSWER_SECONDS", 1)


def test_a_client_notices_a_connection_that_died_in_silence_and_dials_again(tmp_path, request):
    with ExitStack() as stack:
        peer = stack.enter_context(stand_in(tally, tmp_path))
        request.getfixturevalue("quick_pings")
        port = stack.enter_context(listening(firewall := Firewall(peer.port)))
        connection = peer.connection.model_copy(
            update={"peer": f"127.0.0.1:{port}", "patience": 30}
        )
        gateway = stack.enter_context(closing(Gateway(connection)))
        assert gateway.invoke(ALICE, ADD) == b"|"
        firewall.forget()
        assert gateway.invoke(ALICE, ADD) == b"||"


def test_the_chaincode_lets_go_of_a_peer_that_vanished_in_silence(quick_pings):
    authority = Authority()
    with (
        chaincode_server(tally, authority) as server,
        listening(firewall := Firewall(server.port)) as port,
        closing(ChaincodeLink(port, authority)),
    ):
        firewall.forget()
        assert firewall.far_end_left.wait(LONG_WAIT)


def tls_server(folder, demands_certificate=False):
    """Like a peer, and unlike gRPC's own server, it says why it turns a client away."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "tls.crt", folder / "tls.key")
    context.set_alpn_protocols(["h2"])
    if demands_certificate:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(folder / "ca.pem")

    def serve(connection):
        with suppress(ssl.SSLError):
            context.wrap_socket(connection.dup(), server_side=True).close()
        hang_up(connection)

    return serve


def hang_up(connection):
    """Reads to the end, since closing on unread bytes would reset the connection."""
    connection.shutdown(socket.SHUT_WR)
    while connection.recv(2**16):
        pass


def failure(folder, serve, patience=30, **more):
    with listening(serve) as port:
        connection = Connection(
            peer=f"127.0.0.1:{port}",
            tls_ca=folder / "ca.pem",
            channel="c",
            patience=patience,
            **more,
        )
        with closing(Gateway(connection)) as gateway, pytest.raises(FabricError) as failed:
            gateway.query(ALICE, ADD)
    return failed.type, str(failed.value)


def test_a_missing_client_certificate_is_named_and_not_retried(tmp_path):
    kind, words = failure(Authority().write(tmp_path), tls_server(tmp_path, True))
    assert kind is FabricError
    assert "demands a TLS client certificate: add tls_certificate and tls_key" in words


def test_a_client_certificate_from_another_authority_is_named_and_not_retried(tmp_path):
    other = Authority("other").write(tmp_path / "other")
    ours = {"tls_key": other / "tls.key", "tls_certificate": other / "tls.crt"}
    kind, words = failure(Authority().write(tmp_path), tls_server(tmp_path, True), **ours)
    assert kind is FabricError
    assert words.endswith(f"refuses the TLS client certificate in {other}/tls.crt: unknown ca")


def test_a_peers_ed25519_certificate_is_named_and_not_retried(tmp_path):
    authority = Authority()
    key, certificate = authority.issue("peer", key=Ed25519PrivateKey.generate())
    (authority.write(tmp_path) / "tls.key").write_bytes(key_pem(key))
    (tmp_path / "tls.crt").write_bytes(pem(certificate))
    kind, words = failure(tmp_path, tls_server(tmp_path))
    assert (kind, "has an Ed25519 TLS certificate" in words) == (FabricError, True)


def test_a_port_without_tls_is_named_and_not_retried(tmp_path):
    def serve(connection):
        connection.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        hang_up(connection)

    kind, words = failure(Authority().write(tmp_path), serve)
    assert (kind, "does not speak TLS" in words) == (FabricError, True)


def test_a_peer_that_hangs_up_without_a_reason_may_only_be_restarting(tmp_path):
    Authority().write(tmp_path)
    for serve in (hang_up, tls_server(tmp_path)):
        assert failure(tmp_path, serve, patience=0.1)[0] is Unavailable
