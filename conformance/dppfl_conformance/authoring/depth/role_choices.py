"""Moments at which a client or a member picks among candidates, and another pick would show."""

from collections.abc import Iterator, Mapping, Sequence
from math import nan

from dppfl_conformance.authoring.common import CHECKING, DEALING, asked, started
from dppfl_conformance.cases import Case
from dppfl_conformance.playing.scattered_round import scattered_round
from dppfl_conformance.playing.tampering import (
    Tampering,
    declines,
    edited,
    flips,
    reseals,
    shifts,
    silent,
    together,
)
from dppfl_conformance.playing.task import PlayedTask
from dppfl_conformance.samples import noise, vector, words
from dppfl_reference import Party
from dppfl_spec import MODULUS, Close, Outgoing, Phase, Profile, parse_elements
from dppfl_spec import equations as eq

_SCATTERED_ROUNDS = 8


def cases() -> Iterator[Case]:
    for profile in Profile:
        for part in (_interleaved, _own_concerns, _reopened):
            yield from part(profile)
        for role in ("client", "member"):
            for number in range(_SCATTERED_ROUNDS):
                name = f"{profile}/coincidence/scattered-{number}"
                yield from scattered_round(name, profile, role, 300 if number % 2 else 16)
    for scenario in (_which_shares, _which_source, _odd_seeds, _each_set):
        yield from scenario()


def _interleaved_task(name: str, profile: Profile) -> PlayedTask:
    weights = (3, 5, 2, 90, 7, 4, 6, 1, 9)
    task = started(name, profile, 9, committee_size=5, weights=weights)
    wishes = {0: (4, 7), 4: (0, 7), 7: (0, 4), 1: (6,), 2: (5,), 3: (8,)}
    task.willingness = {client: dict.fromkeys(row, 2) for client, row in wishes.items()}
    task.turn({10: silent})
    assert task.round.groups == ((0, 4, 7), (1, 6), (2, 5), (3, 8))
    return task


def _interleaved(profile: Profile) -> Iterator[Case]:
    catches = "walking U group by group, or taking a position for an id"
    task = _interleaved_task("interleaved", profile)
    for client in (0, 4, 7, 6):
        yield asked(
            task, client, f"coincidence/deal-{client}", f"CLIENT-3 {DEALING[profile]}", catches
        )
    task.turn({8: silent})
    for client in (0, 4, 7, 6):
        yield asked(task, client, f"coincidence/upload-{client}", "CLIENT-4 ENCODE-4", catches)
    task.turn()
    if profile is Profile.PAPER:
        task.turn(dict.fromkeys([1, 4, 5, 7], silent))
        yield asked(task, 12, "coincidence/recover", "PAPER-5", catches)
        task.turn({9: silent})
    yield asked(task, 12, "coincidence/verdict", f"{CHECKING[profile]} MEMBER-2", catches)
    task.turn()
    yield asked(task, 12, "coincidence/release", f"MEMBER-3 {CHECKING[profile]}", catches)

    task = _interleaved_task("interleaved and bad", profile)
    task.turn(dict.fromkeys([7, 1, 4, 5, 3], flips("commitments", 0)))
    task.turn({8: declines})
    task.until(Phase.VERIFY)
    yield asked(task, 12, "coincidence/verdict-that-names", "MEMBER-2", catches)

    for dealer, position in [(0, 0), (7, 1), (7, 0)]:
        task = _interleaved_task(f"bad share {dealer} {position}", profile)
        task.turn({dealer: flips("to_partners", position)})
        name = f"choice/envelope-{position}-of-{dealer}-is-bad"
        yield asked(task, 4, name, "CLIENT-5 CLIENT-4", "looking at another envelope than its own")


def _own_concerns(profile: Profile) -> Iterator[Case]:
    task = started("own concerns", profile, 4, committee_size=4)
    right, wrong = (task.model_digest, [0.5, 1, 2]), (noise("another model"), [nan] * 3)
    catches = "checking the model or the update in a phase that does not, or before its turn"
    task.speak(0)
    task.model_digest, task.updates[0] = wrong
    yield asked(task, 0, "choice/joined-with-another-model", "CLIENT-1", catches)
    task.model_digest, task.updates[1] = right[0], wrong[1]
    yield asked(task, 1, "choice/join-with-nan", "CLIENT-2", catches)
    task.updates[0] = task.updates[1] = right[1]
    task.turn({7: silent})
    yield asked(task, 7, "choice/did-not-join", "MEMBER-1", "speaking without being expected")
    while (phase := task.round.phase) in (Phase.DEAL, Phase.UPLOAD, Phase.OPEN):
        task.model_digest = wrong[0]
        task.updates[1] = right[1] if phase is Phase.UPLOAD else wrong[1]
        yield asked(task, 1, f"choice/{phase.lower()}-with-another-model", "CLIENT-2", catches)
        task.updates[1] = right[1]
        for index in (0, 1, 2):
            task.speak(index)
        task.speak(3, silent if phase is Phase.OPEN else None)
        task.accept(task.config.coordinator, Close(**task.position))
        yield asked(task, 3, f"choice/{phase.lower()}-is-closed", "CLIENT-1", "speaking too late")
        task.move_on()
    while (phase := task.round.phase) is not Phase.DONE:
        yield asked(task, 7, f"choice/not-in-{phase.lower()}", "MEMBER-1", "speaking unexpected")
        task.speak(5)
        yield asked(task, 5, f"choice/spoke-in-{phase.lower()}", "MEMBER-1", "speaking twice")
        task.turn()


def _reopened(profile: Profile) -> Iterator[Case]:
    task = started("reopened", profile, 2, committee_size=4)
    task.until(Phase.VERIFY)
    task.turn({5: silent})
    task.turn({2: shifts(), 5: silent})
    assert task.round.tallied
    catches = "taking a RELEASE that is open again for a new phase, or for one that is over"
    yield asked(task, 5, "history/release-after-a-tally", "MEMBER-3 MEMBER-1", catches)
    yield asked(task, 3, "history/released-before-a-tally", "MEMBER-1", catches)


def _deals_shares(task: PlayedTask, shares: Mapping[int, bytes]) -> Tampering:
    """By point, shares that match their hashes, whatever they are."""

    def tamper(party: Party, outgoing: Sequence[Outgoing]) -> Sequence[Outgoing]:
        hashes = list(dict(outgoing[0].message)["commitments"])
        for x, share in shares.items():
            hashes[x] = eq.derive("share hash", share, party.round.context, party.index, x)
            outgoing = reseals("escrow", task.config.members[x - 1], share)(party, outgoing)
        return [edited(outgoing[0], commitments=tuple(hashes))]

    return tamper


def _true_share(task: PlayedTask, x: int) -> bytes:
    member = task.party(task.config.members[x - 1])
    envelopes = dict(task.honest(0)[0].message)["to_members"]
    return member.open_mine("escrow", 0, task.round.members, envelopes) or b""


def _rebuilding(
    task: PlayedTask, name: str, catches: str, members: Sequence[int], away: Sequence[int] = ()
) -> Iterator[Case]:
    """Client 0 leaves after uploading."""
    task.turn()
    task.turn({0: silent})
    yield asked(task, members[0], f"choice/{name}-recover", "PAPER-5", catches)
    task.turn(dict.fromkeys(away, silent))
    for member in members:
        yield asked(task, member, f"choice/{name}-verdict-{member}", "PAPER-6 SHAMIR-2", catches)


def _which_shares() -> Iterator[Case]:
    catches = "rebuilding from other shares than the τ valid ones of lowest point"
    for size, wrong, away in [
        (5, [5], []),
        (5, [3], []),
        (5, [2], []),
        (5, [4], [2]),
        (12, [10, 11], [2]),
    ]:
        name = f"point-{wrong[0]}-of-{size}-is-off"
        task = started(name, Profile.PAPER, 2, committee_size=size)
        task.turn()
        task.turn({0: _deals_shares(task, {x: vector(f"off {x}", 9) for x in wrong})})
        yield from _rebuilding(task, name, catches, (wrong[0] + 1, 2), away)

    catches = "taking a share for valid because its hash is right, though it is not in the field"
    for name, point in [("own-share-past-q", 1), ("second-share-past-q", 2)]:
        task = started(name, Profile.PAPER, 2, committee_size=3, threshold=2)
        task.turn()
        *others, last = parse_elements(_true_share(task, point)).tolist()
        outside = words([*others, MODULUS if point == 1 else last + MODULUS])
        task.turn({0: _deals_shares(task, {point: outside})})
        task.turn()
        task.turn({0: silent})
        yield asked(task, point + 1, f"choice/{name}-recover", "PAPER-5", catches)
        forwarding = together(
            *(reseals("recover", m, outside) for m in (2, 3, 4) if m != point + 1)
        )
        task.turn({point + 1: forwarding} | ({4: silent} if point == 2 else {}))
        yield asked(task, 2, f"choice/{name}-verdict", "PAPER-5 PAPER-6", catches)


def _which_source() -> Iterator[Case]:
    task = started("which source", Profile.PAPER, 4, committee_size=4)
    task.turn()
    task.turn({1: flips("to_members", 0), 2: flips("commitments", 1), 3: flips("to_members", 0)})
    task.turn()
    task.turn({0: flips("to_members", 1), 1: silent, 2: silent})
    task.turn({5: silent})
    catches = "falling back on the escrow of a client that opened, or needing its own share"
    for member in (4, 5):
        yield asked(task, member, f"choice/which-source-{member}", "PAPER-6", catches)

    task = started("half a recover", Profile.PAPER, 2)
    task.turn()
    task.turn({0: flips("to_members", 1), 1: flips("to_members", 2)})
    task.turn()
    task.turn({0: silent, 1: silent})
    task.turn()
    catches = "throwing a whole Recover away because one of its shares is not valid"
    yield asked(task, 2, "choice/half-a-recover", "PAPER-6", catches)

    task = started("nobody to tell", Profile.PAPER, 2, committee_size=1, threshold=1)
    task.turn()
    task.turn()
    yield from _rebuilding(task, "alone", "sending no Recover when it has no envelope", (2,))


def _commits_to(seed: bytes) -> Tampering:
    def tamper(party: Party, outgoing: Sequence[Outgoing]) -> Sequence[Outgoing]:
        keys = (
            eq.derive(f"{use} key", seed, party.round.context, 0) for use in ("commitment", "mask")
        )
        commitment = eq.commit(next(keys), eq.expand(next(keys), party.config.parameters))
        _, *hashes = dict(outgoing[0].message)["commitments"]
        return [edited(outgoing[0], commitments=(commitment, *hashes))]

    return tamper


def _odd_seeds() -> Iterator[Case]:
    catches = "leaving the field check to the commitment, which a client can make match"
    for name, last in [("q", MODULUS), ("top-bit", 2**31 + 5), ("largest", MODULUS - 1)]:
        task, seed = started(f"seed of {name}", Profile.PAPER, 2), words([0] * 8 + [last])
        task.turn()
        task.turn({0: _commits_to(seed)})
        task.turn()
        task.turn({0: reseals("open", 2, seed)})
        yield asked(task, 2, f"fusion/seed-ends-in-{name}", "PAPER-6", catches)
    task, zeros = started("seed of zeros", Profile.PAPER, 2), bytes(36)
    task.turn()
    task.turn(
        {0: together(_deals_shares(task, dict.fromkeys([1, 2, 3], zeros)), _commits_to(zeros))}
    )
    yield from _rebuilding(task, "seed-of-zeros", "taking 36 zeros for no share, unchecked", (3,))
    task.turn()
    yield asked(task, 3, "choice/seed-of-zeros-release", "PAPER-6", "a zero that stands for q")


def _each_set() -> Iterator[Case]:
    task = started("each set", Profile.SUMMED, 35, parameters=1, committee_size=7, threshold=4)
    task.turn()
    task.turn({client: flips("commitments", client) for client in task.config.clients})
    task.turn()
    catches = "checking only some of the 20 seeds that it holds, or keeping sets in 32 bits"
    yield asked(task, 36, "choice/each-set", "SUMMED-3", catches)
