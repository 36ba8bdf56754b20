"""Why a TLS handshake with a peer fails. gRPC says only that the socket closed."""

import re
import socket
import ssl

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from dppfl.ledgers.fabric.connection import Connection
from dppfl.ledgers.fabric.identity import certificates_pem

_SECONDS = 3.0
# The alerts by which a server turns a client's certificate, or the lack of one, away.
_CERTIFICATE_ALERT = re.compile(r"ALERT_(\w*CERTIFICATE\w*|UNKNOWN_CA)")


def may_be_the_cause(failure: str) -> bool:
    """Whether gRPC reached the peer's port, and lost it again before any call."""
    return "failed to connect" in failure and "Connection refused" not in failure


def lasting_fault(connection: Connection) -> str | None:
    """Shake hands once more, to hear the peer's reason. None if it may only be an outage."""
    peer, ours = connection.peer, connection.tls_certificate
    try:
        theirs = _shake_hands(connection)
    except ssl.SSLError as error:
        if error.reason == "WRONG_VERSION_NUMBER":
            return f"{peer} does not speak TLS: check the port, and that the peer has TLS on"
        if not (alert := _CERTIFICATE_ALERT.search(error.reason or "")):
            return None
        if ours is None:
            return (
                f"{peer} demands a TLS client certificate: "
                "add tls_certificate and tls_key to the connection file"
            )
        reason = alert[1].lower().replace("_", " ")
        return f"{peer} refuses the TLS client certificate in {ours}: {reason}"
    except OSError:
        return None
    if isinstance(theirs.public_key(), Ed25519PublicKey):
        return f"{peer} has an Ed25519 TLS certificate, which gRPC cannot check: it needs ECDSA"
    return None


def _shake_hands(connection: Connection) -> x509.Certificate:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Nothing is sent, and gRPC itself reports a wrong name.
    context.check_hostname = False
    context.load_verify_locations(cadata=certificates_pem(connection.tls_ca).decode())
    context.set_alpn_protocols(["h2"])
    if connection.tls_certificate:
        context.load_cert_chain(connection.tls_certificate, connection.tls_key)
    host, _, port = connection.peer.rpartition(":")
    host = host.strip("[]")
    with (
        socket.create_connection((host, int(port)), _SECONDS) as plain,
        context.wrap_socket(plain, server_hostname=connection.server_name or host) as secured,
    ):
        certificate = x509.load_der_x509_certificate(secured.getpeercert(binary_form=True) or b"")
        # In TLS 1.3 the verdict on our certificate comes after the handshake.
        secured.recv(1)
    return certificate
