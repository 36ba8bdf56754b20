"""Grouping in time that follows the number of stated preferences, not the square of the clients."""

from collections.abc import Mapping

from dppfl_spec import Code, Refusal


class _Pool:
    """The unassigned clients. A client is known by its rank, so the smaller number wins a tie."""

    def __init__(self, size: int) -> None:
        self.is_free = [True] * size
        self._first = 0

    def take(self, rank: int) -> int:
        self.is_free[rank] = False
        return rank

    def best(self, scores: Mapping[int, int], threshold: int) -> int | None:
        """`scores` holds only positive scores, so anyone else stands at zero."""
        liked = [(-s, rank) for rank, s in scores.items() if s >= threshold and self.is_free[rank]]
        if liked:
            return min(liked)[1]
        if threshold > 0:
            return None
        while self._first < len(self.is_free) and not self.is_free[self._first]:
            self._first += 1
        return self._first if self._first < len(self.is_free) else None


def form_groups(
    reputations: Mapping[int, int],
    willingness: Mapping[int, Mapping[int, int]],
    pair_threshold: int,
    triple_threshold: int,
) -> tuple[tuple[int, ...], ...]:
    """Groups of the clients that `reputations` names, each in order, ordered by smallest id."""
    if len(reputations) < 2:
        raise Refusal(Code.TOO_FEW_CLIENTS, "a group needs two clients")
    ids = sorted(reputations, key=lambda client: (-reputations[client], client))
    affinity = _affinities(ids, willingness)

    pool, groups, skipped = _Pool(len(ids)), [], []
    for initiator, scores in enumerate(affinity):
        if not pool.is_free[initiator]:
            continue
        partner = pool.best(affinity[pool.take(initiator)], pair_threshold)
        if partner is None:
            pool.is_free[initiator] = True  # It may still be chosen as a third.
            skipped.append(initiator)
            continue
        joint = dict(scores)
        for other, score in affinity[pool.take(partner)].items():
            joint[other] = joint.get(other, 0) + score
        third = pool.best(joint, triple_threshold)
        groups.append([initiator, partner, *(() if third is None else (pool.take(third),))])

    leftovers = [rank for rank in skipped if pool.is_free[rank]]
    groups += [leftovers[start : start + 3] for start in range(0, len(leftovers), 3)]
    if len(groups[-1]) == 1:
        single = groups.pop()
        groups.sort(key=max)
        grown = sorted(groups.pop() + single)
        groups += [grown] if len(grown) == 3 else [grown[:2], grown[2:]]
    return tuple(sorted(tuple(sorted(ids[rank] for rank in group)) for group in groups))


def _affinities(
    ids: list[int], willingness: Mapping[int, Mapping[int, int]]
) -> list[dict[int, int]]:
    """The positive s_ij, between ranks."""
    rank_of = {client: rank for rank, client in enumerate(ids)}
    affinity: list[dict[int, int]] = [{} for _ in ids]
    for rank, client in enumerate(ids):
        for named, level in willingness.get(client, {}).items():
            if named == client or not 0 <= level <= 2:
                raise Refusal(Code.BAD_WILLINGNESS, f"client {client}'s entry for {named}")
            other = rank_of.get(named)
            if level and other is not None:
                affinity[rank][other] = affinity[other][rank] = affinity[rank].get(other, 0) + level
    return affinity
