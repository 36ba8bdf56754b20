"""Inputs and outputs of the operations that play a client, a member or the contract."""

from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import Field, model_validator

from dppfl_spec.errors import Code
from dppfl_spec.messages import Outgoing, Transaction
from dppfl_spec.operations.primitives import MAX_VECTOR_LENGTH, Floats
from dppfl_spec.records import U32, Bytes32, Record
from dppfl_spec.v1.config import Config
from dppfl_spec.v1.messages import Submission
from dppfl_spec.v1.state import Phase, Receipt, Round, Task
from dppfl_spec.v1.wire import parse, serialize


class Posted(Record):
    sender: U32
    message: bytes


class MemberInput(Record):
    config: Config
    round: Round
    board: tuple[Posted, ...]
    index: U32
    seed: Annotated[Bytes32, Field(repr=False)]

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.config.parameters > MAX_VECTOR_LENGTH:
            raise ValueError(f"an adapter's vectors have at most {MAX_VECTOR_LENGTH} elements")
        return self

    def submissions(self) -> dict[tuple[Phase, int], Submission]:
        """The board, parsed, by phase and sender."""
        parsed = ((posted.sender, parse(posted.message)) for posted in self.board)
        return {(m.PHASE, sender): m for sender, m in parsed if isinstance(m, Submission)}


class ClientInput(MemberInput):
    model_digest: Bytes32
    update: Annotated[Floats, Field(repr=False)]
    correct: U32
    willingness: dict[int, Annotated[int, Field(ge=0, le=2)]]

    @model_validator(mode="after")
    def _check_update(self) -> Self:
        if len(self.update) != 8 * self.config.parameters:
            raise ValueError(f"the update must have {self.config.parameters} values")
        return self


class Sent(Record):
    message: bytes
    payload: bytes


class RoleOutput(Record):
    messages: tuple[Sent, ...]

    @classmethod
    def of(cls, outgoing: Iterable[Outgoing]) -> Self:
        sent = (Sent(message=serialize(item.message), payload=item.payload) for item in outgoing)
        return cls(messages=tuple(sent))


class Step(Record):
    sender: U32
    message: bytes
    payload: bytes
    read: bool


class ContractInput(Record):
    task: Bytes32
    credentials: tuple[Bytes32, ...]
    steps: tuple[Step, ...]

    @model_validator(mode="after")
    def _check_senders(self) -> Self:
        if any(step.sender >= len(self.credentials) for step in self.steps):
            raise ValueError("a sender has no credential")
        return self

    def transaction(self, step: Step) -> Transaction:
        return Transaction(self.credentials[step.sender], step.message, step.payload)


class State(Record):
    """What a reader of the ledger sees of a task and of its latest round."""

    task: Task | None = None
    round: Round | None = None
    received: tuple[U32, ...] = ()
    aggregate: bytes = b""


class StepResult(Record):
    error: Code | None = None
    receipt: Receipt | None = None
    state: State | None = None


class ContractOutput(Record):
    results: tuple[StepResult, ...]
