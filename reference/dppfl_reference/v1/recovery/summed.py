"""The `summed` profile: nobody but its client ever holds a mask."""

from dppfl_reference.sequences import pieces
from dppfl_reference.v1.party import Party
from dppfl_spec import Config, Deal, Phase, Submission
from dppfl_spec import equations as eq
from dppfl_spec.constants import SEED_BYTES
from dppfl_spec.equations import Vector


class SummedRecovery:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.sets = eq.withheld_sets(config.committee_size, config.threshold)
        self.phase_after_upload = Phase.VERIFY
        self.commitment_count = len(self.sets)
        self.escrow_bytes = SEED_BYTES * len(self._held_by(config.members[0]))
        self.release_threshold = config.threshold

    def mask(self, client: Party) -> Vector:
        """SUMMED-1: r_i = Σ_T expand(k_T)."""
        return eq.total(
            self._term(client.round.context, client.index, t, client.secret("set seed", t))
            for t in range(len(self.sets))
        )

    def commitments(self, client: Party) -> tuple[bytes, ...]:
        """SUMMED-2."""
        return tuple(
            _seed_hash(client.round.context, client.index, t, client.secret("set seed", t))
            for t in range(len(self.sets))
        )

    def escrow(self, client: Party, member: int) -> bytes:
        """SUMMED-2: the seeds of the sets that leave the member out."""
        return b"".join(client.secret("set seed", t) for t in self._held_by(member))

    def own_phase(self, party: Party) -> list[Submission]:
        return []

    def contribution(self, member: Party, client: int) -> Vector | None:
        """SUMMED-3: the member's Shamir share of r_i, if each seed matches its commitment."""
        context, deal = member.round.context, member.message_from(client, Deal)
        data = member.open_mine("escrow", client, member.round.members, deal.to_members)
        if data is None:
            return None
        seeds = dict(zip(self._held_by(member.index), pieces(data, SEED_BYTES), strict=True))
        if any(_seed_hash(context, client, t, seeds[t]) != deal.commitments[t] for t in seeds):
            return None
        x = self.config.point(member.index)
        return eq.total(
            self._term(context, client, t, seed) * eq.set_coefficient(self.sets[t], x)
            for t, seed in seeds.items()
        )

    def _held_by(self, member: int) -> list[int]:
        x = self.config.point(member)
        return [t for t, withheld in enumerate(self.sets) if x not in withheld]

    def _term(self, context: bytes, client: int, t: int, seed: bytes) -> Vector:
        return eq.expand(eq.derive("set key", seed, context, client, t), self.config.parameters)


def _seed_hash(context: bytes, client: int, t: int, seed: bytes) -> bytes:
    return eq.derive("set seed hash", seed, context, client, t)
