"""Grouping is a partition into twos and threes, for every small case."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import combinations, product
from unittest.mock import patch

from dppfl.protocol import grouping as implementation
from dppfl_spec.equations import Candidate
from dppfl_spec.equations import grouping as spec

from .claims import Claim, Control, demand

_MOST_CLIENTS = 7
_ALL_THRESHOLDS = tuple(product(range(6), range(10)))
_TABLES = (
    # Clients, the affinities s_ij, and the pairs (τ₂, τ₃).
    (2, range(5), _ALL_THRESHOLDS),
    (3, range(5), _ALL_THRESHOLDS),
    (4, range(5), ((0, 6),)),
    (5, (0, 3), ((0, 6), (0, 3), (3, 3), (3, 6))),
)


def _demand_partition(groups: Sequence[Sequence[int]], clients: int) -> None:
    placed = sorted(client for group in groups for client in group)
    is_partition = placed == list(range(clients)) and all(len(group) in (2, 3) for group in groups)
    demand(is_partition, f"{clients} clients are grouped as {groups}")


class _Choices:
    """Stands in for the choice of a partner, and over many runs makes every sequence of choices."""

    def __init__(self) -> None:
        self._untried: list[list[int]] = [[]]
        self._script: list[int] = []
        self._position = 0

    def runs(self) -> Iterator[None]:
        while self._untried:
            self._script, self._position = self._untried.pop(), 0
            yield

    def __call__(
        self, group: Sequence[Candidate], unassigned: Sequence[Candidate], threshold: int
    ) -> Candidate | None:
        options = [None, *(candidate for candidate in unassigned if candidate not in group)]
        if self._position == len(self._script):
            self._untried += [[*self._script, other] for other in range(1, len(options))]
            self._script.append(0)
        self._position += 1
        return options[self._script[self._position - 1]]


def _every_choice() -> str:
    cases = 0
    for clients in range(2, _MOST_CLIENTS + 1):
        candidates, choices = [Candidate(client, 0, {}) for client in range(clients)], _Choices()
        with patch.object(spec, "_favourite", choices):
            for _ in choices.runs():
                _demand_partition(spec.form_groups(candidates, 0, 0), clients)
                cases += 1
    return f"{cases:,} sequences of choices"


def _willingness(clients: int, affinities: Iterable[int]) -> Iterator[dict[int, dict[int, int]]]:
    pairs = list(combinations(range(clients), 2))
    for table in product(affinities, repeat=len(pairs)):
        rows: dict[int, dict[int, int]] = {client: {} for client in range(clients)}
        for (i, j), affinity in zip(pairs, table, strict=True):
            rows[i][j], rows[j][i] = affinity // 2, affinity - affinity // 2
        yield rows


def _every_table() -> str:
    cases = 0
    for clients, affinities, thresholds in _TABLES:
        # Ranks that differ from the order of ids, with ties.
        reputations = {client: client % 2 for client in range(clients)}
        for rows in _willingness(clients, affinities):
            candidates = [Candidate(client, reputations[client], rows[client]) for client in rows]
            for pair, triple in thresholds:
                groups = spec.form_groups(candidates, pair, triple)
                _demand_partition(groups, clients)
                theirs = implementation.form_groups(reputations, rows, pair, triple)
                demand(theirs == groups, f"the spec gives {groups}, the implementation {theirs}")
                cases += 1
    return f"{cases:,} cases"


def _never_splitting_four() -> None:
    def place_last(groups: list[list[Candidate]], leftover: Candidate) -> list[list[Candidate]]:
        return [*groups[:-1], [*groups[-1], leftover]]

    with patch.object(spec, "_place_last", place_last):
        _every_choice()


def _with_rank(sign: int) -> None:
    with patch.object(spec, "_rank", lambda candidate: (sign * candidate.reputation, candidate.id)):
        _every_table()


CLAIMS = (
    Claim(
        "Grouping is a partition into twos and threes, whoever is chosen",
        f"The spec's form_groups for 2 to {_MOST_CLIENTS} clients, with each choice of a partner "
        "or a third ranging over nobody and every other unassigned client. That takes in every "
        "willingness, threshold and ranking.",
        _every_choice,
        [Control("a group of four is not split", _never_splitting_four)],
    ),
    Claim(
        "The spec and the implementation form the same partition",
        "Under one ranking: 2 and 3 clients with every table of affinities and all thresholds; 4 "
        "with every table at the default thresholds; 5 with affinities of 0 or 3, at four pairs "
        "of thresholds.",
        _every_table,
        [Control("the lowest reputation goes first", partial(_with_rank, 1), "implementation")],
    ),
)
