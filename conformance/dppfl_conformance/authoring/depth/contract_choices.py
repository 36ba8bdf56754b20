"""Scripts in which the contract picks among candidates, and another pick would show."""

from collections.abc import Iterator
from itertools import combinations

from dppfl_conformance.authoring.common import ALONE, finish, hollow
from dppfl_conformance.cases import Case
from dppfl_conformance.playing.tampering import (
    Tampering,
    declines,
    edited,
    flip,
    sets,
    shifts,
    silent,
    together,
    with_payload,
)
from dppfl_conformance.samples import words
from dppfl_spec import MODULUS, Abandon, Close, Code, Decline, Outgoing, Phase, Preference, Profile


def cases() -> Iterator[Case]:
    for profile in Profile:
        for script in (_causes, _exclusions, _votes, _releases, _liars, _shapes):
            yield script(profile)


def _causes(profile: Profile) -> Case:
    """Five interleaved triples, in which every position is once the one that is lost."""
    weights = tuple(90 if client == 12 else 1 + client for client in range(17))
    task = hollow("choice/causes", profile, 17, weights=weights, **ALONE)
    task.willingness = {c: {j: 2 for j in range(c % 5, 15, 5) if j != c} for c in range(15)}
    task.start()
    task.turn()
    task.turn({12: silent, 7: silent, 13: silent})
    task.note("another cause than the smallest lost client, or a new w_max")
    task.turn({5: declines, 10: silent, 6: silent, 11: declines, 14: declines, 4: declines})
    task.note("preferring a silent client to one that declined, as the cause")
    task.until(Phase.DONE)
    return finish(task, "ROUND-4", "naming the wrong client as the cause of a loss")


def _exclusions(profile: Profile) -> Case:
    weights = (9, 8, 7, 6, 5, 4, 3, 2, 1, 1)
    task = hollow("choice/exclusions", profile, 10, weights=weights, max_attempts=6, **ALONE)
    task.start()
    for phase, mishaps in [
        (Phase.JOIN, {1: silent}),
        (Phase.DEAL, {0: silent}),
        (Phase.UPLOAD, {1: silent, 4: declines}),
        (Phase.UPLOAD, {5: silent}),
    ]:
        task.until(phase)
        task.turn(mishaps)
        task.until(Phase.VERIFY)
        task.turn({10: silent})
        task.note("excluding by the last attempt's losses alone, or by a client's last loss")
    join = task.honest(2)[0]
    task.refuse(Code.NOT_EXPECTED, 0, join, "taking back a client that was excluded long ago")
    task.until(Phase.DONE)
    task.start()
    task.turn()
    return finish(task, "ROUND-7", "a wrong set of clients in a later attempt")


def _votes(profile: Profile) -> Case:
    """Seven members with a quorum of five, so that three votes convict."""
    threshold = 5 if profile is Profile.PAPER else 3
    task = hollow(
        "choice/votes", profile, 13, committee_size=7, threshold=threshold, max_attempts=4
    )
    task.script.read_every = 2
    task.start()
    table: list[tuple[list[int], list[tuple[int, ...] | None]]] = [
        ([], [(11,), (2, 10, 11), (2, 9, 11), (10,), ()]),
        ([13, 14], [(12,), (3, 12), (3, 4), (3,), None]),
        ([], [None, (0, 1), None]),
        ([], [(5,), (), (5, 6)]),
    ]
    for away, verdicts in table:
        task.turn(dict.fromkeys(away, silent))
        task.until(Phase.VERIFY)
        words_of = zip(task.round.members, verdicts, strict=False)
        task.turn({m: silent if named is None else sets(named=named) for m, named in words_of})
        task.note("counting votes against those heard or joined, and not against h − Q")
        task.script.read()
    task.until(Phase.DONE)
    task.start()
    task.until(Phase.VERIFY)
    task.turn({13: sets(named=(5,)), 14: sets(named=(6,)), 15: sets(named=(6, 7))})
    task.note("keeping the votes of a VERIFY that ended well")
    return finish(task, "ROUND-6", "a wrong line between FAULTY and DISPUTED")


def _releases(profile: Profile) -> Case:
    """One round for each way to lie. The member at point 2 never joins."""
    settings = {"committee_size": 7, "chunk_size": 19, "parameters": 37, "max_failed_rounds": 99}
    task = hollow("choice/releases", profile, 2, **settings)
    task.script.read_every = 6
    cancelling = together(shifts(1, 0, 0), shifts(-1, 0, 1))
    table: list[dict[int, Tampering]] = [
        {2: shifts(1, 0, 9)},
        {4: cancelling},
        {8: shifts(2**16, 1), 2: silent},
        {2: shifts(1, 1, 0), 4: shifts(1, 1, 0)},
        {5: shifts(1, 0, 3), 6: shifts(1, 0, 4)},
        {5: together(shifts(1, 0), shifts(1, 1))},
        dict.fromkeys([2, 4, 5], shifts()),
        dict.fromkeys([2, 4, 5, 6, 7], shifts()),
    ]
    for lies in table:
        task.start()
        task.turn({3: silent})
        task.until(Phase.RELEASE)
        task.turn(lies)
        task.script.read()
        if task.round.phase is Phase.RELEASE:
            close = Close(**task.position)
            task.refuse(Code.NO_QUORUM, task.config.coordinator, close, "summing again in vain")
            task.accept(task.config.operator, Abandon(task=task.id, round=task.round.number))
    return finish(task, "ROUND-8 SHAMIR-3 ROUND-9", "trusting or blaming the wrong releases")


def _liars(profile: Profile) -> Case:
    """As many liars as the quorum allows, in every placing."""
    threshold = 5 if profile is Profile.PAPER else 3
    task = hollow("choice/liars", profile, 2, committee_size=7, threshold=threshold, parameters=1)
    task.script.read_every = 99
    for liars in combinations(task.config.members, 7 - task.config.quorum):
        task.start()
        task.until(Phase.RELEASE)
        task.turn(dict.fromkeys(liars, shifts()))
        assert task.round.dissenters == liars
        task.script.read()
    return finish(task, "ROUND-8 SHAMIR-3", "trying only some sets of releases")


def _shapes(profile: Profile) -> Case:
    """Each list is wrong at its start, in its middle and at its end."""
    settings = {"committee_size": 5, "chunk_size": 1, "max_participants": 5}
    task = hollow("choice/shapes", profile, 9, **settings)
    task.script.read_every, refuse, catches = 9, task.refuse, "checking only a part of a list"
    opening = Outgoing(task.opening())
    for invited in [(1, 3, 2, 4), (1, 3, 3, 4), (1, 2, 3, 4, 9), (1, 2, 2**16 + 3), (1, 2**31)]:
        refuse(Code.BAD_SAMPLE, task.config.coordinator, edited(opening, invited=invited), catches)
    task.start((1, 3, 4, 6, 8))
    for row in [
        [(0, 1), (2, 3), (5, 1)],
        [(0, 1), (2, 0), (2, 0)],
        [(0, 1), (5, 0), (2, 0), (7, 1)],
        [(0, 1), (3, 0), (5, 1)],
        [(0, 1), (9, 0)],
        [(0, 1), (2**31, 1)],
        [(0, 255)],
    ]:
        entries = tuple(Preference(client=client, level=level) for client, level in row)
        refuse(Code.BAD_WILLINGNESS, 3, edited(task.honest(3)[0], willingness=entries), catches)
    task.turn({10: silent})
    while (phase := task.round.phase) is not Phase.DONE:
        sender = task.round.expected[-2]
        *chunks, sent = task.honest(sender)
        for chunk in chunks:
            for word in (MODULUS, 2**32 - 1):
                refuse(Code.NOT_IN_FIELD, sender, with_payload(chunk, words([word])), catches)
            task.accept(sender, chunk)
        refuse(Code.BAD_PAYLOAD, sender, Outgoing(sent.message, bytes(4)), "ignoring a payload")
        for field, items in sent.message:
            for code, wrong in _wrong_lists(field, items):
                refuse(code, sender, edited(sent, **{field: wrong}), catches)
        if phase is Phase.UPLOAD:
            task.accept(8, Decline(**task.address))
            refuse(Code.CONFLICT, 8, sent, "an Upload after a Decline")
            task.accept(8, chunks[0], "refusing a chunk after its sender was heard", "SUBMIT-1")
        task.turn({1: silent, 3: silent} if phase is Phase.OPEN else {})
    return finish(task, "SUBMIT-3 SUBMIT-4 SUBMIT-2 SUBMIT-6", catches)


def _wrong_lists(field: str, items: tuple[bytes, ...]) -> Iterator[tuple[Code, object]]:
    if field == "named":
        yield from ((Code.BAD_VERDICT, named) for named in [(1, 2, 3), (1, 3, 3), (1, 9), (1, 259)])
    if field in ("commitments", "to_partners", "to_members", "manifest"):
        yield from ((Code.BAD_SHAPE, wrong) for wrong in [(), items[1:], (*items, items[0])])
        for n, item in enumerate(items if field != "commitments" else ()):
            wrong = flip(item) if field == "manifest" else item + b"\0"
            code = Code.INCOMPLETE if field == "manifest" else Code.BAD_SHAPE
            yield code, (*items[:n], wrong, *items[n + 1 :])
    if field.startswith("to_") and len(items) > 1:
        yield Code.BAD_SHAPE, (items[0][:-1], items[1] + b"\0", *items[2:])
        yield Code.BAD_SHAPE, tuple(item + bytes(36) for item in items)
