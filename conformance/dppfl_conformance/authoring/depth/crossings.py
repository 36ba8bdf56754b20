"""Each way to be wrong, at each place in a list, at each moment when a rule looks again."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from dppfl_conformance.authoring.common import CHECKING, asked, finish, hollow, started
from dppfl_conformance.cases import Case
from dppfl_conformance.playing.tampering import (
    Tampering,
    flip,
    flips,
    reseals,
    rewrites,
    sets,
    shifts,
    silent,
    together,
)
from dppfl_conformance.playing.task import PlayedTask
from dppfl_conformance.samples import Dice, vector, words
from dppfl_spec import MODULUS, Abandon, Close, Phase, Profile, Resume, Status

Mishaps: TypeAlias = Mapping[Phase, Tampering]

_NO_SHARES = {
    "zeros": bytes(36),
    "another-share": vector("another share", 9),
    "ending-in-q": vector("another share", 8) + words([MODULUS]),
    "all-ones": b"\xff" * 36,
}


def cases() -> Iterator[Case]:
    for profile in Profile:
        yield from _bad_at_release(profile)
        yield _late_releases(profile)
        yield _abandoned_at_each_moment(profile)
    yield from _one_bad_share()


def _bad_contributions(task: PlayedTask, member: int) -> dict[str, Mishaps]:
    """What a client does to make its contribution bad for the first member, `member`."""
    closed = flips("to_members", 0)
    if task.config.profile is Profile.SUMMED:
        last = task.config.committee_size - 1
        return {
            "escrow-is-closed": {Phase.DEAL: closed},
            "last-seed-is-wrong": {Phase.DEAL: rewrites(task.party, "escrow", member, flip)},
            "first-hash-is-wrong": {Phase.DEAL: flips("commitments", 1)},
            "last-hash-is-wrong": {Phase.DEAL: flips("commitments", last)},
        }
    wrong = flips("commitments", 0)
    return {
        "open-is-closed": {Phase.OPEN: closed},
        "open-is-another-seed": {Phase.OPEN: reseals("open", member, _NO_SHARES["another-share"])},
        "open-is-not-in-the-field": {Phase.OPEN: reseals("open", member, _NO_SHARES["all-ones"])},
        "commitment-is-wrong": {Phase.DEAL: wrong},
        "rebuilt-commitment-is-wrong": {Phase.DEAL: wrong, Phase.OPEN: silent},
        "too-few-shares": {Phase.DEAL: flips("commitments", 2, 3, 4), Phase.OPEN: silent},
    }


def _bad_at_release(profile: Profile) -> Iterator[Case]:
    """The other members' verdicts are clean, so RELEASE comes whatever this one found."""
    catches = "trusting in RELEASE that VERIFY has checked everything"

    def fresh() -> PlayedTask:
        return started("bad at release", profile, 3, committee_size=4, threshold=2)

    for number, way in enumerate(_bad_contributions(fresh(), 3)):
        for own, verdict in [("no-verdict", silent), ("a-clean-verdict", sets(named=()))]:
            task, client = fresh(), (number + (verdict is silent)) % 3
            mishaps = _bad_contributions(task, 3)[way]
            while (phase := task.round.phase) is not Phase.VERIFY:
                task.turn({client: mishaps[phase]} if phase in mishaps else {})
            rules = CHECKING[profile]
            if verdict is silent:
                yield asked(
                    task, 3, f"choice/{way}", f"{rules} MEMBER-2", "a check that is left out"
                )
            task.turn(dict.fromkeys(task.config.members, sets(named=())) | {3: verdict})
            yield asked(task, 3, f"choice/{way}-after-{own}", f"MEMBER-3 {rules}", catches)


def _one_bad_share() -> Iterator[Case]:
    """Member 3 needs the two good shares of member 4, and the one good share of member 5."""
    catches = "letting one share that is not valid spoil the shares beside it"
    for way, bad in _NO_SHARES.items():
        for place in range(3):
            span = slice(36 * place, 36 * place + 36)

            def all_but(plain: bytes, span: slice = span, bad: bytes = bad) -> bytes:
                return plain[: span.start] + bad + plain[span.stop :]

            def only(plain: bytes, span: slice = span, bad: bytes = bad) -> bytes:
                return (bad * 3)[: span.start] + plain[span] + (bad * 3)[span.stop :]

            task = started(f"{way} at {place}", Profile.PAPER, 3, committee_size=3, threshold=2)
            task.turn()
            task.turn({place: reseals("escrow", 4, bad)})
            task.turn()
            task.turn(dict.fromkeys(task.config.clients, silent))
            name = f"choice/{way}-as-share-{place}"
            yield asked(task, 4, f"{name}-recover", "PAPER-5", catches)
            changes = {4: all_but, 5: only}
            task.turn({m: rewrites(task.party, "recover", 3, f) for m, f in changes.items()})
            yield asked(task, 3, f"{name}-verdict", "PAPER-6 PAPER-5", catches)


def _abandoned_at_each_moment(profile: Profile) -> Case:
    task = hollow("history/abandoned-at-each-moment", profile, 2, max_failed_rounds=99)
    for phase in (Phase.JOIN, Phase.DEAL, Phase.UPLOAD, Phase.VERIFY, Phase.RELEASE):
        for closed in (False, True):
            task.start()
            task.until(phase)
            for index in task.round.expected:
                task.speak(index)
            if closed:
                task.accept(task.config.coordinator, Close(**task.position))
            task.accept(task.config.operator, Abandon(task=task.id, round=task.round.number))
            task.script.read()
    return finish(task, "TASK-4 TASK-3", "leaving a field of the header as the last phase had it")


def _late_releases(profile: Profile) -> Case:
    """Members release one by one, wrong here and there, and RELEASE is tallied after each."""
    settings = {"committee_size": 7, "threshold": 2, "chunk_size": 1, "max_failed_rounds": 99}
    task, dice = hollow("history/late-releases", profile, 2, **settings), Dice(f"late {profile}")
    task.script.read_every, config = 99, task.config
    for number in range(1, 17):
        task.sums = [0, 2 * config.bound + (number % 4 == 0), 1]
        task.start()
        task.until(Phase.RELEASE)
        for heard, member in enumerate(dice.shuffled(config.members), 1):
            chunks = [0] if heard == 1 else [n for n in range(3) if dice.one_in(6)]
            task.speak(member, together(*(shifts(dice.between(1, 2), n) for n in chunks)))
            if heard >= config.quorum:
                task.move_on()
                task.script.read()
            if task.round.phase is Phase.DONE:
                break
        else:
            task.accept(config.operator, Abandon(task=task.id, round=number))
        if task.state.task.status is not Status.READY:
            task.accept(config.operator, Resume(task=task.id, round=number))
    return finish(task, "ROUND-9 ROUND-8", "keeping a finding or a dissenter of an earlier tally")
