"""Vectors for the contract: whole rounds, and each way in which one can go."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from dppfl_conformance.authoring.common import started
from dppfl_conformance.cases import Case
from dppfl_conformance.stage import Stage
from dppfl_conformance.tampering import edited, flips, sets, shifts, silent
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

Script: TypeAlias = Callable[[str, Profile], Stage]


def cases() -> Iterator[Case]:
    scripts: list[tuple[Script, str]] = [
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


def _ends(stage: Stage, outcome: Outcome, catches: str, *rules: str) -> None:
    stage.until(Phase.DONE)
    assert stage.round.outcome is outcome, stage.round
    stage.note(catches, *rules)


def _scored(name: str, profile: Profile) -> Stage:
    stage = started(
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
    stage.willingness = {0: {4: 2}, 3: {0: 1, 4: 1}}
    stage.turn()
    stage.note("grouping without the rows or the task's thresholds")
    stage.turn()
    stage.turn({2: silent})
    _ends(stage, Outcome.APPLIED, "scoring a client outside U", "REP-3")
    stage.willingness = {}
    stage.start()
    stage.turn()
    stage.note("grouping by the first reputations")
    return stage


def _dropouts(name: str, profile: Profile) -> Stage:
    stage = started(name, profile, 8, weights=(1, 2, 3, 4, 5, 6, 7, 8))
    stage.turn({7: silent})
    stage.note("w_max from the roster, or no record of who missed JOIN")
    stage.turn({6: silent, 5: silent})
    stage.note("keeping part of a group, or naming the wrong cause")
    stage.turn({0: lambda party, outgoing: outgoing[:-1]})
    stage.note("keeping the partner of a client whose upload is incomplete")
    _ends(stage, Outcome.APPLIED, "summing an upload from outside U")
    return stage


def _declined(name: str, profile: Profile) -> Stage:
    stage = started(name, profile, 5, min_included=3)
    stage.turn({4: silent})
    stage.turn({0: flips("to_partners", 0)})
    stage.turn({2: silent})
    stage.note("excluding a partner, a client that declined, or one that missed JOIN")
    assert stage.round.expected == (0, 1, 3, 4, 5, 6, 7)
    _ends(stage, Outcome.APPLIED, "a second attempt that keeps something of the first")
    return stage


def _too_few(name: str, profile: Profile) -> Stage:
    stage = started(name, profile, 3, max_attempts=3, max_failed_rounds=2, min_members=3)
    operator, coordinator = stage.config.operator, stage.config.coordinator
    stage.turn({0: silent, 1: silent, 3: silent})
    stage.note("counting members before clients")
    stage.turn({5: silent})
    stage.note("ignoring min_members")
    stage.turn()
    stage.turn({1: silent})
    _ends(stage, Outcome.FAILED, "one attempt too many")
    stage.start()
    stage.note("an exclusion that outlasts its round", "TASK-2")
    stage.accept(operator, Abandon(task=stage.id, round=2), "not halting", "TASK-4")
    assert stage.state.task.status is Status.HALTED_FAILED_ROUNDS
    stage.refuse(Code.TASK_HALTED, coordinator, stage.opening(), "a round in a halted task")
    stage.refuse(Code.WRONG_ROUND, operator, Resume(task=stage.id, round=3), "any round's Resume")
    stage.refuse(Code.WRONG_ROUND, operator, Resume(task=stage.id, round=1), "an old Resume")
    stage.accept(operator, Resume(task=stage.id, round=2), "keeping the failures", "TASK-5")
    stage.start()
    return stage


def _fewest(name: str, profile: Profile) -> Stage:
    stage = started(name, profile, 5, min_included=3, max_attempts=3)
    stage.turn(dict.fromkeys([2, 3, 4], silent))
    stage.note("starting with two clients, each of which would learn the other's update")
    stage.turn()
    stage.turn({4: silent})
    stage.note("checking min_included only after JOIN")
    stage.until(Phase.UPLOAD)
    stage.turn({3: silent})
    assert stage.round.outcome is Outcome.FAILED
    stage.note("not checking min_included after UPLOAD")
    pair = edited(Outgoing(stage.opening()), invited=(0, 1))
    stage.refuse(Code.BAD_SAMPLE, stage.config.coordinator, pair, "any sample of two or more")
    return stage


def _absent_member(name: str, profile: Profile) -> Stage:
    # Of six members five join, and in both profiles the quorum is four.
    stage = started(name, profile, 3, committee_size=6, min_members=5)
    stage.turn({4: silent})
    stage.until(Phase.VERIFY)
    stage.turn(dict.fromkeys([3, 5], sets(named=(0,))))
    stage.note("convicting on h − Q votes")
    stage.turn({4: silent})
    stage.turn()
    stage.turn()
    if profile is Profile.PAPER:
        stage.turn({1: silent})
        stage.turn()
    stage.turn({8: silent})
    stage.note("demanding min_members clean verdicts, or expecting a member that did not join")
    stage.turn({3: silent})
    _ends(stage, Outcome.APPLIED, "demanding min_members releases")
    return stage


def _in_order(name: str, profile: Profile) -> Stage:
    settings = {"committee_size": 6, "chunk_size": 2, "reputation_interval": 2}
    stage = started(name, profile, 6, validation_size=9, **settings)
    stage.accept(stage.config.operator, Abandon(task=stage.id, round=1))
    stage.willingness = {0: {2: 2}}
    stage.start()
    stage.turn()
    stage.turn({0: silent, 3: silent})
    stage.note("listing losses group by group")
    stage.until(Phase.RELEASE)
    stage.turn({9: shifts(chunk=0), 6: shifts(chunk=1)})
    _ends(stage, Outcome.APPLIED, "listing dissenters chunk by chunk, or not scoring round 2")
    assert stage.round.dissenters == (6, 9)
    return stage


def _accused(name: str, profile: Profile) -> Stage:
    # In both profiles the quorum is 3 of 4, so one member's word is not enough to convict.
    stage = started(name, profile, 4, committee_size=4)
    stage.until(Phase.VERIFY)
    stage.turn({4: sets(named=(1, 3)), 5: sets(named=(3,))})
    stage.note("FAULTY on too few votes, or no exclusion when disputed")
    stage.turn()
    return stage


def _no_verdicts(name: str, profile: Profile) -> Stage:
    stage = started(name, profile, 2, committee_size=4, max_failed_rounds=2)
    stage.until(Phase.VERIFY)
    stage.turn({2: silent, 3: silent})
    stage.note("taking silence for a clean verdict, or τ for the quorum")
    stage.accept(stage.config.operator, Abandon(task=stage.id, round=1))
    stage.start()
    stage.until(Phase.VERIFY)
    stage.turn({2: silent})
    stage.note("not expecting a release from a member that gave no verdict")
    stage.turn({5: silent})
    _ends(stage, Outcome.APPLIED, "not clearing the count of failed rounds", "TASK-4")
    return stage


def _liar(name: str, profile: Profile) -> Stage:
    stage = started(name, profile, 2, committee_size=5, threshold=3, chunk_size=2)
    stage.until(Phase.RELEASE)
    late = (6,) if profile is Profile.SUMMED else (5, 6)
    stage.turn({2: shifts(chunk=1)} | dict.fromkeys(late, silent))
    stage.note("a new attempt after a release, which would release an update twice")
    assert stage.round.phase is Phase.RELEASE
    close = Close(**stage.position)
    stage.refuse(Code.NO_QUORUM, stage.config.coordinator, close, "summing the same releases again")
    _ends(stage, Outcome.APPLIED, "not naming the member that lied", "ROUND-9", "SHAMIR-3")
    assert stage.round.dissenters == (2,)
    return stage


def _two_liars(name: str, profile: Profile) -> Stage:
    stage = started(name, profile, 2, committee_size=4, chunk_size=2)
    stage.until(Phase.RELEASE)
    stage.turn({2: shifts(chunk=0), 3: shifts(chunk=1)})
    stage.note("a different quorum for each chunk")
    assert stage.round.phase is Phase.RELEASE
    abandon = Abandon(task=stage.id, round=1)
    stage.accept(stage.config.operator, abandon, "forgetting that it was released", "TASK-3")
    return stage


def _range(name: str, profile: Profile) -> Stage:
    stage = started(name, profile, 3, chunk_size=2, reputation_interval=2, validation_size=9)
    operator = stage.config.operator
    stage.updates = {client: [8.0, 0.0, -8.0] for client in stage.config.clients}
    stage.turn({2: silent})
    _ends(stage, Outcome.APPLIED, "refusing a sum of exactly ±|U|·K, or scoring every round")
    stage.start()
    stage.turn({2: silent})
    stage.until(Phase.UPLOAD)
    stage.turn({0: shifts(-1, chunk=1)})
    _ends(stage, Outcome.OUT_OF_RANGE, "a bound from those invited, or on one side only")
    stage.refuse(Code.TASK_HALTED, stage.config.coordinator, stage.opening(), "not halting")
    stage.accept(operator, End(task=stage.id), "refusing to end a halted task", "TASK-7")
    return stage


def _recovered(name: str, profile: Profile) -> Stage:
    stage = started(name, profile, 4)
    stage.until(Phase.OPEN)
    stage.turn({1: silent})
    stage.note("dropping a client that left after uploading")
    stage.turn({4: silent})
    stage.note("demanding every member in RECOVER")
    stage.turn(dict.fromkeys(stage.config.members, sets(named=(0,))))
    stage.note("not excluding a client that did not open, or keeping `missing`")
    stage.until(Phase.OPEN)
    stage.turn({3: silent})
    _ends(stage, Outcome.APPLIED, "leaving a recovered client out of the sum")
    return stage
