"""Scripts for the contract with one large count."""

from collections.abc import Iterator

from dppfl_conformance.authoring.common import ALONE, finish, hollow, small_config
from dppfl_conformance.authoring.depth.role_sizes import SPARSE_IDS
from dppfl_conformance.cases import Case
from dppfl_conformance.playing.hollow_task import HollowTask
from dppfl_conformance.playing.script import Script
from dppfl_conformance.playing.tampering import (
    declines,
    edited,
    sets,
    shifts,
    silent,
    with_payload,
)
from dppfl_conformance.samples import Dice, long_vector, noise, words
from dppfl_spec import (
    MODULUS,
    Abandon,
    Close,
    Code,
    Config,
    Open,
    Outcome,
    Outgoing,
    Phase,
    Profile,
    Rebind,
    Resume,
    Status,
    Sum,
    UploadChunk,
    chunk_digest,
    parse,
    serialize,
)
from dppfl_spec.constants import MAX_MESSAGE_BYTES

_CATCHES = "a narrow type, a decimal key, a page or a buffer that a small task never fills"


def cases() -> Iterator[Case]:
    for profile in Profile:
        yield from (_clients(profile, count) for count in (70, 260, 1030))
        yield from (_chunks(profile, n) for n in (12, 260, 4096 if profile == "paper" else 1030))
        for script in (_ids, _losses, _committee, _rounds, _rebinds, _tasks, _elements, _limits):
            yield script(profile)


def _with_roster(config: Config) -> HollowTask:
    """Credentials that differ only in their last bytes, which also makes them pack well."""
    credentials = [noise("roster", 28) + words([n]) for n in range(len(config.parties) + 1)]
    task = HollowTask(config, None, credentials)
    task.accept(config.operator, task.creation())
    return task


def _ends(task: HollowTask, rules: str, outcome: Outcome = Outcome.APPLIED) -> Case:
    task.until(Phase.DONE)
    assert task.round.outcome is outcome, task.round
    return finish(task, rules, _CATCHES)


def _clients(profile: Profile, count: int) -> Case:
    """Every upload is near q, and the sum near |U|·K."""
    scoring = {"reputation_interval": 1, "validation_size": 2**32 - 1, "parameters": 2}
    weights = tuple(2**31 if n == count - 2 else 1 + n % 5 for n in range(count))
    name = f"{profile}/size/{count}-clients"
    config = small_config(name, profile, count, weights=weights, **scoring, **ALONE)
    task = _with_roster(config)
    task.script.read_every = 1 if count < 1000 else 3
    task.correct = {client: 2**32 - 1 - client % 7 * 2**28 for client in config.clients}
    task.willingness = {client: {client - 64: 2} for client in range(64, count, 5)}
    task.start()
    last = count - 1
    for party in task.round.expected:
        task.speak(party, silent if party == last else None)
    task.refuse(Code.STILL_WAITING, 0, Close(**task.position), "taking one party for another")
    task.speak(last)
    task.accept(last, Close(**task.position), "not hearing a party of a large index", "ROUND-2")
    task.move_on()
    task.turn({66: silent})
    task.turn({count - 5: declines, 1: silent})
    task.sums = [len(task.round.included) * config.bound * sign for sign in (1, -1)]
    return _ends(task, "ROUND-3 ROUND-4 ROUND-8 REP-3")


def _ids(profile: Profile) -> Case:
    scoring = {"reputation_interval": 1, "validation_size": 99, "max_participants": 13}
    task = _with_roster(small_config(f"{profile}/size/ids", profile, 20_000, **scoring))
    task.script.read_every = 4
    task.willingness = {9: dict.fromkeys(range(10, 20_000), 0) | {19_999: 2}, 256: {10_000: 1}}
    task.start(SPARSE_IDS)
    task.refuse(Code.NOT_EXPECTED, 9 + 512, task.honest(265)[0], "an index cut to its low bits")
    task.turn({100: silent})
    task.turn({64: silent})
    task.until(Phase.VERIFY)
    named = edited(task.honest(20_000)[0], named=(10 + 256,))
    task.refuse(Code.BAD_VERDICT, 20_000, named, "an index cut to its low bits")
    task.turn(dict.fromkeys([20_000, 20_002], sets(named=(10, 265, 16_393))))
    task.until(Phase.RELEASE)
    task.turn({20_001: shifts()} if profile is Profile.PAPER else {})
    task.start(SPARSE_IDS[2:])
    task.turn()
    return finish(task, "ROUND-3 ROUND-6 TX-2", _CATCHES)


def _losses(profile: Profile) -> Case:
    task = hollow("size/losses", profile, 270, parameters=1, committee_size=2, max_attempts=3)
    task.script.read_every = 2
    task.start()
    task.turn(dict.fromkeys(range(1, 270), silent))
    task.until(Phase.UPLOAD)
    task.turn()
    if profile is Profile.PAPER:
        task.turn(dict.fromkeys(range(5, 265), silent))
        task.turn()
    task.turn({270: sets(named=tuple(range(5, 265))), 271: sets(named=(9, 10, 100, 264))})
    return _ends(task, "ROUND-7 ROUND-6 SUBMIT-3")


def _committee(profile: Profile) -> Case:
    size, liars = (16, (2, 9, 10, 11, 17)) if profile is Profile.PAPER else (7, (9, 10))
    clients = 2 if profile is Profile.PAPER else 6
    task = hollow(
        "size/committee", profile, clients, committee_size=size, threshold=3, chunk_size=2
    )
    task.start()
    task.until(Phase.RELEASE)
    task.turn({liar: shifts(chunk=liar % 2) for liar in liars})
    assert task.round.dissenters == liars
    return _ends(task, "ROUND-9 ROUND-8")


def _chunks(profile: Profile, count: int) -> Case:
    """With 12 clients, sender 1's chunk 11 and sender 11's chunk 1 have the same digits."""
    clients, size = (12, 2) if count == 12 else (2, 1)
    name, length = f"size/{count}-chunks", size * count - (size - 1)
    task = hollow(name, profile, clients, parameters=length, chunk_size=size, **ALONE)
    task.start()
    task.until(Phase.UPLOAD)
    *chunks, upload = task.honest(1)
    late = chunks.pop(-2)
    for chunk in reversed(chunks):
        task.accept(1, chunk)
    task.refuse(Code.INCOMPLETE, 1, upload, "checking only the first chunks of a manifest")
    task.accept(1, late)
    task.accept(1, upload)
    task.until(Phase.RELEASE)
    task.speak(clients)
    close, *sums, advance = task.closing()
    for message in (close, *Dice(name).shuffled([*sums[:-2], sums[-1]])):
        task.accept(0, message)
    task.refuse(Code.INCOMPLETE, 0, advance, "checking only the first tallies")
    task.refuse(Code.BAD_CHUNK, 0, Sum(**task.position, index=count), "a chunk past the last")
    task.accept(0, sums[-2])
    task.accept(0, advance, "tallies in the order of their keys or of arrival", "ROUND-9", "WIRE-7")
    return _ends(task, "ROUND-9 SUBMIT-4")


def _rounds(profile: Profile) -> Case:
    scoring = {"reputation_interval": 258, "validation_size": 9, "max_failed_rounds": 257}
    task = hollow("size/rounds", profile, 3, **scoring, **ALONE)
    task.script.read_every, operator = 64, task.config.operator
    for number in range(1, 1034):
        task.start()
        if number in (2, 258, 260, 1032):
            task.until(Phase.DONE)
            task.script.read()
        else:
            task.accept(operator, Abandon(task=task.id, round=number))
        if task.state.task.status is Status.HALTED_FAILED_ROUNDS:
            task.refuse(
                Code.WRONG_ROUND, operator, Resume(task=task.id, round=number % 256), _CATCHES
            )
            task.accept(operator, Resume(task=task.id, round=number))
    task.start()
    for step in task.script.steps[:60]:
        task.accept(step.sender, Outgoing(parse(step.message), step.payload))
        task.note("forgetting the slots of an old round", "TX-5")
    return _ends(task, "TASK-4 TASK-2 REP-3")


def _rebinds(profile: Profile) -> Case:
    task = hollow("size/rebinds", profile, 2, max_failed_rounds=2**16 + 1, **ALONE)
    task.script.read_every, spare = 16, task.credentials[task.stranger]
    rebinds = []
    for serial in range(260):
        party = serial % 2
        rebinds.append(Rebind(task=task.id, serial=serial, party=party, credential=spare))
        spare = task.state.credentials[party]
        task.accept(task.config.operator, rebinds[-1])
    for old in (rebinds[1], rebinds[10], rebinds[257]):
        task.accept(task.config.operator, old, "applying an old Rebind again", "TX-5")
    task.start()
    join = task.honest(0)[0]
    for sender in (0, 1, task.stranger):
        task.send(sender, join)
    task.accept(task.config.operator, Abandon(task=task.id, round=1))
    return finish(task, "TASK-6 TASK-4", _CATCHES)


def _tasks(profile: Profile) -> Case:
    configs = [small_config(f"{profile}/size/tasks {n}", profile, 2, **ALONE) for n in range(260)]
    script, parties = Script(configs[-1].task_id), [noise(f"party {n}") for n in range(6)]
    tasks = [HollowTask(c, script, Dice(c.name).shuffled(parties)) for c in configs]
    for task in tasks:
        task.start()
    while tasks[0].round.phase is not Phase.DONE:
        for number in (0, 1, 64, 256, 259):
            tasks[number].turn()
    return script.case(f"{profile}/size/tasks", profile, _CATCHES, "TX-2", "TX-5")


def _elements(profile: Profile) -> Case:
    task = hollow("size/elements", profile, 2, parameters=2**18 + 3, **ALONE)
    task.start()
    task.until(Phase.UPLOAD)
    chunk = task.honest(0)[0]
    outside = with_payload(chunk, chunk.payload[:-4] + words([MODULUS]))
    task.refuse(Code.NOT_IN_FIELD, 0, outside, "checking only the start of a chunk")
    return _ends(task, "ROUND-8 TX-4")


def _limits(profile: Profile) -> Case:
    """Only one chunk of the longest vector is sent. Its offset in bytes passes 2³¹."""
    task = hollow("size/limits", profile, 2, parameters=2**30 - 2**18 + 3, **ALONE)
    task.start()
    task.turn()
    task.turn()
    last = long_vector("last", 3)
    chunk = Outgoing(UploadChunk(**task.address, index=4095, digest=chunk_digest(last)), last)
    task.accept(0, chunk, "an offset that overflows", "TX-4", "WIRE-7")
    task.refuse(Code.BAD_PAYLOAD, 0, edited(chunk, index=4094), "a short chunk before the last")
    for index in (4096, 16_384 + 4095, 2**16 + 4095, 2**32 - 1):
        task.refuse(Code.BAD_CHUNK, 0, edited(chunk, index=index), "an index or offset that wraps")
    room = MAX_MESSAGE_BYTES - len(serialize(Open(**task.address, to_members=(b"",))))
    code, size = (
        (Code.TOO_LARGE, room + 1) if profile is Profile.PAPER else (Code.WRONG_PHASE, room)
    )
    task.refuse(
        code, 0, Open(**task.address, to_members=(bytes(size),)), "another limit than 4 MiB"
    )
    return finish(task, "TX-4 TX-1", _CATCHES)
