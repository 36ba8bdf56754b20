"""Walks the blocks: their hashes, the orderer's signatures, and each validity flag.

Nobody signs the flags, since each peer works them out for itself. So for our chaincode they are
worked out again, from the creator's signature, the endorsement policy and the versions read.
"""

import hashlib
from dataclasses import dataclass
from typing import Self

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from fabric_protos.common import common_pb2
from fabric_protos.peer import transaction_pb2
from fabric_protos.peer.lifecycle import chaincode_definition_pb2, db_pb2
from google.protobuf.message import DecodeError

from dppfl.ledgers.fabric.identity import Member, parse_member
from dppfl.ledgers.fabric.messages import (
    Action,
    Key,
    Version,
    header_bytes,
    open_action,
    transaction_id,
)
from dppfl.ledgers.fabric.verification.channel import Channel

_LIFECYCLE = "_lifecycle"
_VALID = transaction_pb2.VALID
_UNREADABLE = (DecodeError, ValueError, LookupError, x509.InvalidVersion, UnsupportedAlgorithm)


class BadBlock(Exception):
    """Says what is wrong with the block that was being added."""


@dataclass(frozen=True)
class Valid:
    """A valid transaction of our chaincode."""

    position: int
    creator: Member
    action: Action


@dataclass(frozen=True)
class _Opened:
    signed: bytes
    signature: bytes
    header: common_pb2.ChannelHeader
    sender: common_pb2.SignatureHeader
    data: bytes

    @classmethod
    def of(cls, envelope: common_pb2.Envelope) -> Self:
        signed = envelope.payload
        payload = common_pb2.Payload.FromString(signed)
        header = common_pb2.ChannelHeader.FromString(payload.header.channel_header)
        sender = common_pb2.SignatureHeader.FromString(payload.header.signature_header)
        return cls(signed, envelope.signature, header, sender, payload.data)


def action_at(block: bytes, position: int) -> Action:
    envelope = common_pb2.Block.FromString(block).data.data[position]
    return open_action(common_pb2.Envelope.FromString(envelope).payload)


class Chain:
    def __init__(self, chaincode: str) -> None:
        self.height = 0
        self.head = b""
        self.transactions = 0
        self.invalid_transactions = 0
        self.policy: bytes | None = None
        self._chaincode = chaincode
        self._channel = Channel(b"")
        self._channel_name = ""
        self._used_ids: set[str] = set()
        self._versions: dict[Key, Version] = {}

    def add(self, serialized: bytes) -> list[Valid]:
        """Check the next block, and return our chaincode's valid transactions in it."""
        try:
            block = common_pb2.Block.FromString(serialized)
            header = self._check_header(block)
            valid = self._check_transactions(block)
        except _UNREADABLE as error:
            raise BadBlock(f"it cannot be read: {error}") from None
        self.height, self.head = self.height + 1, hashlib.sha256(header).digest()
        return valid

    def _check_header(self, block: common_pb2.Block) -> bytes:
        if block.header.number != self.height:
            raise BadBlock(f"it is missing, and block {block.header.number} stands in its place")
        if block.header.previous_hash != self.head:
            raise BadBlock("it does not name the block before it")
        if block.header.data_hash != hashlib.sha256(b"".join(block.data.data)).digest():
            raise BadBlock("its transactions do not match its hash")
        header = header_bytes(self.height, self.head, block.header.data_hash)
        if self.height > 0:
            signed = common_pb2.Metadata.FromString(block.metadata.metadata[common_pb2.SIGNATURES])
            if any(each.identifier_header for each in signed.signatures):
                raise BadBlock("it comes from a BFT ordering service, and only Raft is supported")
            signers = self._channel.signers(
                (
                    common_pb2.SignatureHeader.FromString(each.signature_header).creator,
                    signed.value + each.signature_header + header,
                    each.signature,
                )
                for each in signed.signatures
            )
            if not self._channel.satisfies("/Channel/Orderer/BlockValidation", signers):
                raise BadBlock("the ordering service did not sign it")
        return header

    def _check_transactions(self, block: common_pb2.Block) -> list[Valid]:
        flags = block.metadata.metadata[common_pb2.TRANSACTIONS_FILTER]
        if len(flags) != len(block.data.data):
            raise BadBlock("it does not have one validity flag for each transaction")
        found, ids = [], set()
        for position, (serialized, flag) in enumerate(zip(block.data.data, flags, strict=True)):
            envelope = common_pb2.Envelope.FromString(serialized)
            # The hash covers the envelopes end to end, so it alone would let their borders move.
            whole = envelope.signature and envelope.SerializeToString() == serialized
            if self.height > 0 and not whole:
                raise BadBlock(f"transaction {position} is not one signed envelope")
            opened = _Opened.of(envelope)
            ids.add(opened.header.tx_id)
            if opened.header.type == common_pb2.CONFIG:
                # The orderer has checked it against the configuration before, and signed for that.
                self._channel, self._channel_name = Channel(opened.data), opened.header.channel_id
            elif valid := self._check_transaction(position, opened, flag):
                found.append(valid)
        # In Fabric even a faulty transaction uses up its id, but only for later blocks.
        self._used_ids |= ids
        return found

    def _check_transaction(self, position: int, opened: _Opened, flag: int) -> Valid | None:
        try:
            action = open_action(opened.signed)
        except (DecodeError, ValueError):
            if flag == _VALID:
                raise
            return None
        spaces = {space for space, _ in action.writes}
        ours = action.chaincode == self._chaincode
        if ours:
            self.transactions += 1
            self.invalid_transactions += flag != _VALID
            self._compare(position, flag, self._fault_of(opened, action))
        elif flag == _VALID and self._chaincode in spaces:
            raise BadBlock(f"transaction {position} writes our state from {action.chaincode}")
        if flag != _VALID:
            return None
        # A definition sets the policy that all the other flags are checked by.
        if _LIFECYCLE in spaces and not self._channel.may_define(self._endorsers(action)):
            raise BadBlock(f"transaction {position} defines a chaincode without the right to")
        self._apply(action, (self.height, position))
        return Valid(position, parse_member(opened.sender.creator), action) if ours else None

    def _fault_of(self, opened: _Opened, action: Action) -> str | None:
        header, sender = opened.header, opened.sender
        if not self._channel.signers([(sender.creator, opened.signed, opened.signature)]):
            return "its creator did not sign it"
        if header.type != common_pb2.ENDORSER_TRANSACTION or header.epoch:
            return "its header is not a transaction's"
        if header.tx_id != transaction_id(sender.nonce, sender.creator):
            return "its id is not its own"
        if header.tx_id in self._used_ids:
            return "its id has been used"
        if header.channel_id != self._channel_name:
            return "it was made for another channel"
        if self.policy is None or not self._channel.endorses(self.policy, self._endorsers(action)):
            return "its endorsements do not meet the chaincode's policy"
        self._used_ids.add(header.tx_id)
        if any(self._versions.get(key) != version for key, version in action.reads.items()):
            return "what it read had changed"
        return None

    def _endorsers(self, action: Action) -> list[Member]:
        return self._channel.signers(
            (endorser, action.endorsed + endorser, signature)
            for endorser, signature in action.endorsements
            if action.bound_to_call
        )

    def _compare(self, position: int, flag: int, fault: str | None) -> None:
        if flag == _VALID and fault:
            raise BadBlock(f"transaction {position} is flagged as valid, but {fault}")
        if flag != _VALID and not fault:
            raise BadBlock(f"transaction {position} is valid, but has the flag {flag}")

    def _apply(self, action: Action, version: Version) -> None:
        for key, value in action.writes.items():
            if value is None:
                self._versions.pop(key, None)
            elif key[0] in (self._chaincode, _LIFECYCLE):
                self._versions[key] = version
        defined = action.writes.get(
            (_LIFECYCLE, f"namespaces/fields/{self._chaincode}/ValidationInfo")
        )
        if defined:
            info = db_pb2.StateData.FromString(defined).Bytes
            validation = chaincode_definition_pb2.ChaincodeValidationInfo.FromString(info)
            self.policy = validation.validation_parameter
