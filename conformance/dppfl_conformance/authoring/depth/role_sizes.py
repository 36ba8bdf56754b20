"""The client and the member in tasks with one large count."""

from collections.abc import Iterator, Mapping, Sequence

from dppfl_conformance.authoring.common import ALONE, asked, small_config, started
from dppfl_conformance.cases import Case
from dppfl_conformance.comparison.deciding_rules import rules_of_role
from dppfl_conformance.playing.tampering import Tampering, flips, sets, silent
from dppfl_conformance.playing.task import PlayedTask
from dppfl_conformance.samples import noise, reals
from dppfl_spec import Phase, Profile

_CATCHES = "a narrow type, a decimal key, a page or a buffer that a small task never fills"
SPARSE_IDS = (9, 10, 63, 64, 99, 100, 255, 256, 265, 9999, 10_000, 16_393, 19_999)
"""On both sides of each boundary, and some equal in their low bits."""


def cases() -> Iterator[Case]:
    for profile in Profile:
        for part in (_ids, _crowd, _committee, _chunks, _rounds, _attempts, _twins):
            yield from part(profile)
    yield from _many_missing()


def _through(
    task: PlayedTask,
    name: str,
    parties: Sequence[int],
    mishaps: Mapping[Phase, Mapping[int, Tampering]] | None = None,
    since: Phase = Phase.JOIN,
) -> Iterator[Case]:
    """What each of `parties` sends in each phase of one attempt."""
    attempt, is_asking = task.round.attempt, False
    while (round := task.round).phase is not Phase.DONE and round.attempt == attempt:
        is_asking |= round.phase is since
        for party in parties if is_asking else ():
            if party in round.expected:
                rules = rules_of_role(task.config.role(party), task.config.profile, round.phase)
                moment = f"{name}-{round.phase.lower()}-{party}"
                yield asked(task, party, moment, " ".join(rules), _CATCHES)
        if round.phase is Phase.RELEASE:
            return
        task.turn((mishaps or {}).get(round.phase))


def _ids(profile: Profile) -> Iterator[Case]:
    weights = tuple(1 + n % 7 for n in range(20_000))
    task = PlayedTask(small_config("ids", profile, 20_000, weights=weights, max_participants=13))
    task.willingness = {9: {19_999: 2, 256: 2}, 256: {9: 2, 19_999: 2}, 10: {10_000: 1}}
    task.start(SPARSE_IDS)
    yield asked(task, 9 + 512, "size/ids-not-invited", "CLIENT-1", _CATCHES)
    task.speak(9)
    mishaps: dict[Phase, dict[int, Tampering]] = {
        Phase.DEAL: {63: silent},
        Phase.OPEN: dict.fromkeys([10, 256, 10_000], silent),
    }
    yield from _through(task, "size/ids", (265, 19_999, 20_002), mishaps)
    task = started("row", profile, 20_000, max_participants=2, **ALONE)
    task.willingness[1] = {n: n % 3 for n in range(19_999, 1, -1)}
    yield asked(task, 1, "size/row", "CLIENT-2", _CATCHES)


def _crowd(profile: Profile) -> Iterator[Case]:
    for count in (70, 1030):
        task = started(f"crowd of {count}", profile, count, parameters=1, **ALONE)
        parties = (count - 1, count) if count < 100 else (count,)
        since = Phase.DEAL if count < 100 else Phase.RELEASE
        yield from _through(task, f"size/{count}-clients", parties, since=since)
    task = started("many named", profile, 260, parameters=1, **ALONE)
    task.turn()
    task.turn({n: flips("commitments", 0) for n in range(260) if n not in (5, 128)})
    task.until(Phase.VERIFY)
    yield asked(task, 260, "size/258-named", "MEMBER-2", _CATCHES)


def _many_missing() -> Iterator[Case]:
    task = started("many missing", Profile.PAPER, 260, parameters=1, committee_size=2)
    mishaps = {Phase.OPEN: dict.fromkeys(range(2, 260), silent)}
    for made in _through(task, "size/258-missing", (261,), mishaps, Phase.RECOVER):
        yield from () if "verify" in made.name else (made,)


def _committee(profile: Profile) -> Iterator[Case]:
    shapes = [(16, 16), (16, 11), (12, 2)] if profile is Profile.PAPER else [(7, 4), (7, 7), (6, 1)]
    for size, threshold in shapes:
        name = f"{threshold}-of-{size}"
        task = started(f"committee {name}", profile, 2, committee_size=size, threshold=threshold)
        away = range(3, 3 + size - task.config.quorum)
        mishaps = {Phase.JOIN: dict.fromkeys(away[:1], silent), Phase.OPEN: {0: silent}}
        mishaps[Phase.RECOVER] = dict.fromkeys(range(2, 10) if threshold == 2 else away, silent)
        yield from _through(task, f"size/{name}", (1, size + 1), mishaps, Phase.DEAL)


def _chunks(profile: Profile) -> Iterator[Case]:
    most = 4096 if profile is Profile.PAPER else 1030
    shapes = [(23, 2), (16, 16), (32, 16), (517, 2), (most, 1), (16_387, 2**18), (2**18 + 3, 2**18)]
    for parameters, chunk_size in (*shapes, (2**14, 2**12), (2**16, 2**16)):
        name = f"{parameters}-in-chunks-of-{chunk_size}"
        task = started(name, profile, 3, parameters=parameters, chunk_size=chunk_size)
        values = reals("long", 61, 9) if parameters < 2**18 else [0.0]
        update = (values * parameters)[: parameters - 1]
        task.updates = {client: [*update, 1.5] for client in task.config.clients}
        for made in _through(task, f"size/{name}", (2, 5), since=Phase.DEAL):
            adds_nothing = "-open-" in made.name or (parameters == most and "-verify-" in made.name)
            adds_nothing |= parameters == 2**16 and made.name.split("-")[-2] in (
                "upload",
                "release",
            )
            yield from () if adds_nothing else (made,)


def _rounds(profile: Profile) -> Iterator[Case]:
    for number, interval in [(257, 256), (65_536 * 3, 65_536), (65_539, 3), (2**32 - 1, 2**32 - 1)]:
        scoring = {"reputation_interval": interval, "validation_size": 2**32 - 1}
        task = PlayedTask(small_config(f"round {number}", profile, 2, **scoring, **ALONE))
        task.skip_to_round(number)
        task.model_digest, task.correct[1] = noise("a late model"), 2**32 - 2
        task.start()
        yield from _through(task, f"size/round-{number}", (1, 2))


def _attempts(profile: Profile) -> Iterator[Case]:
    task = started("attempts", profile, 5, max_attempts=16, weights=(1, 2, 9, 3, 4))
    task.until(Phase.VERIFY)
    task.turn(dict.fromkeys(task.config.members, sets(named=(2,))))
    while task.round.attempt < 16:
        task.turn(dict.fromkeys(task.config.members, silent))
    yield from _through(task, "history/attempt-16", (3, 7), {Phase.OPEN: {0: silent}})


def _twins(profile: Profile) -> Iterator[Case]:
    """One task, round and attempt, on two ledgers."""
    for twin in ("first", "second"):
        task = started("twins", profile, 3)
        task.seeds = {party: noise(f"{twin} {party}") for party in task.config.parties}
        task.updates[1] = reals(twin, 3)
        for made in _through(task, f"history/{twin}-twin", (1, 4), {Phase.OPEN: {0: silent}}):
            yield made.model_copy(update={"catches": "keeping something from an earlier request"})
