"""Vectors for the client and the member, with the reference playing everyone else."""

from collections.abc import Iterator, Sequence
from math import nan

from dppfl_conformance.authoring.common import CHECKING, DEALING, MASKING, asked, started
from dppfl_conformance.cases import Case
from dppfl_conformance.playing.tampering import edited, flip, flips, reseals, silent
from dppfl_conformance.samples import noise, vector
from dppfl_reference import Party
from dppfl_spec import Abandon, Close, Outgoing, Phase, Profile
from dppfl_spec import equations as eq


def cases() -> Iterator[Case]:
    for profile in Profile:
        for part in (_honest, _joining, _uploading, _once, _again, _thresholds, _bad_deals):
            yield from part(profile)
    yield from _bad_openings()
    yield from _recovery()
    yield from _bare_recovery()
    yield from _bad_recovery()
    yield from _bad_seeds()


def _honest(profile: Profile) -> Iterator[Case]:
    task = started("honest", profile, 5, parameters=5, chunk_size=2)
    yield asked(task, 1, "join", "CLIENT-2", "a key that is not derived from the seed")
    yield asked(task, 6, "join", "MEMBER-1", "a key derived from the point, not the index")
    task.turn()
    dealing, masking, checking = DEALING[profile], MASKING[profile], CHECKING[profile]
    yield asked(task, 1, "deal-in-a-pair", f"CLIENT-3 {dealing}", "a wrong label or recipient")
    yield asked(task, 3, "deal-in-a-triple", "CLIENT-3", "one share for both partners")
    yield asked(task, 5, "idle-in-deal", "MEMBER-1", "speaking in the clients' phase")
    task.turn()
    yield asked(task, 1, "upload-in-a-pair", f"CLIENT-4 {masking}", "a wrong mask or share")
    yield asked(task, 2, "upload-in-a-triple", "CLIENT-4 SHARE-1", "dealing to one partner only")
    yield asked(task, 4, "upload-by-the-last", "CLIENT-4 SHARE-2", "opening the wrong envelope")
    task.turn()
    if profile is Profile.PAPER:
        yield asked(task, 2, "open", "PAPER-4", "handing in the mask's key instead of its seed")
        task.turn()
    yield asked(task, 0, "idle-in-verify", "CLIENT-1", "speaking in the members' phase")
    yield asked(task, 7, "clean-verdict", f"MEMBER-2 {checking}", "naming an honest client")
    task.turn()
    yield asked(task, 5, "release", f"MEMBER-3 {checking}", "a wrong sum of masks")
    yield asked(task, 7, "release-by-the-last", f"MEMBER-3 {checking}", "a wrong point")
    task.speak(5)
    yield asked(task, 5, "released-already", "MEMBER-1", "a second release")


def _joining(profile: Profile) -> Iterator[Case]:
    task = started("joining", profile, 12, max_participants=3)
    task.willingness[1] = {10: 1, 2: 2, 0: 0, 11: 2}
    yield asked(task, 1, "willingness", "CLIENT-2", "a row with zeros, or sorted as text")
    yield asked(task, 5, "not-invited", "CLIENT-1", "joining without an invitation")
    task.speak(0)
    yield asked(task, 0, "joined-already", "CLIENT-1", "speaking twice in a phase")
    task.model_digest = noise("another model")
    yield asked(task, 2, "other-model", "CLIENT-2", "training on a model that the round lacks")
    task.accept(task.config.coordinator, Close(**task.position))
    yield asked(task, 1, "closed", "CLIENT-1", "speaking after the phase closed")
    yield asked(task, 12, "closed", "MEMBER-1", "speaking after the phase closed")


def _uploading(profile: Profile) -> Iterator[Case]:
    weights = (3, 7, 1, 2, 60_000)
    scoring = {"reputation_interval": 2, "validation_size": 50}
    task = started("uploading", profile, 5, weights=weights, committee_size=4, **scoring)
    task.turn({4: silent, 6: silent})
    dealing = DEALING[profile]
    yield asked(task, 0, "deal-past-a-gap", f"CLIENT-3 {dealing}", "positions taken for points")
    task.turn({2: flips("to_partners", 0)})
    task.updates[0] = [900, -9, 0.3]
    yield asked(task, 0, "weighted", "ENCODE-4", "w_max from the whole roster")
    yield asked(task, 1, "not-scored", "CLIENT-4 REP-3", "a count in a round that is not scored")
    yield asked(task, 3, "decline", "CLIENT-5", "uploading without the partner's share")
    task.updates[1][2] = task.updates[3][0] = nan
    yield asked(task, 3, "decline-first", "CLIENT-5", "looking at the update before the envelopes")
    yield asked(task, 1, "not-finite", "ENCODE-3", "hiding NaN under a mask")


def _once(profile: Profile) -> Iterator[Case]:
    """In round 2, which is scored, and without the first member."""
    scoring = {"reputation_interval": 2, "validation_size": 50}
    task = started("once", profile, committee_size=4, **scoring)
    task.accept(task.config.operator, Abandon(task=task.id, round=1))
    task.start()
    task.turn({4: silent})
    task.speak(0)
    yield asked(task, 0, "dealt-already", "CLIENT-1", "a second deal")
    task.turn({2: flips("to_partners", 0)})
    yield asked(task, 1, "scored", "CLIENT-4 REP-3", "no count in a round that is scored")
    task.speak(0)
    yield asked(task, 0, "uploaded-already", "CLIENT-1", "a second upload under one mask")
    task.speak(3)
    yield asked(task, 3, "declined-already", "CLIENT-1", "speaking again after declining")
    task.turn()
    if profile is Profile.PAPER:
        task.speak(0)
        yield asked(task, 0, "opened-already", "CLIENT-1", "opening a mask twice")
        task.turn()
    catches = "looking for its envelope at its point, not at its place among those who joined"
    yield asked(task, 6, "verdict-past-a-gap", f"{CHECKING[profile]} MEMBER-2", catches)
    task.speak(6)
    yield asked(task, 6, "judged-already", "MEMBER-1", "a second verdict")


def _again(profile: Profile) -> Iterator[Case]:
    task = started("again", profile, 3, reputation_interval=1, validation_size=50)
    task.until(Phase.UPLOAD)
    task.turn({0: silent})
    stale = "secrets that are not bound to the attempt, so that a mask is used twice"
    yield asked(task, 0, "excluded", "CLIENT-1", "joining after being excluded")
    yield asked(task, 1, "second-join", "CLIENT-2 HASH-3", stale)
    task.turn()
    yield asked(task, 1, "second-deal", "CLIENT-3 HASH-4", stale)
    task.turn()
    yield asked(task, 1, "second-upload", f"CLIENT-4 {MASKING[profile]}", stale)
    task.until(Phase.DONE)
    yield asked(task, 1, "done", "CLIENT-1", "speaking in a round that is over")
    task.model_digest = noise("model 2")
    task.start()
    task.until(Phase.UPLOAD)
    yield asked(task, 2, "second-round", "CLIENT-4 HASH-3", "the first round's model or number")


def _thresholds(profile: Profile) -> Iterator[Case]:
    for size, threshold in [(1, 1), (5, 3), (4, 4)]:
        name = f"{threshold}-of-{size}"
        task = started(name, profile, 2, committee_size=size, threshold=threshold)
        catches = "code that is right for one committee only"
        task.turn()
        yield asked(task, 0, f"deal-{name}", DEALING[profile], catches)
        task.turn()
        yield asked(task, 0, f"upload-{name}", f"MASK-1 {MASKING[profile]}", catches)
        task.until(Phase.RELEASE)
        yield asked(task, 2 + size // 2, f"release-{name}", CHECKING[profile], catches)


def _bad_deals(profile: Profile) -> Iterator[Case]:
    checking = CHECKING[profile]
    task = started("bad commitments", profile)
    task.turn()
    task.turn({1: flips("commitments", 0), 3: flips("commitments", 0)})
    task.until(Phase.VERIFY)
    yield asked(task, 6, "bad-commitments", f"MEMBER-2 {checking}", "not checking commitments")

    task = started("lost group", profile)
    task.until(Phase.UPLOAD)
    task.turn({0: silent})
    yield asked(task, 1, "partner-lost", "CLIENT-1", "opening a mask that is not in the sum")
    task.until(Phase.RELEASE)
    yield asked(task, 5, "release-over-u", "MEMBER-3", "summing over all who dealt or uploaded")

    task = started("no verdict", profile, 2, committee_size=4)
    task.turn()
    task.turn({0: flips("to_members", 1)} if profile is Profile.SUMMED else {})
    task.turn()
    if profile is Profile.PAPER:
        task.turn({0: flips("to_members", 1)})
    yield asked(task, 3, "bad-envelope", f"MEMBER-2 {checking}", "failing on a bad envelope")
    yield asked(task, 2, "bad-for-another", "MEMBER-2", "judging by another member's envelope")
    task.turn({3: silent})
    yield asked(task, 3, "no-partial-release", "MEMBER-3", "releasing a sum over part of U")


def _bad_openings() -> Iterator[Case]:
    task = started("bad openings", Profile.PAPER, 2)
    task.until(Phase.OPEN)
    task.turn({0: reseals("open", 2, vector("wrong", 9)), 1: reseals("open", 3, b"\xff" * 36)})
    yield asked(task, 2, "wrong-seed", "PAPER-6", "trusting a seed that opens")
    yield asked(task, 3, "seed-outside-the-field", "PAPER-6", "failing on a word that is ≥ q")


def _recovery() -> Iterator[Case]:
    task = started("recovery", Profile.PAPER, committee_size=5, threshold=3)
    task.turn({5: silent})
    task.until(Phase.OPEN)
    task.turn({1: silent, 2: silent})
    yield asked(task, 6, "recover", "PAPER-5", "forwarding shares of clients that did open")
    task.turn({4: silent})
    yield asked(task, 7, "verdict-after-recovery", "PAPER-6", "leaving out its own share")
    task.turn()
    yield asked(task, 8, "release-after-recovery", "PAPER-6 MEMBER-3", "positions for points")


def _bare_recovery() -> Iterator[Case]:
    task = started("bare recovery", Profile.PAPER, 2, committee_size=5)
    task.until(Phase.OPEN)
    task.turn({1: silent})
    task.turn(dict.fromkeys([2, 3, 4, 5], silent))
    yield asked(task, 3, "just-enough-shares", "PAPER-6", "demanding a quorum of shares, not τ")


def _wrong_share(party: Party, outgoing: Sequence[Outgoing]) -> Sequence[Outgoing]:
    """The first member gets a share that matches its hash, but is not on the polynomial."""
    share, hashes = vector("wrong", 9), list(dict(outgoing[0].message)["commitments"])
    hashes[1] = eq.derive("share hash", share, party.round.context, party.index, 1)
    committed = edited(outgoing[0], commitments=tuple(hashes))
    return reseals("escrow", party.round.members[0], share)(party, [committed])


def _bad_recovery() -> Iterator[Case]:
    task = started("bad shares", Profile.PAPER, 2, committee_size=5, threshold=2)
    task.turn()
    task.turn({0: reseals("escrow", 2, vector("wrong", 9)), 1: flips("to_members", 0)})
    task.turn()
    task.turn({0: silent, 1: silent})
    yield asked(task, 2, "recover-bad-shares", "PAPER-5", "forwarding a share that is not valid")
    task.turn({3: reseals("recover", 6, vector("lie", 18)), 4: flips("to_members", 3)})
    yield asked(task, 6, "bad-shares-left-out", "PAPER-6", "not checking a share's hash")

    task = started("too few shares", Profile.PAPER, 2)
    task.until(Phase.OPEN)
    task.turn({1: silent})
    task.turn({3: silent, 4: silent})
    yield asked(task, 2, "too-few-shares", "PAPER-6 MEMBER-2", "passing a client that is lost")

    task = started("off the polynomial", Profile.PAPER, 2)
    task.turn()
    task.turn({0: _wrong_share})
    task.turn()
    task.turn({0: silent})
    task.turn()
    yield asked(task, 4, "rebuilt-wrong", "PAPER-6", "not checking a rebuilt seed against C_i")


def _bad_seeds() -> Iterator[Case]:
    task = started("bad seeds", Profile.SUMMED, 2)
    task.turn()
    seeds = b"".join(task.party(0).secret("set seed", t) for t in (1, 2))
    task.turn({0: reseals("escrow", 2, flip(seeds)), 1: flips("commitments", 1)})
    task.turn()
    yield asked(task, 2, "last-seed-wrong", "SUMMED-3", "checking only the first seed")
    yield asked(task, 3, "commitment-not-held", "SUMMED-3", "checking a seed that is withheld")
