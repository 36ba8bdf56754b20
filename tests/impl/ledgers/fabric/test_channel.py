"""Whose certificates and signatures count, on channels unlike the local network's."""

from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ed25519, utils
from fabric_protos.common import configtx_pb2, policies_pb2
from fabric_protos.msp import msp_config_pb2, msp_principal_pb2
from fabric_protos.peer import policy_pb2

from dppfl.ledgers.fabric.verification.channel import Channel
from tests.impl.ledgers.fabric.authority import Authority, pem

Policy = policies_pb2.Policy
ROOT = Authority()
INTERMEDIATE = Authority("intermediate", parent=ROOT)
ENDORSEMENT = "/Channel/Application/Endorsement"


def organisation(name, **more):
    units = {"peer_ou_identifier": {"organizational_unit_identifier": "peer"}}
    config = msp_config_pb2.FabricMSPConfig(
        name=name, root_certs=[pem(ROOT.certificate)], fabric_node_ous=units, **more
    )
    msp = msp_config_pb2.MSPConfig(config=config.SerializeToString())
    role = msp_principal_pb2.MSPRole(msp_identifier=name, role="PEER").SerializeToString()
    rule = policies_pb2.SignaturePolicyEnvelope(
        rule={"signed_by": 0}, identities=[{"principal": role}]
    )
    values = {"MSP": configtx_pb2.ConfigValue(value=msp.SerializeToString())}
    return configtx_pb2.ConfigGroup(values=values, policies=endorsement(Policy.SIGNATURE, rule))


def endorsement(kind, rule):
    policy = Policy(type=kind, value=rule.SerializeToString())
    return {"Endorsement": configtx_pb2.ConfigPolicy(policy=policy)}


def channel(rule="MAJORITY", **more):
    meta = policies_pb2.ImplicitMetaPolicy(sub_policy="Endorsement", rule=rule)
    application = configtx_pb2.ConfigGroup(
        groups={name: organisation(name, **more) for name in "ABC"},
        policies=endorsement(Policy.IMPLICIT_META, meta),
    )
    root = configtx_pb2.ConfigGroup(groups={"Application": application})
    return Channel(configtx_pb2.ConfigEnvelope(config={"channel_group": root}).SerializeToString())


def signers(channel, *identities):
    return channel.signers((each.member.serialized, b"m", each.sign(b"m")) for each in identities)


@pytest.mark.parametrize(("rule", "needed"), [("ANY", 1), ("MAJORITY", 2), ("ALL", 3)])
def test_a_channels_policy_counts_organisations_and_not_peers(rule, needed):
    three = channel(rule)
    policy = policy_pb2.ApplicationPolicy(channel_config_policy_reference=ENDORSEMENT)
    for count in range(4):
        peers = [ROOT.identity("peer", "peer", name) for name in "ABC"[:count] * 2]
        met = three.endorses(policy.SerializeToString(), signers(three, *peers))
        assert met == (count >= needed)


def test_without_a_lifecycle_policy_any_members_of_most_organisations_may_define_a_chaincode():
    three = channel()
    for names, may in (("", False), ("AA", False), ("AC", True)):
        clients = [ROOT.identity("x", "client", name) for name in names]
        assert three.may_define(signers(three, *clients)) == may


def test_a_client_or_a_policy_that_does_not_exist_satisfies_nothing():
    anyone = channel("ANY")
    client, peer = (signers(anyone, ROOT.identity("x", role, "A")) for role in ("client", "peer"))
    assert not anyone.satisfies(ENDORSEMENT, client)
    assert not anyone.satisfies("/Channel/Nowhere/Endorsement", peer)
    assert not anyone.satisfies("/Channel/Application/Nothing", peer)


def test_an_intermediate_authority_counts_only_if_the_channel_names_it():
    identity = INTERMEDIATE.identity("peer", "peer", "A")
    assert signers(channel(), identity) == []
    named = channel(intermediate_certs=[pem(INTERMEDIATE.certificate)])
    assert signers(named, identity) == [identity.member]


def test_a_revoked_certificate_does_not_count():
    revoked, other = (ROOT.identity(name, "peer", "A") for name in "xy")
    now = datetime.now(UTC)
    entry = x509.RevokedCertificateBuilder(revoked.member.certificate.serial_number, now).build()
    builder = x509.CertificateRevocationListBuilder(ROOT.name, now, now, [], [entry])
    listed = channel(revocation_list=[pem(builder.sign(ROOT.key, hashes.SHA256()))])
    assert signers(listed, revoked, other) == [other.member]


def test_ecdsa_signatures_are_made_low_s_and_refused_otherwise():
    identity = ROOT.identity("x")
    order = identity.key.curve.group_order
    for _ in range(40):
        r, s = utils.decode_dss_signature(signature := identity.sign(b"m"))
        assert s <= order // 2
        assert identity.member.signed(b"m", signature)
        assert not identity.member.signed(b"m", utils.encode_dss_signature(r, order - s))


def test_an_ed25519_identity_signs_too():
    identity = ROOT.identity("x", key=ed25519.Ed25519PrivateKey.generate())
    assert identity.member.signed(b"m", identity.sign(b"m"))
    assert not identity.member.signed(b"n", identity.sign(b"m"))
