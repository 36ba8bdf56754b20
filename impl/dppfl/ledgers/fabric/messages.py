"""Builds and opens Fabric's nested protocol buffers."""

import hashlib
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fabric_protos.common import common_pb2
from fabric_protos.ledger.rwset import rwset_pb2
from fabric_protos.ledger.rwset.kvrwset import kv_rwset_pb2
from fabric_protos.orderer import ab_pb2
from fabric_protos.peer import chaincode_pb2, proposal_pb2, proposal_response_pb2, transaction_pb2

from dppfl.ledgers.fabric.identity import Identity

# A state key with the chaincode it belongs to, and the block and position that last wrote it.
Key = tuple[str, str]
Version = tuple[int, int]


@dataclass(frozen=True)
class Call:
    """A chaincode call. Transient data reaches the endorsers, but not the block."""

    chaincode: str
    arguments: Sequence[bytes]
    transient: Mapping[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True)
class Proposal:
    transaction_id: str
    signed: bytes


@dataclass(frozen=True)
class Action:
    """A call as its endorsers ran it."""

    chaincode: str
    arguments: tuple[bytes, ...]
    status: int
    result: bytes
    reads: Mapping[Key, Version | None]
    # A deletion is a write of None.
    writes: Mapping[Key, bytes | None]
    endorsed: bytes
    endorsements: tuple[tuple[bytes, bytes], ...]
    # Whether what the endorsers signed names this very header and these arguments.
    bound_to_call: bool


def transaction_id(nonce: bytes, creator: bytes) -> str:
    return hashlib.sha256(nonce + creator).hexdigest()


def header_bytes(number: int, previous_hash: bytes, data_hash: bytes) -> bytes:
    """A block's header as it is hashed and signed: in DER, an integer and two short strings."""

    def field(tag: int, content: bytes) -> bytes:
        return bytes([tag, len(content)]) + content

    integer = number.to_bytes(number.bit_length() // 8 + 1, "big")
    return field(0x30, field(2, integer) + field(4, previous_hash) + field(4, data_hash))


def _header(
    identity: Identity, channel: str, kind: int, **channel_fields: bytes
) -> tuple[str, common_pb2.Header]:
    nonce, creator = secrets.token_bytes(24), identity.member.serialized
    name = transaction_id(nonce, creator)
    header = common_pb2.ChannelHeader(type=kind, channel_id=channel, tx_id=name, **channel_fields)
    header.timestamp.GetCurrentTime()
    signer = common_pb2.SignatureHeader(creator=creator, nonce=nonce)
    return name, common_pb2.Header(
        channel_header=header.SerializeToString(), signature_header=signer.SerializeToString()
    )


def propose(identity: Identity, channel: str, call: Call) -> Proposal:
    chaincode = chaincode_pb2.ChaincodeID(name=call.chaincode)
    extension = proposal_pb2.ChaincodeHeaderExtension(chaincode_id=chaincode).SerializeToString()
    name, header = _header(identity, channel, common_pb2.ENDORSER_TRANSACTION, extension=extension)
    invocation = chaincode_pb2.ChaincodeInvocationSpec(
        chaincode_spec={"chaincode_id": chaincode, "input": {"args": call.arguments}}
    )
    payload = proposal_pb2.ChaincodeProposalPayload(
        input=invocation.SerializeToString(), TransientMap=call.transient
    )
    proposal = proposal_pb2.Proposal(
        header=header.SerializeToString(), payload=payload.SerializeToString()
    ).SerializeToString()
    signed = proposal_pb2.SignedProposal(proposal_bytes=proposal, signature=identity.sign(proposal))
    return Proposal(name, signed.SerializeToString())


def seek(identity: Identity, channel: str, first: int, last: int, tls_hash: bytes) -> bytes:
    """A signed request for a range of committed blocks."""
    _, header = _header(identity, channel, common_pb2.DELIVER_SEEK_INFO, tls_cert_hash=tls_hash)
    wanted = ab_pb2.SeekInfo(
        start={"specified": {"number": first}},
        stop={"specified": {"number": last}},
        behavior=ab_pb2.SeekInfo.FAIL_IF_NOT_READY,
    )
    payload = common_pb2.Payload(header=header, data=wanted.SerializeToString()).SerializeToString()
    envelope = common_pb2.Envelope(payload=payload, signature=identity.sign(payload))
    return bytes(envelope.SerializeToString())


def open_action(envelope_payload: bytes) -> Action:
    """Unpack an endorsed transaction. Raises DecodeError or ValueError if it is malformed."""
    payload = common_pb2.Payload.FromString(envelope_payload)
    (only,) = transaction_pb2.Transaction.FromString(payload.data).actions
    both = transaction_pb2.ChaincodeActionPayload.FromString(only.payload)
    proposed = proposal_pb2.ChaincodeProposalPayload.FromString(both.chaincode_proposal_payload)
    invocation = chaincode_pb2.ChaincodeInvocationSpec.FromString(proposed.input)
    endorsed = both.action.proposal_response_payload
    response = proposal_response_pb2.ProposalResponsePayload.FromString(endorsed)
    action = proposal_pb2.ChaincodeAction.FromString(response.extension)
    reads: dict[Key, Version | None] = {}
    writes: dict[Key, bytes | None] = {}
    for space in rwset_pb2.TxReadWriteSet.FromString(action.results).ns_rwset:
        touched = kv_rwset_pb2.KVRWSet.FromString(space.rwset)
        for read in touched.reads:
            version = (read.version.block_num, read.version.tx_num)
            reads[space.namespace, read.key] = version if read.HasField("version") else None
        for write in touched.writes:
            writes[space.namespace, write.key] = None if write.is_delete else write.value or None
    call = payload.header.channel_header + only.header + both.chaincode_proposal_payload
    return Action(
        chaincode=action.chaincode_id.name,
        arguments=tuple(invocation.chaincode_spec.input.args),
        status=action.response.status,
        result=action.response.payload,
        reads=reads,
        writes=writes,
        endorsed=endorsed,
        endorsements=tuple((each.endorser, each.signature) for each in both.action.endorsements),
        bound_to_call=only.header == payload.header.signature_header
        and response.proposal_hash == hashlib.sha256(call).digest(),
    )
