"""Vectors for the contract: whole rounds, and each way in which one can go."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from dppfl_conformance.authoring.common import started
from dppfl_conformance.cases import Case
from dppfl_conformance.playing.tampering import edited, flips, sets, shifts, silent, unfinished
from dppfl_conformance.playing.task import PlayedTask
from dppfl_spec import (
    Abandon,
    Close,
    Code,
    End,
    Outcome,
    Outgoing,
    Phase,
    Profile,
    Resume,
    Status,
)

Scenario: TypeAlias = Callable[[str, Profile], PlayedTask]


def cases() -> Iterator[Case]:
    scripts: list[tuple[Scenario, str]] = [
        (_scored, "a wrong sum, or reputations that are wrong or do not reach grouping"),
        (_dropouts, "keeping the partner of a client that left"),
        (_declined, "blaming a client that declined, or counting its chunks"),
        (_too_few, "going on with too few clients or members"),
        (_fewest, "a sum of fewer than min_included updates"),
        (_absent_member, "confusing h, Q, min_members and the members that joined"),
        (_in_order, "losses or dissenters in the order found"),
        (_accused, "a wrong exclusion after VERIFY"),
        (_no_verdicts, "releasing without a quorum of clean verdicts"),
        (_liar, "trusting a wrong release"),
        (_two_liars, "trusting releases on which no quorum agrees"),
        (_range, "applying a sum that no honest clients could give"),
    ]
    recovery = [(_recovered, "mistakes around a client that leaves after uploading")]
    for profile in Profile:
        for script, catches in [*scripts, *recovery] if profile is Profile.PAPER else scripts:
            name = f"{profile}/{script.__name__.strip('_').replace('_', '-')}"
            yield script(name, profile).contract_case(name, catches)


def _ends(task: PlayedTask, outcome: Outcome, catches: str, *rules: str) -> None:
    task.until(Phase.DONE)
    assert task.round.outcome is outcome, task.round
    task.note(catches, *rules)


def _scored(name: str, profile: Profile) -> PlayedTask:
    task = started(
        name,
        profile,
        5,
        weights=(3, 1, 9, 2, 4),
        reputation_interval=1,
        validation_size=30,
        reputation_alpha=3 * 2**31,
        pair_threshold=1,
        triple_threshold=2,
    )
    task.willingness = {0: {4: 2}, 3: {0: 1, 4: 1}}
    task.turn()
    task.note("grouping without the rows or the task's thresholds")
    task.turn()
    task.turn({2: silent})
    _ends(task, Outcome.APPLIED, "scoring a client outside U", "REP-3")
    task.willingness = {}
    task.start()
    task.turn()
    task.note("grouping by the first reputations")
    return task


def _dropouts(name: str, profile: Profile) -> PlayedTask:
    task = started(name, profile, 8, weights=(1, 2, 3, 4, 5, 6, 7, 8))
    task.turn({7: silent})
    task.note("w_max from the roster, or no record of who missed JOIN")
    task.turn({6: silent, 5: silent})
    task.note("keeping part of a group, or naming the wrong cause")
    task.turn({0: unfinished})
    task.note("keeping the partner of a client whose upload is incomplete")
    _ends(task, Outcome.APPLIED, "summing an upload from outside U")
    return task


def _declined(name: str, profile: Profile) -> PlayedTask:
    task = started(name, profile, 5, min_included=3)
    task.turn({4: silent})
    task.turn({0: flips("to_partners", 0)})
    task.turn({2: silent})
    task.note("excluding a partner, a client that declined, or one that missed JOIN")
    assert task.round.expected == (0, 1, 3, 4, 5, 6, 7)
    _ends(task, Outcome.APPLIED, "a second attempt that keeps something of the first")
    return task


def _too_few(name: str, profile: Profile) -> PlayedTask:
    task = started(name, profile, 3, max_attempts=3, max_failed_rounds=2, min_members=3)
    operator, coordinator = task.config.operator, task.config.coordinator
    task.turn({0: silent, 1: silent, 3: silent})
    task.note("counting members before clients")
    task.turn({5: silent})
    task.note("ignoring min_members")
    task.turn()
    task.turn({1: silent})
    _ends(task, Outcome.FAILED, "one attempt too many")
    task.start()
    task.note("an exclusion that outlasts its round", "TASK-2")
    task.accept(operator, Abandon(task=task.id, round=2), "not halting", "TASK-4")
    assert task.state.task.status is Status.HALTED_FAILED_ROUNDS
    task.refuse(Code.TASK_HALTED, coordinator, task.opening(), "a round in a halted task")
    task.refuse(Code.WRONG_ROUND, operator, Resume(task=task.id, round=3), "any round's Resume")
    task.refuse(Code.WRONG_ROUND, operator, Resume(task=task.id, round=1), "an old Resume")
    task.accept(operator, Resume(task=task.id, round=2), "keeping the failures", "TASK-5")
    task.start()
    return task


def _fewest(name: str, profile: Profile) -> PlayedTask:
    task = started(name, profile, 5, min_included=3, max_attempts=3)
    task.turn(dict.fromkeys([2, 3, 4], silent))
    task.note("starting with two clients, each of which would learn the other's update")
    task.turn()
    task.turn({4: silent})
    task.note("checking min_included only after JOIN")
    task.until(Phase.UPLOAD)
    task.turn({3: silent})
    assert task.round.outcome is Outcome.FAILED
    task.note("not checking min_included after UPLOAD")
    pair = edited(Outgoing(task.opening()), invited=(0, 1))
    task.refuse(Code.BAD_SAMPLE, task.config.coordinator, pair, "any sample of two or more")
    return task


def _absent_member(name: str, profile: Profile) -> PlayedTask:
    # Of six members five join, and in both profiles the quorum is four.
    task = started(name, profile, 3, committee_size=6, min_members=5)
    task.turn({4: silent})
    task.until(Phase.VERIFY)
    task.turn(dict.fromkeys([3, 5], sets(named=(0,))))
    task.note("convicting on h − Q votes")
    task.turn({4: silent})
    task.turn()
    task.turn()
    if profile is Profile.PAPER:
        task.turn({1: silent})
        task.turn()
    task.turn({8: silent})
    task.note("demanding min_members clean verdicts, or expecting a member that did not join")
    task.turn({3: silent})
    _ends(task, Outcome.APPLIED, "demanding min_members releases")
    return task


def _in_order(name: str, profile: Profile) -> PlayedTask:
    settings = {"committee_size": 6, "chunk_size": 2, "reputation_interval": 2}
    task = started(name, profile, 6, validation_size=9, **settings)
    task.accept(task.config.operator, Abandon(task=task.id, round=1))
    task.willingness = {0: {2: 2}}
    task.start()
    task.turn()
    task.turn({0: silent, 3: silent})
    task.note("listing losses group by group")
    task.until(Phase.RELEASE)
    task.turn({9: shifts(chunk=0), 6: shifts(chunk=1)})
    _ends(task, Outcome.APPLIED, "listing dissenters chunk by chunk, or not scoring round 2")
    assert task.round.dissenters == (6, 9)
    return task


def _accused(name: str, profile: Profile) -> PlayedTask:
    # In both profiles the quorum is 3 of 4, so one member's word is not enough to convict.
    task = started(name, profile, 4, committee_size=4)
    task.until(Phase.VERIFY)
    task.turn({4: sets(named=(1, 3)), 5: sets(named=(3,))})
    task.note("FAULTY on too few votes, or no exclusion when disputed")
    task.turn()
    return task


def _no_verdicts(name: str, profile: Profile) -> PlayedTask:
    task = started(name, profile, 2, committee_size=4, max_failed_rounds=2)
    task.until(Phase.VERIFY)
    task.turn({2: silent, 3: silent})
    task.note("taking silence for a clean verdict, or τ for the quorum")
    task.accept(task.config.operator, Abandon(task=task.id, round=1))
    task.start()
    task.until(Phase.VERIFY)
    task.turn({2: silent})
    task.note("not expecting a release from a member that gave no verdict")
    task.turn({5: silent})
    _ends(task, Outcome.APPLIED, "not clearing the count of failed rounds", "TASK-4")
    return task


def _liar(name: str, profile: Profile) -> PlayedTask:
    task = started(name, profile, 2, committee_size=5, threshold=3, chunk_size=2)
    task.until(Phase.RELEASE)
    late = (6,) if profile is Profile.SUMMED else (5, 6)
    task.turn({2: shifts(chunk=1)} | dict.fromkeys(late, silent))
    task.note("a new attempt after a release, which would release an update twice")
    assert task.round.phase is Phase.RELEASE
    close = Close(**task.position)
    task.refuse(Code.NO_QUORUM, task.config.coordinator, close, "summing the same releases again")
    _ends(task, Outcome.APPLIED, "not naming the member that lied", "ROUND-9", "SHAMIR-3")
    assert task.round.dissenters == (2,)
    return task


def _two_liars(name: str, profile: Profile) -> PlayedTask:
    task = started(name, profile, 2, committee_size=4, chunk_size=2)
    task.until(Phase.RELEASE)
    task.turn({2: shifts(chunk=0), 3: shifts(chunk=1)})
    task.note("a different quorum for each chunk")
    assert task.round.phase is Phase.RELEASE
    abandon = Abandon(task=task.id, round=1)
    task.accept(task.config.operator, abandon, "forgetting that it was released", "TASK-3")
    return task


def _range(name: str, profile: Profile) -> PlayedTask:
    task = started(name, profile, 3, chunk_size=2, reputation_interval=2, validation_size=9)
    operator = task.config.operator
    task.updates = {client: [8.0, 0.0, -8.0] for client in task.config.clients}
    task.turn({2: silent})
    _ends(task, Outcome.APPLIED, "refusing a sum of exactly ±|U|·K, or scoring every round")
    task.start()
    task.turn({2: silent})
    task.until(Phase.UPLOAD)
    task.turn({0: shifts(-1, chunk=1)})
    _ends(task, Outcome.OUT_OF_RANGE, "a bound from those invited, or on one side only")
    task.refuse(Code.TASK_HALTED, task.config.coordinator, task.opening(), "not halting")
    task.accept(operator, End(task=task.id), "refusing to end a halted task", "TASK-7")
    return task


def _recovered(name: str, profile: Profile) -> PlayedTask:
    task = started(name, profile, 4)
    task.until(Phase.OPEN)
    task.turn({1: silent})
    task.note("dropping a client that left after uploading")
    task.turn({4: silent})
    task.note("demanding every member in RECOVER")
    task.turn(dict.fromkeys(task.config.members, sets(named=(0,))))
    task.note("not excluding a client that did not open, or keeping `missing`")
    task.until(Phase.OPEN)
    task.turn({3: silent})
    _ends(task, Outcome.APPLIED, "leaving a recovered client out of the sum")
    return task
