"""The committee member: what it sends in each phase."""

from dppfl_reference.v1.party import Party
from dppfl_reference.v1.recovery import recovery_for
from dppfl_spec import MemberJoin, Outgoing, Phase, Release, ReleaseChunk, Verdict
from dppfl_spec.equations import Vector, total


def member_step(member: Party) -> list[Outgoing]:
    """The member's messages for the round as it stands, in the order to send them."""
    if not member.is_due:
        return []
    match member.round.phase:
        case Phase.JOIN:  # MEMBER-1
            return [Outgoing(MemberJoin(**member.address, key=member.public_key))]
        case Phase.VERIFY:  # MEMBER-2
            _, named = _examine(member)
            return [Outgoing(Verdict(**member.address, named=named))]
        case Phase.RELEASE:
            return _release(member)
        case _:
            return list(map(Outgoing, recovery_for(member.config).own_phase(member)))


def _examine(member: Party) -> tuple[list[Vector], tuple[int, ...]]:
    """The good contributions of U, and the clients whose contribution is bad or lost."""
    recovery = recovery_for(member.config)
    found = {client: recovery.contribution(member, client) for client in member.round.included}
    good = [vector for vector in found.values() if vector is not None]
    return good, tuple(client for client, vector in found.items() if vector is None)


def _release(member: Party) -> list[Outgoing]:
    """MEMBER-3: the sum over all of U, or nothing. A sum over part of U would expose the rest."""
    contributions, named = _examine(member)
    if named:
        return []
    chunks, manifest = member.chunks(ReleaseChunk, total(contributions))
    return [*chunks, Outgoing(Release(**member.address, manifest=manifest))]
