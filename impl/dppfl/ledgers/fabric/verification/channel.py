"""A channel's configuration: whose certificates count, and whose signatures meet a policy."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from fabric_protos.common import configtx_pb2, policies_pb2
from fabric_protos.msp import msp_config_pb2, msp_principal_pb2
from fabric_protos.peer import policy_pb2
from google.protobuf.message import DecodeError

from dppfl.ledgers.fabric.identity import Member, parse_member

_Role = msp_principal_pb2.MSPRole
_Principal: TypeAlias = msp_principal_pb2.MSPPrincipal
_LONGEST_CHAIN = 8


def _issued(certificate: x509.Certificate, issuer: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


class _Organisation:
    """Expiry is not checked: Fabric ignores it too when it validates a block."""

    def __init__(self, serialized: bytes) -> None:
        config = msp_config_pb2.FabricMSPConfig.FromString(serialized)
        self.name: str = config.name
        self._roots, self._intermediates, self._admins = (
            [x509.load_pem_x509_certificate(pem) for pem in pems]
            for pems in (config.root_certs, config.intermediate_certs, config.admins)
        )
        self._revoked = {
            (crl.issuer, entry.serial_number)
            for crl in map(x509.load_pem_x509_crl, config.revocation_list)
            for entry in crl
        }
        units = config.fabric_node_ous
        self._units = {
            _Role.CLIENT: units.client_ou_identifier.organizational_unit_identifier,
            _Role.PEER: units.peer_ou_identifier.organizational_unit_identifier,
            _Role.ADMIN: units.admin_ou_identifier.organizational_unit_identifier,
            _Role.ORDERER: units.orderer_ou_identifier.organizational_unit_identifier,
        }

    def vouches_for(self, certificate: x509.Certificate) -> bool:
        for _ in range(_LONGEST_CHAIN):
            if (certificate.issuer, certificate.serial_number) in self._revoked:
                return False
            if any(_issued(certificate, root) for root in self._roots):
                return True
            issuers = [each for each in self._intermediates if _issued(certificate, each)]
            if not issuers:
                return False
            certificate = issuers[0]
        return False

    def gives_role(self, certificate: x509.Certificate, role: int) -> bool:
        if role == _Role.MEMBER or (role == _Role.ADMIN and certificate in self._admins):
            return True
        units = certificate.subject.get_attributes_for_oid(x509.NameOID.ORGANIZATIONAL_UNIT_NAME)
        return any(unit.value == self._units.get(role) for unit in units)


def _organisations(group: configtx_pb2.ConfigGroup) -> Iterator[_Organisation]:
    if "MSP" in group.values:
        msp = msp_config_pb2.MSPConfig.FromString(group.values["MSP"].value)
        # Other types have no X.509 certificates, and so cannot be on a roster.
        if msp.type == 0:
            yield _Organisation(msp.config)
    for child in group.groups.values():
        yield from _organisations(child)


class Channel:
    def __init__(self, config_envelope: bytes) -> None:
        self._root = configtx_pb2.ConfigEnvelope.FromString(config_envelope).config.channel_group
        self._organisations = {each.name: each for each in _organisations(self._root)}
        self._members: dict[bytes, Member | None] = {}

    def member(self, serialized: bytes) -> Member | None:
        """The identity, if one of the channel's organisations issued its certificate."""
        if serialized not in self._members:
            self._members[serialized] = self._authenticate(serialized)
        return self._members[serialized]

    def _authenticate(self, serialized: bytes) -> Member | None:
        try:
            member = parse_member(serialized)
        except (DecodeError, ValueError):
            return None
        organisation = self._organisations.get(member.msp_id)
        return member if organisation and organisation.vouches_for(member.certificate) else None

    def signers(self, signatures: Iterable[tuple[bytes, bytes, bytes]]) -> list[Member]:
        """Of (identity, message, signature), the distinct members who did sign."""
        found = {}
        for identity, message, signature in signatures:
            if (member := self.member(identity)) and member.signed(message, signature):
                found[member.credential] = member
        return list(found.values())

    def satisfies(self, path: str, signers: Sequence[Member]) -> bool:
        """`path` names one of the channel's policies, such as /Channel/Application/Endorsement."""
        *names, policy = path.removeprefix("/Channel/").split("/")
        group = self._root
        for name in names:
            if name not in group.groups:
                return False
            group = group.groups[name]
        return self._group_policy(group, policy, signers)

    def endorses(self, application_policy: bytes, signers: Sequence[Member]) -> bool:
        policy = policy_pb2.ApplicationPolicy.FromString(application_policy)
        if policy.HasField("signature_policy"):
            return self._signature_policy(policy.signature_policy, signers)
        return self.satisfies(policy.channel_config_policy_reference, signers)

    def may_define(self, signers: Sequence[Member]) -> bool:
        """Whether they may change a chaincode's definition."""
        application = self._root.groups.get("Application", configtx_pb2.ConfigGroup())
        if "LifecycleEndorsement" in application.policies:
            return self._group_policy(application, "LifecycleEndorsement", signers)
        # Fabric's fallback: any member of each of a majority of the organisations.
        names = {each.name for each in _organisations(application)}
        return len(names & {each.msp_id for each in signers}) > len(application.groups) // 2

    def _group_policy(
        self, group: configtx_pb2.ConfigGroup, name: str, signers: Sequence[Member]
    ) -> bool:
        if name not in group.policies:
            return False
        policy = group.policies[name].policy
        if policy.type == policies_pb2.Policy.SIGNATURE:
            envelope = policies_pb2.SignaturePolicyEnvelope.FromString(policy.value)
            return self._signature_policy(envelope, signers)
        meta = policies_pb2.ImplicitMetaPolicy.FromString(policy.value)
        children = list(group.groups.values())
        needed = {meta.ANY: 1, meta.ALL: len(children), meta.MAJORITY: len(children) // 2 + 1}
        met = sum(self._group_policy(child, meta.sub_policy, signers) for child in children)
        return met >= max(needed[meta.rule], 1)

    def _signature_policy(
        self, envelope: policies_pb2.SignaturePolicyEnvelope, signers: Sequence[Member]
    ) -> bool:
        """Greedy, as in Fabric: each signer counts once, for the first rule that it fits."""

        def left_after(
            rule: policies_pb2.SignaturePolicy, unused: list[Member]
        ) -> list[Member] | None:
            if rule.HasField("signed_by"):
                principal = envelope.identities[rule.signed_by]
                fit = next((each for each in unused if self._is(each, principal)), None)
                return None if fit is None else [each for each in unused if each is not fit]
            met = 0
            for part in rule.n_out_of.rules:
                if (left := left_after(part, unused)) is not None:
                    met, unused = met + 1, left
            return unused if met >= rule.n_out_of.n else None

        return left_after(envelope.rule, list(signers)) is not None

    def _is(self, member: Member, principal: _Principal) -> bool:
        if principal.principal_classification == _Principal.IDENTITY:
            return member.credential == parse_member(principal.principal).credential
        if principal.principal_classification != _Principal.ROLE:
            raise ValueError("a policy names something other than a role or an identity")
        role = _Role.FromString(principal.principal)
        organisation = self._organisations[member.msp_id]
        return bool(role.msp_identifier == member.msp_id) and organisation.gives_role(
            member.certificate, role.role
        )
