"""Where a task stands, and for whom it is waiting."""

from dataclasses import dataclass

from dppfl.deployment.connection import Link
from dppfl.deployment.holdups import find_holdup
from dppfl.errors import InputError
from dppfl_spec import Outcome, Phase, Round, Status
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
    advice: str
    """Why the task does not move, and what would move it."""
    round: RoundStatus | None
    reputations: dict[str, float]
    credentials: dict[str, str]

    def lines(self) -> list[str]:
        lines = [
            f"task {self.name} ({self.profile}): {self.task_id}",
            f"{self.status}, with {self.rounds} of {self.rounds_planned} rounds opened"
            if self.rounds <= self.rounds_planned
            else f"{self.status}, with {self.rounds} rounds opened, "
            f"though the task file stops at {self.rounds_planned}",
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
        if self.waiting_for:
            lines.append(f"waiting for: {', '.join(self.waiting_for)}")
        return [*lines, self.advice]


def inspect(link: Link, number: int | None = None) -> TaskStatus:
    """The task, with its latest round unless another is named."""
    view, names = link.view(), link.names
    task = view.task()
    shown = number or task.rounds
    if shown > task.rounds:
        raise InputError(f"round {shown} has not been opened")
    holdup = find_holdup(link, view)
    return TaskStatus(
        name=view.config.name,
        task_id=view.task_id.hex(),
        profile=view.config.profile,
        status=task.status,
        rounds=task.rounds,
        rounds_planned=link.task.last_round,
        waiting_for=[names[party] for party in holdup.parties],
        advice=holdup.advice,
        round=_describe(view.round(shown), names) if shown else None,
        reputations={names[c]: score / REPUTATION_ONE for c, score in enumerate(task.reputations)},
        credentials={
            names[party]: held[-1].hex() for party, held in enumerate(view.credentials_held())
        },
    )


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
