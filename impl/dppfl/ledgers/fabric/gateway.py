"""A client of a peer's gateway: query, endorse, order, and learn the outcome."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import grpc
from fabric_protos.common import common_pb2, ledger_pb2
from fabric_protos.gateway import gateway_pb2, gateway_pb2_grpc
from fabric_protos.peer import (
    events_pb2,
    events_pb2_grpc,
    peer_pb2_grpc,
    proposal_pb2,
    transaction_pb2,
)
from google.protobuf.message import DecodeError

from dppfl.ledgers.fabric import messages, tls, transport
from dppfl.ledgers.fabric.connection import Connection
from dppfl.ledgers.fabric.errors import ChaincodeError, FabricError, MissingHistory, Unavailable
from dppfl.ledgers.fabric.identity import Identity
from dppfl.ledgers.fabric.messages import Call
from dppfl.ledgers.fabric.transport import Patience

_T = TypeVar("_T")
_chain_info = ledger_pb2.BlockchainInfo.FromString
_CONFLICTS = ("MVCC_READ_CONFLICT", "PHANTOM_READ_CONFLICT")
_SECONDS_BETWEEN_TLS_CHECKS = 5.0


@dataclass(frozen=True)
class Endorsed:
    """A transaction that is signed and ready for ordering."""

    transaction_id: str
    request: gateway_pb2.SubmitRequest
    result: bytes
    writes: bool


class Gateway:
    """Safe to share between threads. It dials at the first call, and again after an outage."""

    look_seconds = 5.0
    """How often a transaction that is waiting to commit looks whether the chain still grows."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._channel = transport.open_channel(connection)
        self._gateway = gateway_pb2_grpc.GatewayStub(self._channel)
        self._endorser = peer_pb2_grpc.EndorserStub(self._channel)
        self._deliver = events_pb2_grpc.DeliverStub(self._channel)
        self._info = Call("qscc", [b"GetChainInfo", connection.channel.encode()])
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._outcomes: Counter[str] = Counter()
        self._tls_lock = threading.Lock()
        self._tls_fault: str | None = None
        self._next_tls_check = 0.0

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
        always_order: bool = False,
    ) -> bytes:
        """Commit a call exactly once and return its result. One that writes nothing ends early."""
        patience = self.patience(cancelled)
        while True:
            try:
                endorsed = self.endorse(identity, call, patience, organisations)
            except Unavailable as error:
                patience.wait(error)
                continue
            if not (endorsed.writes or always_order):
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
        return Endorsed(proposal.transaction_id, submit, action.result, bool(action.writes))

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
            name = endorsed.transaction_id
            try:
                if failure:
                    code = self.status(identity, name, 0.5)
                else:
                    code = self._await_status(identity, name, patience)
                if code == "DUPLICATE_TXID":
                    # That was a copy's fate. Asked afresh, the peer reports the original's.
                    code = self.status(identity, name, patience.remaining())
            except Unavailable as error:
                patience.wait(f"the outcome of transaction {name} is unknown: {failure or error}")
                continue
            with self._lock:
                self._outcomes[code] += 1
            return code

    def _await_status(self, identity: Identity, transaction_id: str, patience: Patience) -> str:
        """Raises `Unavailable` once a transaction that an orderer accepted seems to be lost.

        An orderer that dies loses what it accepted, silently. But while the chain grows, the
        transaction is more likely in a queue, and a copy would stay in a block for ever. Others'
        blocks may be what grows, so it gets one more chance halfway through the patience.
        """
        heights: list[int] = []
        resend_at = time.monotonic() + self.connection.patience / 2
        while True:
            try:
                seconds = min(self.look_seconds, patience.remaining())
                return self.status(identity, transaction_id, seconds)
            except Unavailable as error:
                patience.wait(error)
                try:
                    heights.append(_chain_info(self._query(identity, self._info, patience)).height)
                except FabricError:
                    raise error from None
                if heights.count(heights[-1]) > 1 or time.monotonic() > resend_at:
                    raise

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

    def head(self, identity: Identity) -> tuple[int, bytes]:
        """How many blocks our peer has committed, and the hash of the last."""
        info = _chain_info(self.query(identity, self._info))
        return info.height, info.currentBlockHash

    def blocks(self, identity: Identity, start: int = 0) -> Iterator[bytes]:
        """The blocks committed so far, from `start`, each with our peer's validity flags."""
        info, patience = _chain_info(self.query(identity, self._info)), self.patience()
        first = info.bootstrappingSnapshotInfo.lastBlockInSnapshot + 1
        if info.HasField("bootstrappingSnapshotInfo") and start < first:
            raise MissingHistory(
                f"{self.connection.peer} joined the channel from a snapshot, and has no block "
                f"before {first}: export the blocks from a peer that has them all"
            )
        tls_hash = transport.client_certificate_hash(self.connection)
        while start < info.height:
            last = info.height - 1
            seek = messages.seek(identity, self.connection.channel, start, last, tls_hash)
            try:
                # The deadline ends a stream that hangs; a long one goes on from where it was.
                for answer in self._stream(common_pb2.Envelope.FromString(seek), patience):
                    if not answer.HasField("block"):
                        status = common_pb2.Status.Name(answer.status)
                        raise transport.classify(f"block {start} was withheld: status={status}")
                    yield answer.block.SerializeToString()
                    start, patience = start + 1, self.patience()
                    if start > last:
                        return
                raise Unavailable(f"the peer stopped before block {start}")
            except Unavailable as error:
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
        # No shorter limit: the peer's own timeouts are its operator's settings.
        seconds = limit.remaining() if isinstance(limit, Patience) else limit
        try:
            return method(request, timeout=seconds)
        except grpc.RpcError as error:
            raise self._translate(error) from None

    def _stream(
        self, seek: common_pb2.Envelope, patience: Patience
    ) -> Iterator[events_pb2.DeliverResponse]:
        stream = self._deliver.Deliver(iter([seek]), timeout=patience.remaining())
        try:
            yield from stream
        except grpc.RpcError as error:
            raise self._translate(error) from None
        finally:
            stream.cancel()

    def _translate(self, error: grpc.RpcError) -> FabricError:
        found = transport.translate(error)
        if isinstance(found, Unavailable) and tls.may_be_the_cause(str(found)):
            with self._tls_lock:
                if time.monotonic() >= self._next_tls_check:
                    self._tls_fault = tls.lasting_fault(self.connection)
                    self._next_tls_check = time.monotonic() + _SECONDS_BETWEEN_TLS_CHECKS
                if self._tls_fault:
                    return FabricError(self._tls_fault)
        return found
