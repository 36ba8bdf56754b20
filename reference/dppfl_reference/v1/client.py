"""The client: what it sends in each phase."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dppfl_reference.v1.party import Party, partners
from dppfl_reference.v1.recovery import recovery_for
from dppfl_spec import (
    ClientJoin,
    Code,
    Deal,
    Decline,
    Outgoing,
    Phase,
    Preference,
    Upload,
    UploadChunk,
)
from dppfl_spec import equations as eq
from dppfl_spec.errors import require


@dataclass(frozen=True)
class ClientInput:
    """What a client brings to a round: the model it holds, and what it made of it."""

    model_digest: bytes
    update: NDArray[np.float64] = field(repr=False)
    correct: int = 0
    willingness: Mapping[int, int] = field(default_factory=dict)


def client_step(client: Party, own: ClientInput) -> list[Outgoing]:
    """The client's messages for the round as it stands, in the order to send them."""
    if not client.is_due:
        return []
    match client.round.phase:
        case Phase.JOIN:
            return [Outgoing(_join(client, own))]
        case Phase.DEAL:
            return [Outgoing(_deal(client))]
        case Phase.UPLOAD:
            return _upload(client, own)
        case _:
            return list(map(Outgoing, recovery_for(client.config).own_phase(client)))


def _join(client: Party, own: ClientInput) -> ClientJoin:
    """CLIENT-2."""
    require(own.model_digest == client.round.model_digest, Code.WRONG_MODEL, "not the model held")
    row = [Preference(client=j, level=w) for j, w in sorted(own.willingness.items()) if w != 0]
    return ClientJoin(**client.address, key=client.public_key, willingness=tuple(row))


def _deal(client: Party) -> Deal:
    """CLIENT-3."""
    recovery = recovery_for(client.config)
    return Deal(
        **client.address,
        commitments=recovery.commitments(client),
        to_partners=client.seal_each(
            "share", partners(client.round, client.index), lambda j: client.secret("share key", j)
        ),
        to_members=client.seal_each(
            "escrow", client.round.members, lambda member: recovery.escrow(client, member)
        ),
    )


def _upload(client: Party, own: ClientInput) -> list[Outgoing]:
    """CLIENT-4, or CLIENT-5 if a partner's envelope does not open."""
    config, round = client.config, client.round
    sent, received = [], []
    for partner in partners(round, client.index):
        envelopes = client.message_from(partner, Deal).to_partners
        key = client.open_mine("share", partner, partners(round, partner), envelopes)
        if key is None:
            return [Outgoing(Decline(**client.address))]
        received.append(eq.expand(key, config.parameters))
        sent.append(eq.expand(client.secret("share key", partner), config.parameters))

    encoded, _ = eq.encode(
        own.update,
        config.fraction_bits,
        config.bound,
        config.weights[client.index],
        round.max_weight,
    )
    *_, remainder = eq.split(encoded, sent)
    masked = eq.mask(eq.hold(remainder, received), recovery_for(config).mask(client))

    chunks, manifest = client.chunks(UploadChunk, masked)
    correct = own.correct if config.is_scored(round.number) else 0
    return [*chunks, Outgoing(Upload(**client.address, manifest=manifest, correct=correct))]
