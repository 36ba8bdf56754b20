"""Joins the peers to the channel, and defines the chaincode under both organisations."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager

from fabric_protos.msp import msp_principal_pb2
from fabric_protos.peer import policy_pb2
from fabric_protos.peer.lifecycle import lifecycle_pb2

from dppfl.ledgers.fabric.connection import Connection
from dppfl.ledgers.fabric.gateway import Gateway
from dppfl.ledgers.fabric.identity import Identity
from dppfl.ledgers.fabric.local.layout import CHAINCODE, CHANNEL, PEERS, Layout, Ports
from dppfl.ledgers.fabric.messages import Call
from dppfl.ledgers.fabric.package import package_id

Administrators = Mapping[str, tuple[Gateway, Identity]]


@contextmanager
def administrators(layout: Layout, ports: Ports, patience: float) -> Iterator[Administrators]:
    """For each peer, a connection to it and its organisation's administrator."""
    with ExitStack() as stack:
        found = {}
        for peer, organisation in PEERS.items():
            connection = Connection(
                peer=ports.address(peer),
                tls_ca=layout.tls_ca(organisation),
                channel=CHANNEL,
                chaincode=CHAINCODE,
                patience=patience,
            )
            identity = Identity.load(f"{organisation}MSP", layout.admin(organisation) / "msp")
            found[peer] = (stack.enter_context(closing(Gateway(connection))), identity)
        yield found


def _both_organisations() -> bytes:
    roles = [
        msp_principal_pb2.MSPRole(msp_identifier=f"{name}MSP", role="PEER")
        for name in PEERS.values()
    ]
    policy = {
        "identities": [{"principal": role.SerializeToString()} for role in roles],
        "rule": {"n_out_of": {"n": 2, "rules": [{"signed_by": 0}, {"signed_by": 1}]}},
    }
    return bytes(policy_pb2.ApplicationPolicy(signature_policy=policy).SerializeToString())


def _lifecycle(function: str, **fields: object) -> Call:
    arguments = getattr(lifecycle_pb2, f"{function}Args")(**fields)
    return Call("_lifecycle", [function.encode(), arguments.SerializeToString()])


def deploy(peers: Administrators, genesis: bytes, package: bytes) -> None:
    definition = {
        "name": CHAINCODE,
        "version": "1",
        "sequence": 1,
        "validation_parameter": _both_organisations(),
    }
    install = _lifecycle("InstallChaincode", chaincode_install_package=package)
    source = {"local_package": {"package_id": package_id(package)}}
    approve = _lifecycle("ApproveChaincodeDefinitionForMyOrg", source=source, **definition)
    for gateway, admin in peers.values():
        gateway.query(admin, Call("cscc", [b"JoinChain", genesis]), on_channel=False)
        gateway.query(admin, install, on_channel=False)
    for gateway, admin in peers.values():
        # An approval writes only private data, which the public write set does not show.
        gateway.invoke(admin, approve, organisations=[admin.member.msp_id], always_order=True)
    both = [admin.member.msp_id for _, admin in peers.values()]
    gateway, admin = peers["peer2"]
    gateway.invoke(admin, _lifecycle("CommitChaincodeDefinition", **definition), organisations=both)
