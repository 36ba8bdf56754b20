"""The transition function. It checks first and writes last, so a refusal changes nothing (TX-6)."""

from collections.abc import Sequence
from typing import assert_never

from dppfl_reference.v1.contract import lifecycle, phases, summing
from dppfl_reference.v1.contract.state import Changes, TaskState, slot_of
from dppfl_reference.v1.contract.submissions import check_submission
from dppfl_spec import (
    Abandon,
    Advance,
    Chunk,
    Close,
    Code,
    Config,
    Create,
    End,
    Message,
    OpenRound,
    Rebind,
    Receipt,
    Resume,
    Round,
    Submission,
    Sum,
    Tally,
    Transaction,
    chunk_digest,
    hash_fields,
    parse_elements,
)
from dppfl_spec.constants import ELEMENT_BYTES
from dppfl_spec.errors import require
from dppfl_spec.v1.messages import AnyMessage
from dppfl_spec.v1.wire import WIRE_FORM


class Contract:
    """Every task of one ledger, by id."""

    tasks: dict[bytes, TaskState]

    def __init__(self) -> None:
        self.tasks = {}

    def execute(self, transaction: Transaction) -> Receipt:
        """Apply one transaction, or raise `Refusal`."""
        message = WIRE_FORM.parse(transaction.message)  # TX-1
        task_id, state = self._task_of(message)
        sender = _sender(state.credentials, transaction.credential)
        role = state.config.role(sender)
        name = type(message).__name__
        require(role in message.ROLES, Code.WRONG_ROLE, f"a {role} cannot send {name}")  # TX-3
        self._check_payload(state.config, message, transaction.payload)

        state = self.tasks.get(task_id, state)
        slot = slot_of(message, sender)
        if slot in state.messages:  # TX-5
            require(state.messages[slot] == message, Code.CONFLICT, f"another {name} came first")
            return _receipt(duplicate=True, changes=())

        changes = self._apply(state, message, sender)
        state.messages[slot] = message
        if isinstance(message, Chunk):
            state.payloads[message.digest] = transaction.payload
        self.tasks[task_id] = state
        return _receipt(duplicate=False, changes=changes)

    def _task_of(self, message: AnyMessage) -> tuple[bytes, TaskState]:
        """TX-2. A Create is judged by the roster that it carries."""
        if isinstance(message, Create):
            return message.config.task_id, lifecycle.create(message)
        require(message.task in self.tasks, Code.UNKNOWN_TASK, "no task has this id")
        return message.task, self.tasks[message.task]

    def _check_payload(self, config: Config, message: Message, payload: bytes) -> None:
        """TX-4."""
        if not isinstance(message, Chunk):
            require(not payload, Code.BAD_PAYLOAD, "only a chunk has a payload")
            return
        require(message.index < config.chunk_count, Code.BAD_CHUNK, "no such chunk")
        span = config.chunk(message.index)
        size = ELEMENT_BYTES * (span.stop - span.start)
        require(len(payload) == size, Code.BAD_PAYLOAD, f"the chunk must be {size} bytes")
        require(chunk_digest(payload) == message.digest, Code.BAD_PAYLOAD, "not the chunk named")
        parse_elements(payload)

    def _tally(self, state: TaskState, round: Round, index: int) -> Tally:
        return summing.tally_chunk(state, round, index)

    def _apply(self, state: TaskState, message: AnyMessage, sender: int) -> Changes:
        match message:
            case Create():  # The new state is already made.
                return (state.task,)
            case OpenRound():
                return lifecycle.open_round(state, message)
            case Abandon():
                return lifecycle.abandon(state, message)
            case Resume():
                return lifecycle.resume(state, message)
            case Rebind():
                return lifecycle.rebind(state, message)
            case End():
                return lifecycle.end(state)
            case Submission():
                check_submission(state, message, sender)
                return ()
            case Close():
                return phases.close(state, message, sender)
            case Sum():
                round = phases.round_to_sum(state, message)
                tally = self._tally(state, round, message.index)
                state.tallies[round.number, round.step, message.index] = tally
                return (tally,)
            case Advance():
                return phases.advance(state, message)
            case _:
                assert_never(message)


def _sender(credentials: Sequence[bytes], credential: bytes) -> int:
    """TX-2."""
    require(credential in credentials, Code.NOT_ENROLLED, "the sender is not on the task's roster")
    return credentials.index(credential)


def _receipt(duplicate: bool, changes: Changes) -> Receipt:
    """TX-7."""
    digest = hash_fields("changes", *(record.to_bytes() for record in changes))
    return Receipt(duplicate=duplicate, changes=digest)
