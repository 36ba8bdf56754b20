"""The `paper` profile: members open each mask and check it against its commitment."""

from dppfl_reference.sequences import pieces, without
from dppfl_reference.v1.party import Party
from dppfl_spec import Config, Deal, Open, Phase, Recover, Refusal, Submission
from dppfl_spec import equations as eq
from dppfl_spec.constants import ELEMENT_BYTES, MASK_SEED_ELEMENTS
from dppfl_spec.equations import Vector

SHARE_BYTES = MASK_SEED_ELEMENTS * ELEMENT_BYTES


class PaperRecovery:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.phase_after_upload = Phase.OPEN
        self.commitment_count = 1 + config.committee_size
        self.escrow_bytes = SHARE_BYTES
        self.release_threshold = 1

    def mask(self, client: Party) -> Vector:
        return self._mask(client.round.context, client.index, _mask_seed(client))

    def commitments(self, client: Party) -> tuple[bytes, ...]:
        """PAPER-2 and PAPER-3: C_i, then the hash of each share."""
        context = client.round.context
        share_hashes = [
            eq.derive("share hash", eq.vector_to_bytes(share), context, client.index, x)
            for x, share in self._shares(client).items()
        ]
        return self._commitment(context, client.index, _mask_seed(client)), *share_hashes

    def escrow(self, client: Party, member: int) -> bytes:
        return eq.vector_to_bytes(self._shares(client)[self.config.point(member)])

    def own_phase(self, party: Party) -> list[Submission]:
        members = party.round.members
        if party.round.phase is Phase.OPEN:  # PAPER-4
            seed = eq.vector_to_bytes(_mask_seed(party))
            envelopes = party.seal_each("open", members, lambda _: seed)
            return [Open(**party.address, to_members=envelopes)]
        # PAPER-5
        shares = [self._own_share(party, client) for client in party.round.missing]
        plaintext = b"".join(
            bytes(SHARE_BYTES) if share is None else eq.vector_to_bytes(share) for share in shares
        )
        envelopes = party.seal_each("recover", without(members, party.index), lambda _: plaintext)
        return [Recover(**party.address, to_members=envelopes)]

    def contribution(self, member: Party, client: int) -> Vector | None:
        """PAPER-6: r_i, from the seed that was handed in or rebuilt, if it matches C_i."""
        if client in member.round.missing:
            seed = self._rebuilt_seed(member, client)
        else:
            envelopes = member.message_from(client, Open).to_members
            seed = _elements(member.open_mine("open", client, member.round.members, envelopes))
        context = member.round.context
        committed = member.message_from(client, Deal).commitments[0]
        if seed is None or self._commitment(context, client, seed) != committed:
            return None
        return self._mask(context, client, seed)

    def _mask(self, context: bytes, client: int, seed: Vector) -> Vector:
        """PAPER-1."""
        key = eq.derive("mask key", eq.vector_to_bytes(seed), context, client)
        return eq.expand(key, self.config.parameters)

    def _commitment(self, context: bytes, client: int, seed: Vector) -> bytes:
        key = eq.derive("commitment key", eq.vector_to_bytes(seed), context, client)
        return eq.commit(key, self._mask(context, client, seed))

    def _shares(self, client: Party) -> dict[int, Vector]:
        coefficients = [
            eq.expand(client.secret("coefficient", k), MASK_SEED_ELEMENTS)
            for k in range(1, self.config.threshold)
        ]
        return eq.shamir_share(_mask_seed(client), coefficients, self.config.committee_size)

    def _valid_share(
        self, member: Party, client: int, holder: int, data: bytes | None
    ) -> Vector | None:
        if data is None:
            return None
        x = self.config.point(holder)
        digest = eq.derive("share hash", data, member.round.context, client, x)
        recorded = member.message_from(client, Deal).commitments[x]
        return _elements(data) if digest == recorded else None

    def _own_share(self, member: Party, client: int) -> Vector | None:
        envelopes = member.message_from(client, Deal).to_members
        data = member.open_mine("escrow", client, member.round.members, envelopes)
        return self._valid_share(member, client, member.index, data)

    def _share_from(self, member: Party, client: int, holder: int) -> Vector | None:
        if holder == member.index:
            return self._own_share(member, client)
        if (Phase.RECOVER, holder) not in member.board:
            return None
        envelopes = member.message_from(holder, Recover).to_members
        data = member.open_mine("recover", holder, without(member.round.members, holder), envelopes)
        if data is None:
            return None
        position = member.round.missing.index(client)
        return self._valid_share(member, client, holder, pieces(data, SHARE_BYTES)[position])

    def _rebuilt_seed(self, member: Party, client: int) -> Vector | None:
        valid = [
            (self.config.point(holder), share)
            for holder in member.round.members
            if (share := self._share_from(member, client, holder)) is not None
        ]
        if len(valid) < self.config.threshold:
            return None
        return eq.interpolate(dict(valid[: self.config.threshold]))


def _mask_seed(client: Party) -> Vector:
    """PAPER-1."""
    return eq.expand(client.secret("mask seed"), MASK_SEED_ELEMENTS)


def _elements(data: bytes | None) -> Vector | None:
    try:
        return None if data is None else eq.vector_from_bytes(data)
    except Refusal:
        return None
