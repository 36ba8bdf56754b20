"""Why a task does not move, for whom it waits, and what to do."""

from collections import Counter
from dataclasses import dataclass

from dppfl.deployment.connection import Link
from dppfl.protocol.interface import TaskView
from dppfl_spec import AbortReason, Outcome, Phase, Round, Status

_ABORTS = {
    AbortReason.TOO_FEW_CLIENTS: "too few clients took part",
    AbortReason.TOO_FEW_MEMBERS: "too few members took part",
    AbortReason.BAD_CONTRIBUTION: "the committee objected to a client",
}
_OUTCOMES = {
    Outcome.ABANDONED: "the operator abandoned it",
    Outcome.OUT_OF_RANGE: "its sum was out of range, so some party sent a wrong vector",
}


@dataclass(frozen=True)
class Holdup:
    parties: list[int]
    advice: str


def why_not_applied(round: Round) -> str:
    return _OUTCOMES.get(round.outcome) or _ABORTS[round.aborts[-1]]


def unapplied(view: TaskView, rounds: int) -> dict[str, int]:
    """For each reason, how many of the first rounds applied nothing."""
    headers = map(view.round, range(1, rounds + 1))
    return dict(Counter(why_not_applied(r) for r in headers if r.outcome is not Outcome.APPLIED))


def find_holdup(link: Link, view: TaskView) -> Holdup:
    task, config = view.task(), view.config
    if task.status is Status.ENDED:
        return Holdup([], "the operator has ended the task")
    if task.status is Status.RUNNING:
        round = view.round(task.rounds)
        # The round may have ended since the task was read.
        return find_holdup(link, view) if round.phase is Phase.DONE else _in(round, link, view)
    if task.status is not Status.READY:
        failed = task.status is Status.HALTED_FAILED_ROUNDS
        return Holdup(
            [config.operator],
            f"the task halted in round {task.rounds}, as {why_not_applied(view.round(task.rounds))}"
            f"{f' (failed rounds in a row: {task.failed_in_a_row})' if failed else ''}. It waits "
            f"for the operator, {link.listed([config.operator])}, to mend the cause and run "
            f"{_command(link, view, 'resume')}, or else {_command(link, view, 'end')}",
        )
    if task.rounds >= link.task.last_round:
        end = _command(link, view, "end")
        return Holdup(
            [config.operator], f"every round is over; the operator may close it with {end}"
        )
    return Holdup(
        [config.coordinator],
        f"round {task.rounds + 1} waits for the coordinator, {link.listed([config.coordinator])}, "
        "to open it: start it, and check that its task file has as many rounds",
    )


def _in(round: Round, link: Link, view: TaskView) -> Holdup:
    config, place = view.config, f"round {round.number}"
    coordinator = f"the coordinator, {link.listed([config.coordinator])},"
    silent = [] if round.closed else view.awaited(round)
    heard = len(round.expected) - len(silent)
    if round.phase is Phase.RELEASE and (heard < config.quorum or heard <= round.tallied):
        abandon = _command(link, view, "abandon", "--round", str(round.number))
        lack = f"{heard} of the {config.quorum} releases that it needs"
        lack = lack if heard < config.quorum else "releases that disagree"
        remedy = (
            f"waits for {link.listed(silent)}: start each again with its own folder, or have"
            if silent
            else "cannot finish: have"
        )
        advice = f"{place} has {lack}, and {remedy} the operator give it up with {abandon}"
        return Holdup(silent or [config.operator], advice)
    if not silent:
        advice = f"{place} waits for {coordinator} to close {round.phase}: start it if it is down"
        return Holdup([config.coordinator], advice)
    key = "join_timeout" if round.phase is Phase.JOIN else "phase_timeout"
    return Holdup(
        silent,
        f"{place} waits in {round.phase} for {link.listed(silent)}: start any that is down. If "
        f"{coordinator} is up, it goes on without them after {getattr(link.task, key):g} s ({key})",
    )


def _command(link: Link, view: TaskView, action: str, *flags: str) -> str:
    is_operator = bool(link.credential) and view.party(link.credential) == view.config.operator
    return link.command(action, *flags, as_self=is_operator)


def shortfall(link: Link, view: TaskView) -> str | None:
    """How the ledger's rounds differ from the task file's, for a party that has played its last."""
    task, planned = view.task(), link.task.last_round
    if task.rounds > planned:
        return (
            f"the ledger has {task.rounds} rounds, but {link.path} stops at {planned}: "
            "raise its rounds to follow the task to its latest model"
        )
    if task.status is Status.ENDED and task.rounds < planned:
        return f"the operator ended the task after {task.rounds} of its {planned} rounds"
    return None
