"""Edits to the stored sample of blocks, by forgers of growing power."""

import hashlib
from contextlib import contextmanager
from pathlib import Path

from fabric_protos.common import common_pb2, configtx_pb2
from fabric_protos.ledger.rwset import rwset_pb2
from fabric_protos.ledger.rwset.kvrwset import kv_rwset_pb2
from fabric_protos.msp import msp_config_pb2
from fabric_protos.peer import (
    chaincode_event_pb2,
    proposal_pb2,
    proposal_response_pb2,
    transaction_pb2,
)

from dppfl.ledgers.fabric import blockfile
from dppfl.ledgers.fabric.messages import header_bytes, open_action
from dppfl_spec import parse
from tests.impl.ledgers.fabric.authority import Authority, pem

SAMPLE = Path(__file__).parents[3] / "fixtures/v1/fabric-blocks/channel.blocks"


def sample_blocks():
    with SAMPLE.open("rb") as file:
        stored = blockfile.BlockFile(file)
        return [stored[number] for number in range(len(stored))]


@contextmanager
def inside(holder, field, kind):
    """Edit the message that is serialised in a field, or at an index of a repeated one."""
    by_index = isinstance(field, int)
    message = kind.FromString(holder[field] if by_index else getattr(holder, field))
    yield message
    if by_index:
        holder[field] = message.SerializeToString()
    else:
        setattr(holder, field, message.SerializeToString())


@contextmanager
def action_in(envelope):
    with (
        inside(envelope, "payload", common_pb2.Payload) as payload,
        inside(payload, "data", transaction_pb2.Transaction) as transaction,
        inside(transaction.actions[0], "payload", transaction_pb2.ChaincodeActionPayload) as both,
    ):
        yield both


@contextmanager
def writes_in(both, namespace="dppfl"):
    response = proposal_response_pb2.ProposalResponsePayload
    with (
        inside(both.action, "proposal_response_payload", response) as endorsed,
        inside(endorsed, "extension", proposal_pb2.ChaincodeAction) as action,
        inside(action, "results", rwset_pb2.TxReadWriteSet) as results,
    ):
        (space,) = (each for each in results.ns_rwset if each.namespace == namespace)
        with inside(space, "rwset", kv_rwset_pb2.KVRWSet) as touched:
            yield touched.writes


def events_in(blocks):
    for block in map(common_pb2.Block.FromString, blocks):
        for envelope in map(common_pb2.Envelope.FromString, block.data.data):
            endorsed = open_action(envelope.payload).endorsed
            action = proposal_response_pb2.ProposalResponsePayload.FromString(endorsed).extension
            event = proposal_pb2.ChaincodeAction.FromString(action).events
            yield chaincode_event_pb2.ChaincodeEvent.FromString(event)


class Forgery:
    def __init__(self):
        self.blocks = [common_pb2.Block.FromString(block) for block in sample_blocks()]
        self.authority = Authority("forger")

    def places(self):
        """Each transaction after the first block: its block, position, action and flag."""
        for number, block in enumerate(self.blocks[1:], start=1):
            for position, envelope in enumerate(block.data.data):
                action = open_action(common_pb2.Envelope.FromString(envelope).payload)
                flag = block.metadata.metadata[common_pb2.TRANSACTIONS_FILTER][position]
                yield number, position, action, transaction_pb2.TxValidationCode.Name(flag)

    def find(self, kind, flag="VALID"):
        """The place of the first message of a kind with this flag."""
        return next(
            (number, position)
            for number, position, action, found in self.places()
            if action.chaincode == "dppfl"
            and isinstance(parse(action.arguments[1]), kind)
            and found == flag
        )

    def envelope(self, number, position):
        return inside(self.blocks[number].data.data, position, common_pb2.Envelope)

    def set_flag(self, number, position, flag):
        metadata = self.blocks[number].metadata.metadata
        flags = bytearray(metadata[common_pb2.TRANSACTIONS_FILTER])
        flags[position] = transaction_pb2.TxValidationCode.Value(flag)
        metadata[common_pb2.TRANSACTIONS_FILTER] = bytes(flags)

    def mend_hashes(self, signer=None):
        previous = b""
        for number, block in enumerate(self.blocks):
            block.header.number, block.header.previous_hash = number, previous
            block.header.data_hash = hashlib.sha256(b"".join(block.data.data)).digest()
            header = header_bytes(number, previous, block.header.data_hash)
            previous = hashlib.sha256(header).digest()
            if signer:
                sender = common_pb2.SignatureHeader(creator=signer.member.serialized)
                named = sender.SerializeToString()
                signature = {"signature_header": named, "signature": signer.sign(named + header)}
                signed = common_pb2.Metadata(signatures=[signature])
                block.metadata.metadata[common_pb2.SIGNATURES] = signed.SerializeToString()

    @contextmanager
    def organisation(self, group, name):
        with (
            self.envelope(0, 0) as envelope,
            inside(envelope, "payload", common_pb2.Payload) as payload,
            inside(payload, "data", configtx_pb2.ConfigEnvelope) as config,
        ):
            value = config.config.channel_group.groups[group].groups[name].values["MSP"]
            with (
                inside(value, "value", msp_config_pb2.MSPConfig) as msp,
                inside(msp, "config", msp_config_pb2.FabricMSPConfig) as organisation,
            ):
                yield organisation

    def seal(self):
        """As if the forger held the orderer's key, and could issue any organisation's identities.

        The sample's keys are gone, so its authority is written into the first block instead.
        """
        for place in (("Orderer", "Orderer"), ("Application", "Org1"), ("Application", "Org2")):
            with self.organisation(*place) as organisation:
                organisation.root_certs.append(pem(self.authority.certificate))
        self.mend_hashes(self.authority.identity("orderer", "orderer", "OrdererMSP"))

    def endorse(self, both, *endorsers):
        """Replace the endorsements by those of (MSP id, role) pairs."""
        del both.action.endorsements[:]
        for msp_id, role in endorsers:
            peer = self.authority.identity("endorser", role, msp_id)
            signature = peer.sign(both.action.proposal_response_payload + peer.member.serialized)
            both.action.endorsements.add(endorser=peer.member.serialized, signature=signature)

    def write(self, path, chaincode="dppfl"):
        records = (blockfile.record(block.SerializeToString()) for block in self.blocks)
        path.write_bytes(blockfile.header(chaincode) + b"".join(records))
        return path
