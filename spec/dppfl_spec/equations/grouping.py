"""Groups of two or three, by reputation and willingness."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dppfl_spec.errors import Code, require


@dataclass(frozen=True)
class Candidate:
    id: int
    reputation: int
    willingness: Mapping[int, int]


def form_groups(
    candidates: Sequence[Candidate], pair_threshold: int, triple_threshold: int
) -> tuple[tuple[int, ...], ...]:
    """A partition of the candidates, whose ids are distinct."""
    require(len(candidates) >= 2, Code.TOO_FEW_CLIENTS, "a group needs two clients")  # GROUP-8
    for candidate in candidates:  # GROUP-2
        row = candidate.willingness
        valid = candidate.id not in row and all(level in (0, 1, 2) for level in row.values())
        require(valid, Code.BAD_WILLINGNESS, f"client {candidate.id}'s row")

    ranked = sorted(candidates, key=_rank)
    groups, leftovers = _voluntary_groups(ranked, pair_threshold, triple_threshold)
    while len(leftovers) >= 2:  # GROUP-5
        groups.append(leftovers[:3])
        leftovers = leftovers[3:]
    if leftovers:
        groups = _place_last(groups, leftovers[0])
    return tuple(sorted(tuple(sorted(c.id for c in group)) for group in groups))  # GROUP-7


def _rank(candidate: Candidate) -> tuple[int, int]:
    """GROUP-1: reputation descending, then id ascending."""
    return -candidate.reputation, candidate.id


def _affinity(group: Sequence[Candidate], other: Candidate) -> int:
    """GROUP-2: the sum of s_ij = w_ij + w_ji over the group."""
    return sum(c.willingness.get(other.id, 0) + other.willingness.get(c.id, 0) for c in group)


def _favourite(
    group: Sequence[Candidate], unassigned: Sequence[Candidate], threshold: int
) -> Candidate | None:
    eligible = [c for c in unassigned if c not in group and _affinity(group, c) >= threshold]
    return min(eligible, key=lambda c: (-_affinity(group, c), _rank(c)), default=None)


def _voluntary_groups(
    ranked: Sequence[Candidate], pair_threshold: int, triple_threshold: int
) -> tuple[list[list[Candidate]], list[Candidate]]:
    """GROUP-3 and GROUP-4: the groups that clients choose, and who is left, by rank."""
    groups = []
    unassigned = list(ranked)
    for initiator in ranked:
        if initiator not in unassigned:
            continue
        partner = _favourite([initiator], unassigned, pair_threshold)
        if partner is None:
            continue
        third = _favourite([initiator, partner], unassigned, triple_threshold)
        group = [initiator, partner] if third is None else [initiator, partner, third]
        groups.append(group)
        unassigned = [c for c in unassigned if c not in group]
    return groups, unassigned


def _place_last(groups: list[list[Candidate]], leftover: Candidate) -> list[list[Candidate]]:
    """GROUP-6: one leftover joins the last-ranked assigned client, and four become two pairs."""
    *others, host = sorted(groups, key=lambda group: max(map(_rank, group)))
    grown = sorted([*host, leftover], key=_rank)
    return [*others, grown] if len(grown) == 3 else [*others, grown[:2], grown[2:]]
