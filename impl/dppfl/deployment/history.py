"""What a ledger shows of a deployed task's finished round."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from dppfl.protocol.interface import TaskView
from dppfl.runs.learner import Evaluation
from dppfl.runs.questions import Kind, Scoresheet, kind_of
from dppfl.runs.records import LostClient, lost_client
from dppfl_spec import Outcome, Round


@dataclass(frozen=True)
class TaskRound:
    """A field that a simulation's `RoundMetrics` also has means the same there."""

    round: int
    kind: Kind
    outcome: str
    invited: Sequence[int]
    groups: Sequence[Sequence[int]]
    included: Sequence[int]
    lost: Sequence[LostClient]
    aborts: Sequence[str]
    members: Sequence[int]
    """Those who joined its last attempt."""
    scores: Evaluation | None
    seconds: Mapping[str, float]
    silent_members: Mapping[int, str] = field(default_factory=dict)
    bytes: Mapping[str, int] = field(default_factory=dict)
    """Only an audit finds these two."""

    @classmethod
    def of(
        cls,
        view: TaskView,
        round: Round,
        names: Sequence[str],
        sheet: Scoresheet | None,
        seconds: Mapping[str, float],
    ) -> Self:
        """`sheet` is the task file's. Without it, a task's own metrics have no names."""
        kind, scores = kind_of(round.model_digest), None
        if kind is Kind.EVALUATION:
            is_ours = sheet is not None and sheet.is_outlined_in(round.model_digest)
            known = sheet if sheet and is_ours else Scoresheet.outlined_in(round.model_digest)
            scores = known.read(view, round)
        return cls(
            round=round.number,
            kind=kind,
            outcome=round.outcome,
            invited=round.invited,
            groups=round.groups,
            included=round.included if round.outcome is Outcome.APPLIED else (),
            lost=[lost_client(loss, names[loss.cause]) for loss in round.losses],
            aborts=round.aborts,
            members=round.members,
            scores=scores,
            seconds=seconds,
        )
