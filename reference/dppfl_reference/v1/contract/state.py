"""What the contract remembers of one task."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias, assert_never

from dppfl_reference.v1.party import Board
from dppfl_spec import (
    Abandon,
    Chunk,
    Code,
    Config,
    Control,
    Create,
    End,
    Message,
    OpenRound,
    Phase,
    Rebind,
    Resume,
    Round,
    Submission,
    Sum,
    Tally,
    Task,
)
from dppfl_spec.errors import require
from dppfl_spec.v1.messages import AnyMessage

Slot: TypeAlias = tuple[Hashable, ...]
Changes: TypeAlias = tuple[Task | Round | Tally, ...]


def slot_of(message: AnyMessage, sender: int) -> Slot:
    """TX-5: the place that a message fills, once and for good."""
    match message:
        case Chunk():
            return message.round, message.attempt, message.PHASE, sender, message.index
        case Submission():
            return message.round, message.attempt, message.PHASE, sender
        case Sum():
            return Sum, message.round, message.step, message.index
        case Control():
            return type(message), message.round, message.step
        case Rebind():
            return Rebind, message.serial
        case OpenRound() | Abandon() | Resume():
            return type(message), message.round
        case Create() | End():
            return type(message), None
        case _:
            assert_never(message)


@dataclass
class TaskState:
    config: Config
    credentials: tuple[bytes, ...]
    task: Task
    rounds: dict[int, Round] = field(default_factory=dict)
    messages: dict[Slot, Message] = field(default_factory=dict)
    tallies: dict[tuple[int, int, int], Tally] = field(default_factory=dict)
    """By round, step and chunk."""
    payloads: dict[bytes, bytes] = field(default_factory=dict)
    """Chunks of uploads, releases and aggregates, by digest."""

    def copy(self) -> Self:
        return replace(
            self,
            rounds=dict(self.rounds),
            messages=dict(self.messages),
            tallies=dict(self.tallies),
            payloads=dict(self.payloads),
        )

    def round(self, number: int) -> Round:
        require(number in self.rounds, Code.WRONG_ROUND, f"round {number} has not been opened")
        return self.rounds[number]

    def submitted(self, round: Round, phase: Phase) -> dict[int, Submission]:
        """One phase's messages in the round's current attempt, by ascending sender."""
        return {
            sender: message
            for sender in self.config.parties
            if isinstance(
                message := self.messages.get((round.number, round.attempt, phase, sender)),
                Submission,
            )
        }

    def board(self, round: Round) -> Board:
        return {
            (phase, sender): message
            for phase in Phase
            for sender, message in self.submitted(round, phase).items()
        }

    def aggregate(self, number: int) -> bytes:
        """S as bytes, or nothing if the round was not applied."""
        return b"".join(self.payloads[digest] for digest in self.round(number).aggregate)
