"""Scripts for the contract in which much came before: attempts, rounds, repeats and other tasks."""

from collections.abc import Iterator, Sequence

from dppfl_conformance.authoring.common import ALONE, finish, hollow, small_config
from dppfl_conformance.cases import Case
from dppfl_conformance.playing.hollow_task import HollowTask
from dppfl_conformance.playing.script import Script
from dppfl_conformance.playing.shared_ledger import SharedLedger
from dppfl_conformance.playing.tampering import edited, flip, sets, shifts, silent, unfinished
from dppfl_conformance.samples import noise
from dppfl_spec import (
    Abandon,
    Advance,
    Close,
    Code,
    End,
    Outcome,
    Outgoing,
    Phase,
    Profile,
    Rebind,
    Resume,
    Sum,
    parse,
)
from dppfl_spec import operations as ops

_SHARED_LEDGERS = 8


def cases() -> Iterator[Case]:
    for profile in Profile:
        for script in (
            _in_step,
            _leftovers,
            _samples,
            _digits,
            _sent_again,
            _tallied_again,
            _halts,
        ):
            yield script(profile)
        for number in range(_SHARED_LEDGERS):
            name = f"{profile}/history/shared-ledger-{number}"
            ledger = SharedLedger(name, profile, 1 + number % 3, 80 if number % 4 == 3 else 14)
            catches = "state that leaks between attempts, rounds or tasks, or checks out of order"
            yield ledger.play(1000).case(name, profile, catches, "TX-5", "TX-2", "SUBMIT-1")


def _in_step(profile: Profile) -> Case:
    """Two tasks send equal chunks at equal places, with their parties in other roles."""
    name, parties = f"{profile}/history/in-step", [noise(f"party {n}") for n in range(9)]
    scoring = {"reputation_interval": 1, "validation_size": 9}
    configs = [small_config(f"{name} {n}", profile, 3, **scoring) for n in range(2)]
    script = Script(configs[0].task_id)
    first, second = (
        HollowTask(configs[0], script, parties),
        HollowTask(configs[1], script, parties[::-1]),
    )
    first.uploads = second.uploads = {0: [1], 1: [1], 2: [2]}
    second.correct[0], second.sums = 0, [5]
    first.start()
    second.start()
    join = first.honest(0)[0]
    first.refuse(Code.NOT_ENROLLED, first.stranger, join, "serving a party of another task", "TX-2")
    for position in (0, 8, 16, 31):
        other = edited(join, task=flip(first.id, position))
        first.refuse(Code.UNKNOWN_TASK, 0, other, "finding a task by a part of its id")
    first.until(Phase.UPLOAD)
    second.until(Phase.UPLOAD)
    second.speak(0)
    first.refuse(Code.INCOMPLETE, 0, first.honest(0)[-1], "a manifest of another task's chunks")
    while first.round.phase is not Phase.DONE:
        second.turn()
        first.turn()
    rebind = Rebind(task=second.id, serial=0, party=1, credential=second.credentials[-1])
    second.accept(second.config.operator, rebind, "refusing another task's party", "TASK-6")
    second.accept(second.config.operator, End(task=second.id))
    first.start()
    first.turn()
    first.note("a Rebind or an End that reaches into another task", "TX-2")
    return script.case(name, profile, "state that two tasks share", "TX-2", "TX-5")


def _leftovers(profile: Profile) -> Case:
    """The same bytes are uploaded again and again, and only this attempt's count."""
    scoring = {"reputation_interval": 1, "validation_size": 99, "max_attempts": 3}
    task = hollow("history/leftovers", profile, 5, chunk_size=2, weights=(1, 2, 3, 4, 9), **scoring)
    task.uploads = {client: [7, 7, 7] for client in range(4)}
    task.willingness = {0: {3: 2}}
    task.start()
    task.until(Phase.VERIFY)
    task.turn({5: sets(named=(4,)), 6: sets(named=(4,))})
    task.willingness, task.correct[1] = {}, 99
    task.turn()
    task.note("a row or a weight from the attempt before")
    for moment in ("attempt", "round"):
        task.until(Phase.UPLOAD)
        catches = f"a manifest of the last {moment}'s chunks"
        task.refuse(Code.INCOMPLETE, 0, task.honest(0)[-1], catches)
        task.turn({3: unfinished} if moment == "round" else {})
        task.until(Phase.DONE)
        task.note("a count, an upload or a verdict from before", "ROUND-9", "REP-3")
        task.start()
    return finish(task, "ROUND-7 SUBMIT-4", "keeping something of an earlier attempt or round")


def _samples(profile: Profile) -> Case:
    settings = {"reputation_interval": 1, "validation_size": 50, "max_participants": 7}
    task = hollow(
        "history/samples", profile, 12, weights=tuple(range(12, 0, -1)), **settings, **ALONE
    )
    for invited in [(1, 2, 4, 7, 8, 10, 11), (0, 2, 3, 7, 9, 10, 11), (3, 4, 5, 8, 9, 11)] * 2:
        task.start(invited)
        task.turn({invited[task.round.number % 3]: silent})
        task.note("a reputation or a weight looked up by position, not by id", "ROUND-3", "GROUP-1")
        task.until(Phase.DONE)
        task.note("a reputation read or stored by position, not by id", "REP-3")
    return finish(task, "ROUND-3 REP-3", "taking a position in a sample for an id")


def _digits(profile: Profile) -> Case:
    """Round 1's attempt 11 and round 11's attempt 1 have the same digits, and so have steps."""
    task = hollow("history/digits", profile, 2, max_attempts=16, max_failed_rounds=20, **ALONE)
    task.script.read_every = 5
    for number in range(1, 13):
        task.start()
        for _ in range({1: 15, 2: 16, 11: 11}.get(number, 0)):
            task.until(Phase.VERIFY if number == 1 else Phase.JOIN)
            task.turn({2: silent})
        task.until(Phase.DONE)
    return finish(task, "TX-5 ROUND-7", "keys of decimal numbers that collide, or share a prefix")


def _again(task: HollowTask, steps: Sequence[ops.Step]) -> None:
    for step in steps:
        sent = Outgoing(parse(step.message), step.payload)
        task.accept(step.sender, sent, "forgetting an old slot, or applying it again", "TX-5")
        for field in ("key", "model_digest"):
            if field in dict(sent.message):
                other = edited(sent, **{field: noise("other")[:31] + b"\0"})
                task.refuse(Code.CONFLICT, step.sender, other, "remembering only that it came")


def _sent_again(profile: Profile) -> Case:
    task = hollow("history/sent-again", profile, 3, chunk_size=2, max_failed_rounds=1, **ALONE)
    task.script.read_every, operator = 5, task.config.operator
    task.start()
    task.until(Phase.UPLOAD)
    task.accept(operator, Abandon(task=task.id, round=1))
    task.accept(operator, Resume(task=task.id, round=1))
    task.start()
    task.until(Phase.VERIFY)
    task.turn({3: sets(named=(1,))})
    task.until(Phase.DONE)
    old = list(task.script.steps)
    task.start()
    task.turn()
    _again(task, old)
    task.accept(operator, Abandon(task=task.id, round=3))
    task.accept(operator, Resume(task=task.id, round=1), "an old Resume lifting a new halt", "TX-5")
    task.refuse(
        Code.WRONG_PHASE, operator, Abandon(task=task.id, round=2), "the latest round's phase"
    )
    task.refuse(Code.WRONG_PHASE, 0, Close(task=task.id, round=1, step=2), "an old round's step")
    task.accept(operator, End(task=task.id))
    _again(task, old)
    return finish(task, "TX-5", "refusing or applying an old message that is sent again")


def _tallied_again(profile: Profile) -> Case:
    task = hollow("history/tallied-again", profile, 2, committee_size=7, chunk_size=2)
    coordinator, members = task.config.coordinator, task.config.members
    task.start()
    task.until(Phase.RELEASE)
    quorum = task.config.quorum
    task.speak(members[0], shifts(chunk=0))
    task.speak(members[1], shifts(5, chunk=1))
    for member in members[2 : quorum - 1]:
        task.speak(member)
    for member in members[quorum - 1 : quorum + 2]:
        task.speak(member, unfinished)
        task.refuse(Code.NO_QUORUM, coordinator, Close(**task.position), "counting chunks")
        task.speak(member)
        close, first, second, advance = task.closing()
        task.accept(coordinator, close)
        task.accept(0, second, "a tally of the step before", "ROUND-8", "TX-5")
        task.refuse(Code.INCOMPLETE, 0, advance, "a tally of the step before")
        task.accept(0, first)
        task.accept(0, advance)
        if task.round.phase is Phase.RELEASE:
            task.refuse(Code.PHASE_OPEN, 0, Sum(**task.position, index=0), "staying closed")
            task.refuse(Code.PHASE_OPEN, 0, Advance(**task.position), "staying closed")
    assert (task.round.outcome, task.round.tallied) == (Outcome.APPLIED, quorum + 1)
    return finish(task, "ROUND-9 ROUND-2", "mistakes in a RELEASE that opens again and again")


def _halts(profile: Profile) -> Case:
    scoring = {"reputation_interval": 2, "validation_size": 9, "max_attempts": 1}
    task = hollow("history/halts", profile, 3, max_failed_rounds=2, **scoring, **ALONE)
    operator, failed, past = task.config.operator, Outcome.FAILED, Outcome.OUT_OF_RANGE
    for outcome in (failed, Outcome.APPLIED, failed, past, past, failed, failed, Outcome.APPLIED):
        task.sums = [3 * task.config.bound + (outcome is past)]
        task.start()
        task.turn({3: silent} if outcome is failed else {})
        task.until(Phase.DONE)
        assert task.round.outcome is outcome
        task.note("a wrong count of failures, or scoring by the rounds applied", "TASK-4", "REP-3")
        task.send(operator, Resume(task=task.id, round=task.round.number))
    return finish(task, "TASK-4 TASK-5", "mistakes in halting and resuming more than once")
