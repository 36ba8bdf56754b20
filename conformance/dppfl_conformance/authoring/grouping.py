"""Vectors for grouping. Each of the small ones states the groups that its rule should give."""

from collections.abc import Iterator, Mapping, Sequence

from dppfl_conformance.authoring.common import case
from dppfl_conformance.cases import Case
from dppfl_conformance.samples import integers
from dppfl_spec import operations as ops

_HALF = 2**31


def _input(
    scores: Mapping[int, int], rows: Mapping[int, dict[int, int]], pair: int, triple: int
) -> ops.GroupInput:
    clients = [
        ops.GroupClient(id=client, reputation=score, willingness=rows.get(client, {}))
        for client, score in scores.items()
    ]
    return ops.GroupInput(clients=tuple(clients), pair_threshold=pair, triple_threshold=triple)


def _ranked(*clients: int) -> dict[int, int]:
    """Reputations that rank the clients in this order, listed by id."""
    return {client: _HALF + 2 - clients.index(client) for client in sorted(clients)}


def _small(
    name: str,
    rules: str,
    catches: str,
    scores: Mapping[int, int],
    rows: Mapping[int, dict[int, int]],
    groups: Sequence[list[int]] | None,
    pair: int = 0,
    triple: int = 6,
) -> Case:
    made = case(ops.GROUP, name, rules, catches, _input(scores, rows, pair, triple))
    assert made.output == (groups and {"groups": groups}), (name, made.output)
    return made


def cases() -> Iterator[Case]:
    four, five, six = (_ranked(*range(count)) for count in (4, 5, 6))
    # fmt: off
    yield _small("two", "GROUP-3", "demanding willingness", _ranked(0, 1), {}, [[0, 1]])
    yield _small(
        "equal-reputations", "GROUP-1", "ties by the order given, or by ids as text",
        dict.fromkeys([10, 2, 2**32 - 1, 9], _HALF), {}, [[2, 9], [10, 2**32 - 1]],
    )
    yield _small(
        "best-chooses-first", "GROUP-1 GROUP-3", "ranking upward, by id, or as signed integers",
        _ranked(3, 1, 2, 0), {3: {2: 1}, 0: {2: 2}}, [[0, 1], [2, 3]],
    )
    yield _small(
        "both-directions", "GROUP-2", "using only the initiator's row",
        four, {0: {1: 2, 3: 1}, 3: {0: 2}}, [[0, 3], [1, 2]],
    )
    yield _small(
        "absent-client", "GROUP-2", "refusing or choosing a client who is not there",
        four, {0: {7: 2, 2: 1, 1: 0}}, [[0, 2], [1, 3]],
    )
    yield _small(
        "partner-tie", "GROUP-3", "a tie between partners broken by id",
        _ranked(0, 3, 2, 1), {0: {1: 1, 2: 1}}, [[0, 2], [1, 3]],
    )
    yield _small(
        "pair-at-threshold", "GROUP-3", "> for ≥ at the pair threshold",
        four, {0: {3: 2}}, [[0, 3], [1, 2]], 2,
    )
    yield _small(
        "initiator-skipped", "GROUP-3", "stopping at an initiator with no partner",
        four, {1: {3: 2}}, [[0, 2], [1, 3]], 1,
    )
    yield _small(
        "skipped-becomes-third", "GROUP-3 GROUP-4", "setting a skipped initiator aside",
        five, {1: {2: 2}, 2: {1: 2}, 0: {1: 2, 2: 2}}, [[0, 1, 2], [3, 4]], 3, 4,
    )
    close = {0: {1: 2, 4: 2}, 1: {0: 2, 4: 1}, 4: {0: 1, 1: 2}}
    yield _small(
        "third-at-threshold", "GROUP-4", "> for ≥, or affinity with the initiator alone",
        five, close, [[0, 1, 4], [2, 3]],
    )
    yield _small(
        "third-below-threshold", "GROUP-4", "a fixed or ignored triple threshold",
        five, close, [[0, 1], [2, 3, 4]], 0, 7,
    )
    yield _small(
        "third-tie", "GROUP-4", "a tie between thirds broken by id",
        _ranked(0, 1, 5, 4, 3, 2), {}, [[0, 1, 5], [2, 3, 4]], 0, 0,
    )
    yield _small(
        "third-at-once", "GROUP-4", "forming all pairs before any takes a third",
        five, {0: {1: 2, 2: 1}, 2: {3: 2}, 3: {2: 2}}, [[0, 1, 2], [3, 4]], 0, 1,
    )
    yield _small(
        "leftovers", "GROUP-5", "leftovers in pairs, or by id",
        _ranked(4, 0, 3, 1, 2), {}, [[0, 3, 4], [1, 2]], 5,
    )
    yield _small(
        "six-leftovers", "GROUP-5", "forming only one group of three",
        six, {}, [[0, 1, 2], [3, 4, 5]], 5,
    )
    yield _small(
        "one-left", "GROUP-6", "joining the last group formed, not the last-ranked client's",
        five, {0: {4: 2}}, [[0, 3, 4], [1, 2]],
    )
    yield _small(
        "four-split", "GROUP-6", "a group of four, or one split by id",
        _ranked(2, 0, 3, 1), {}, [[0, 2], [1, 3]], 5,
    )
    yield _small(
        "leftover-ranks-first", "GROUP-6", "putting the leftover last before the split",
        four, {1: {2: 2, 3: 2}}, [[0, 1], [2, 3]], 1, 2,
    )
    yield _small(
        "order", "GROUP-7", "groups or their clients left in the order formed",
        _ranked(10, 9, 3, 2), {}, [[2, 3], [9, 10]],
    )
    yield _small("nobody", "GROUP-8", "an empty answer", {}, {}, None)
    yield _small("alone", "GROUP-8", "a group of one, which hides nothing", {0: 1}, {}, None)
    yield _small("own-entry", "GROUP-2", "ignoring an entry for oneself", four, {1: {1: 0}}, None)
    yield _small("level-three", "GROUP-2", "accepting any level", four, {3: {0: 3}}, None)
    yield _small(
        "absent-level-three", "GROUP-2", "not checking an entry that has no effect",
        four, {3: {7: 3}}, None,
    )
    # fmt: on

    for count, pair, triple in [(7, 0, 6), (13, 3, 5), (20, 0, 6), (20, 4, 9), (31, 2, 4)]:
        name = f"crowd-{count}-{pair}-{triple}"
        scores = {c: _HALF + score for c, score in enumerate(integers(name, count, 4))}
        rows = {
            c: {j: w for j, w in enumerate(integers(f"{name} {c}", count, 3)) if w and j != c}
            for c in scores
        }
        given = _input(scores, rows, pair, triple)
        yield case(ops.GROUP, name, "GROUP-3 GROUP-4", "rules that are right only apart", given)
