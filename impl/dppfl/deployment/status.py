"""Where a task stands, and for whom it is waiting."""

from dataclasses import dataclass

from dppfl.deployment.connection import Link
from dppfl.errors import InputError
from dppfl.protocol.interface import TaskView
from dppfl_spec import Outcome, Phase, Round, Status, Task
from dppfl_spec.constants import REPUTATION_ONE


@dataclass(frozen=True)
class LostClient:
    attempt: int
    client: str
    reason: str
    cause: str


@dataclass(frozen=True)
class RoundStatus:
    number: int
    attempt: int
    phase: Phase
    outcome: Outcome
    model_digest: str
    included: list[str]
    losses: list[LostClient]
    aborts: list[str]
    dissenters: list[str]


@dataclass(frozen=True)
class TaskStatus:
    name: str
    task_id: str
    profile: str
    status: Status
    rounds: int
    rounds_planned: int
    waiting_for: list[str]
    round: RoundStatus | None
    reputations: dict[str, float]
    credentials: dict[str, str]

    def lines(self) -> list[str]:
        lines = [
            f"task {self.name} ({self.profile}): {self.task_id}",
            f"{self.status}, with {self.rounds} of {self.rounds_planned} rounds opened",
        ]
        if round := self.round:
            state = round.outcome if round.phase is Phase.DONE else f"in {round.phase}"
            lines.append(f"round {round.number}, attempt {round.attempt}: {state}")
            lines += [f"  attempt {n} aborted: {why}" for n, why in enumerate(round.aborts, 1)]
            for loss in round.losses:
                cause = "" if loss.cause == loss.client else f" ({loss.cause})"
                lines.append(f"  attempt {loss.attempt} lost {loss.client}: {loss.reason}{cause}")
            if round.included:
                lines.append(f"  included: {', '.join(round.included)}")
            if round.dissenters:
                lines.append(f"  wrong releases from: {', '.join(round.dissenters)}")
        if self.status is Status.READY and self.rounds >= self.rounds_planned:
            lines.append("every round is over; the operator may close it with `dppfl task end`")
        elif self.waiting_for:
            lines.append(f"waiting for: {', '.join(self.waiting_for)}")
        return lines


def inspect(link: Link, number: int | None = None) -> TaskStatus:
    """The task, with its latest round unless another is named."""
    view, names = link.view(), link.names
    task = view.task()
    shown = number or task.rounds
    if shown > task.rounds:
        raise InputError(f"round {shown} has not been opened")
    return TaskStatus(
        name=view.config.name,
        task_id=view.task_id.hex(),
        profile=view.config.profile,
        status=task.status,
        rounds=task.rounds,
        rounds_planned=link.task.rounds,
        waiting_for=[names[party] for party in _awaited(view, task, link.task.rounds)],
        round=_describe(view.round(shown), names) if shown else None,
        reputations={names[c]: score / REPUTATION_ONE for c, score in enumerate(task.reputations)},
        credentials={
            names[party]: held[-1].hex() for party, held in enumerate(view.credentials_held())
        },
    )


def _awaited(view: TaskView, task: Task, planned: int) -> list[int]:
    config = view.config
    if task.status is Status.ENDED:
        return []
    if task.status is Status.READY and task.rounds < planned:
        return [config.coordinator]
    if task.status is not Status.RUNNING:
        return [config.operator]
    round = view.round(task.rounds)
    if not round.closed and (silent := view.awaited(round)):
        return silent
    # Every release is in and has been tallied, and they disagree.
    is_deadlocked = round.phase is Phase.RELEASE and round.tallied == len(round.expected)
    return [config.operator if is_deadlocked else config.coordinator]


def _describe(round: Round, names: list[str]) -> RoundStatus:
    return RoundStatus(
        number=round.number,
        attempt=round.attempt,
        phase=round.phase,
        outcome=round.outcome,
        model_digest=round.model_digest.hex(),
        included=[names[client] for client in round.included],
        losses=[
            LostClient(loss.attempt, names[loss.client], loss.reason, names[loss.cause])
            for loss in round.losses
        ],
        aborts=list(round.aborts),
        dissenters=[names[member] for member in round.dissenters],
    )
