"""The TLS channel to a peer, and which of its failures are worth another try."""

import hashlib
import random
import re
import threading
import time

import grpc
from cryptography.hazmat.primitives.serialization import Encoding
from fabric_protos.gateway import gateway_pb2
from google.protobuf import any_pb2, empty_pb2
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from dppfl.ledgers.fabric.connection import Connection
from dppfl.ledgers.fabric.errors import FabricError, Unavailable
from dppfl.ledgers.fabric.identity import certificates_pem, key_pair_pem, read_certificates

# Fabric's own limit; gRPC's default of 4 MiB is less than one block.
MESSAGE_LIMITS = [
    ("grpc.max_receive_message_length", 100 * 2**20),
    ("grpc.max_send_message_length", 100 * 2**20),
]
# By default a peer hangs up on a client that pings it more often than every 60 s.
PING_SECONDS = 65.0
PING_ANSWER_SECONDS = 20.0

# Fabric reports an outage and a hopeless request under the same codes, so only its words tell.
_HOPELESS = re.compile(
    "access denied|creator is malformed|failed evaluating policy|has been successfully defined"
    "|channel '.*' not found|status=(BAD_REQUEST|FORBIDDEN|REQUEST_ENTITY_TOO_LARGE)"
    "|larger than max|CERTIFICATE_VERIFY_FAILED|Hostname Verification|not in peer certificate"
    "|certificate signature failure|identity expired|incorrect timestamp|must call as init first"
    # gRPC 1.68's words for a certificate from another authority of the same name.
    "|OPENSSL_internal:BAD_SIGNATURE",
    re.IGNORECASE,
)
_HOPELESS_CODES = {"INVALID_ARGUMENT", "PERMISSION_DENIED", "UNAUTHENTICATED", "UNIMPLEMENTED"}


def keepalive() -> list[tuple[str, int]]:
    """Without pings, gRPC goes on using a connection whose other end has silently gone."""
    return [
        ("grpc.keepalive_time_ms", int(1000 * PING_SECONDS)),
        # gRPC's releases differ in which of these two they apply to a keepalive.
        ("grpc.keepalive_timeout_ms", int(1000 * PING_ANSWER_SECONDS)),
        ("grpc.http2.ping_timeout_ms", int(1000 * PING_ANSWER_SECONDS)),
        ("grpc.keepalive_permit_without_calls", 1),
        ("grpc.http2.max_pings_without_data", 0),
    ]


def open_channel(connection: Connection) -> grpc.Channel:
    key = certificate = None
    if connection.tls_key and connection.tls_certificate:
        key, certificate = key_pair_pem(connection.tls_key, connection.tls_certificate)
    options: list[tuple[str, int | str]] = [
        *MESSAGE_LIMITS,
        *keepalive(),
        # What every endorser said of a failure comes in the trailer, where the default is 8 KiB.
        ("grpc.max_metadata_size", 2**20),
        # By default gRPC waits up to two minutes before it dials a restarted peer again.
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        ("grpc.use_local_subchannel_pool", 1),
    ]
    if connection.peer.startswith(("127.", "localhost:", "[::1]")):
        options.append(("grpc.enable_http_proxy", 0))
    if connection.server_name:
        options.append(("grpc.ssl_target_name_override", connection.server_name))
    credentials = grpc.ssl_channel_credentials(
        certificates_pem(connection.tls_ca), key, certificate
    )
    # The scheme keeps a host named "unix" from being taken for a socket file.
    return grpc.secure_channel(f"dns:///{connection.peer}", credentials, options)


def client_certificate_hash(connection: Connection) -> bytes:
    """Under mutual TLS a request for blocks must name the certificate it travels with."""
    if connection.tls_certificate is None:
        return b""
    certificate = read_certificates(connection.tls_certificate)[0]
    return hashlib.sha256(certificate.public_bytes(Encoding.DER)).digest()


def classify(text: str) -> FabricError:
    return FabricError(text) if _HOPELESS.search(text) else Unavailable(text)


def _details(status: bytes) -> list[str]:
    # Field 3 of google.rpc.Status, read by number to spare a dependency for one message.
    fields = UnknownFieldSet(empty_pb2.Empty.FromString(status))
    packed = [any_pb2.Any.FromString(field.data) for field in fields if field.field_number == 3]
    details = [gateway_pb2.ErrorDetail.FromString(each.value) for each in packed]
    return [f"{detail.msp_id} at {detail.address}: {detail.message}" for detail in details]


def translate(error: grpc.RpcError) -> FabricError:
    """The status, followed by what each peer or orderer said in the trailer."""
    parts = [error.details() or error.code().name]
    for name, value in error.trailing_metadata() or ():
        if name == "grpc-status-details-bin":
            try:
                parts += _details(value)
            except DecodeError:
                parts.append("(its details are unreadable)")
    if parts == ["Deadline Exceeded"]:
        parts.append("if the peer is only slow, raise patience in the connection file")
    text = "; ".join(parts)
    return FabricError(text) if error.code().name in _HOPELESS_CODES else classify(text)


class Patience:
    """The time one request may take over all its tries, with growing pauses between them."""

    def __init__(self, seconds: float, peer: str, cancelled: threading.Event) -> None:
        self._seconds = seconds
        self._peer = peer
        self._cancelled = cancelled
        self._deadline = time.monotonic() + seconds
        self._pause = 0.02

    def remaining(self) -> float:
        # The last try needs long enough to bring back a reason.
        return max(self._deadline - time.monotonic(), 1.0)

    def wait(self, reason: object) -> None:
        """Pause before the next try, or give up with the reason for the last failure."""
        # Jitter keeps transactions that conflicted from meeting again.
        if self._cancelled.wait(self._pause * random.uniform(0.5, 1.5)):
            raise Unavailable(f"the request to {self._peer} was cancelled")
        if time.monotonic() > self._deadline:
            raise Unavailable(f"gave up on {self._peer} after {self._seconds:g} s: {reason}")
        # Long pauses could use up the half of a short patience that is kept for sending again.
        self._pause = min(2 * self._pause, 1.0, self._seconds / 32)
