"""A client of a peer's gateway: query, endorse, order, and learn the outcome."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import grpc
from fabric_protos.common import common_pb2, ledger_pb2
from fabric_protos.gateway import gateway_pb2, gateway_pb2_grpc
from fabric_protos.peer import (
    events_pb2_grpc,
    peer_pb2_grpc,
    proposal_pb2,
    transaction_pb2,
)
from google.protobuf.message import DecodeError

from dppfl.ledgers.fabric import messages, transport
from dppfl.ledgers.fabric.connection import Connection
from dppfl.ledgers.fabric.errors import ChaincodeError, FabricError, Unavailable
from dppfl.ledgers.fabric.identity import Identity
from dppfl.ledgers.fabric.messages import Call
from dppfl.ledgers.fabric.transport import Patience

_T = TypeVar("_T")
_CONFLICTS = ("MVCC_READ_CONFLICT", "PHANTOM_READ_CONFLICT")
# Longer than the peer's own 30 s, so that its explanation arrives first.
_CALL_SECONDS = 40.0


@dataclass(frozen=True)
class Event:
    block: int
    transaction_id: str
    name: str
    payload: bytes


@dataclass(frozen=True)
class Endorsed:
    """A transaction that is signed and ready for ordering."""

    transaction_id: str
    request: gateway_pb2.SubmitRequest
    result: bytes
    writes: bool


class Gateway:
    """Safe to share between threads. It dials at the first call, and again after an outage."""

    # An orderer that dies loses what it accepted, silently. After this long, send it again.
    resend_seconds = 5.0

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._channel = transport.open_channel(connection)
        self._gateway = gateway_pb2_grpc.GatewayStub(self._channel)
        self._endorser = peer_pb2_grpc.EndorserStub(self._channel)
        self._deliver = events_pb2_grpc.DeliverStub(self._channel)
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._outcomes: Counter[str] = Counter()

    @property
    def outcomes(self) -> Counter[str]:
        """How many ordered transactions ended in each of Fabric's validation codes."""
        with self._lock:
            return self._outcomes.copy()

    def close(self) -> None:
        self._closed.set()
        self._channel.close()

    def patience(self, cancelled: threading.Event | None = None) -> Patience:
        return Patience(self.connection.patience, self.connection.peer, cancelled or self._closed)

    def query(self, identity: Identity, call: Call, *, on_channel: bool = True) -> bytes:
        """Run a call on our own peer, and order nothing.

        The gateway's Evaluate may pick another peer, which can lag behind our last commit.
        """
        patience = self.patience()
        while True:
            try:
                return self._query(identity, call, patience, on_channel)
            except Unavailable as error:
                patience.wait(error)

    def invoke(
        self,
        identity: Identity,
        call: Call,
        *,
        organisations: Sequence[str] = (),
        cancelled: threading.Event | None = None,
    ) -> bytes:
        """Commit a call exactly once and return its result. One that writes nothing ends early."""
        patience = self.patience(cancelled)
        while True:
            try:
                endorsed = self.endorse(identity, call, patience, organisations)
            except Unavailable as error:
                patience.wait(error)
                continue
            if not endorsed.writes:
                return endorsed.result
            code = self.commit(identity, endorsed, patience)
            if code == "VALID":
                return endorsed.result
            if code not in _CONFLICTS:
                raise FabricError(f"transaction {endorsed.transaction_id} is invalid: {code}")
            patience.wait(code)

    def endorse(
        self, identity: Identity, call: Call, patience: Patience, organisations: Sequence[str] = ()
    ) -> Endorsed:
        channel = self.connection.channel
        proposal = messages.propose(identity, channel, call)
        request = gateway_pb2.EndorseRequest(
            transaction_id=proposal.transaction_id,
            channel_id=channel,
            proposed_transaction=proposal_pb2.SignedProposal.FromString(proposal.signed),
            endorsing_organizations=organisations,
        )
        try:
            envelope = self._call(self._gateway.Endorse, request, patience).prepared_transaction
        except Unavailable:
            # A refusal may come from a peer that lags, and the gateway garbles it into text.
            # Our own peer's answer is the one that counts: this raises it, if there is one.
            self._query(identity, call, patience)
            raise
        payload = envelope.payload
        try:
            action = messages.open_action(payload)
        except (DecodeError, ValueError):
            action = None
        if action is None or action.arguments != tuple(call.arguments):
            raise FabricError("the gateway prepared a transaction other than the one proposed")
        envelope.signature = identity.sign(payload)
        submit = gateway_pb2.SubmitRequest(
            transaction_id=proposal.transaction_id,
            channel_id=channel,
            prepared_transaction=envelope,
        )
        # The lifecycle chaincode writes private data, which the public write set does not show.
        writes = bool(action.writes) or call.chaincode == "_lifecycle"
        return Endorsed(proposal.transaction_id, submit, action.result, writes)

    def commit(self, identity: Identity, endorsed: Endorsed, patience: Patience) -> str:
        """Order a transaction and return its validation code.

        After an error or a silence it may or may not be on its way. So ask, and only then send
        the same envelope again: Fabric applies a transaction id at most once.
        """
        while True:
            failure = None
            try:
                self._call(self._gateway.Submit, endorsed.request, patience)
            except Unavailable as error:
                failure = error
            seconds = min(0.5 if failure else self.resend_seconds, patience.remaining())
            try:
                code = self.status(identity, endorsed.transaction_id, seconds)
                if code == "DUPLICATE_TXID":
                    # That was a copy's fate. Asked afresh, the peer reports the original's.
                    code = self.status(identity, endorsed.transaction_id, seconds)
            except Unavailable as error:
                name = endorsed.transaction_id
                patience.wait(f"the outcome of transaction {name} is unknown: {failure or error}")
                continue
            with self._lock:
                self._outcomes[code] += 1
            return code

    def status(self, identity: Identity, transaction_id: str, seconds: float) -> str:
        """Wait for a transaction's validation code."""
        request = gateway_pb2.CommitStatusRequest(
            transaction_id=transaction_id,
            channel_id=self.connection.channel,
            identity=identity.member.serialized,
        ).SerializeToString()
        signed = gateway_pb2.SignedCommitStatusRequest(
            request=request, signature=identity.sign(request)
        )
        answer = self._call(self._gateway.CommitStatus, signed, seconds)
        return str(transaction_pb2.TxValidationCode.Name(answer.result))

    def height(self, identity: Identity) -> int:
        call = Call("qscc", [b"GetChainInfo", self.connection.channel.encode()])
        return int(ledger_pb2.BlockchainInfo.FromString(self.query(identity, call)).height)

    def blocks(self, identity: Identity, start: int = 0) -> Iterator[bytes]:
        """The blocks committed so far, from `start`, each with our peer's validity flags."""
        height, patience = self.height(identity), self.patience()
        tls_hash = transport.client_certificate_hash(self.connection)
        while start < height:
            seek = messages.seek(identity, self.connection.channel, start, height - 1, tls_hash)
            request = iter([common_pb2.Envelope.FromString(seek)])
            try:
                # The deadline ends a stream that hangs; a long one goes on from where it was.
                for answer in self._stream(self._deliver.Deliver, request, _CALL_SECONDS):
                    if not answer.HasField("block"):
                        status = common_pb2.Status.Name(answer.status)
                        raise transport.classify(f"block {start} was withheld: status={status}")
                    yield answer.block.SerializeToString()
                    start, patience = start + 1, self.patience()
                    if start == height:
                        return
                raise Unavailable(f"the peer stopped before block {start}")
            except Unavailable as error:
                patience.wait(error)

    def events(self, identity: Identity, start: int) -> Iterator[Event]:
        """Our chaincode's events from block `start` on, each once, until the gateway is closed."""
        after, patience = "", None
        while not self._closed.is_set():
            request = gateway_pb2.ChaincodeEventsRequest(
                channel_id=self.connection.channel,
                chaincode_id=self.connection.chaincode,
                identity=identity.member.serialized,
                start_position={"specified": {"number": start}},
                after_transaction_id=after,
            ).SerializeToString()
            signed = gateway_pb2.SignedChaincodeEventsRequest(
                request=request, signature=identity.sign(request)
            )
            try:
                for answer in self._stream(self._gateway.ChaincodeEvents, signed, None):
                    for event in answer.events:
                        start, after, patience = answer.block_number, event.tx_id, None
                        yield Event(start, after, event.event_name, event.payload)
                raise Unavailable("the peer ended the stream of events")
            except Unavailable as error:
                if self._closed.is_set():
                    return
                patience = patience or self.patience()
                patience.wait(error)

    def _query(
        self, identity: Identity, call: Call, patience: Patience, on_channel: bool = True
    ) -> bytes:
        proposal = messages.propose(identity, self.connection.channel if on_channel else "", call)
        signed = proposal_pb2.SignedProposal.FromString(proposal.signed)
        answer = self._call(self._endorser.ProcessProposal, signed, patience)
        response = answer.response
        if response.status < 400:
            return bytes(response.payload)
        # A 500 with no simulation behind it is the peer's own: it could not run the chaincode.
        if response.status == 500 and not answer.payload and on_channel:
            raise transport.classify(response.message)
        raise ChaincodeError(response.status, response.message, response.payload)

    def _call(self, method: Callable[..., _T], request: object, limit: Patience | float) -> _T:
        if self._closed.is_set():
            raise FabricError("the connection is closed")
        seconds = min(limit.remaining(), _CALL_SECONDS) if isinstance(limit, Patience) else limit
        try:
            return method(request, timeout=seconds)
        except grpc.RpcError as error:
            raise transport.translate(error) from None

    def _stream(
        self, method: grpc.StreamStreamMultiCallable, request: object, seconds: float | None
    ) -> Iterator[gateway_pb2.ChaincodeEventsResponse]:
        stream = method(request, timeout=seconds)
        try:
            yield from stream
        except grpc.RpcError as error:
            raise transport.translate(error) from None
        finally:
            stream.cancel()
