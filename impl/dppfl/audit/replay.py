"""Replays any ledger's valid transactions through the reference, and compares what it stored."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dppfl.errors import DppflError
from dppfl.protocol.v1.keys import Keys
from dppfl_spec import (
    Chunk,
    Create,
    Finding,
    Message,
    Outcome,
    Phase,
    Receipt,
    Refusal,
    Round,
    Status,
    Sum,
    Tally,
    Task,
    TaskMessage,
    Transaction,
    chunk_digest,
)
from dppfl_spec.v1.wire import WIRE_FORM

if TYPE_CHECKING:
    from dppfl_reference import TaskState


class AuditFailure(DppflError):
    """Names the first block that is wrong."""

    def __init__(self, block: int, reason: str) -> None:
        super().__init__(f"block {block}: {reason}")
        self.block = block
        self.reason = reason


@dataclass(frozen=True)
class Committed:
    """A valid transaction whose signature has been checked, with the receipt in its block."""

    block: int
    credential: bytes
    message: bytes
    receipt: Receipt


@dataclass(frozen=True)
class AuditedTask:
    task_id: bytes
    task: Task
    rounds: tuple[Round, ...]
    pruned_through: int
    """Rounds up to this one have lost their vectors, and so were not summed again."""

    @property
    def summed_again(self) -> list[int]:
        kept = self.rounds[self.pruned_through :]
        return [round.number for round in kept if round.outcome is Outcome.APPLIED]


@dataclass(frozen=True)
class Audit:
    blocks: int
    head: bytes
    """The digest of the last block."""
    transactions: int
    invalid_transactions: int
    tasks: tuple[AuditedTask, ...]


class _Mismatch(Exception):
    pass


def replay(
    transactions: Iterable[Committed],
    read: Callable[[str], bytes | None],
    pruned_through: Mapping[bytes, int] | None = None,
) -> tuple[AuditedTask, ...]:
    """`read` gives the ledger's final state, payloads included. Raises `AuditFailure`."""
    auditor, block = _Auditor(read, pruned_through or {}), 0
    try:
        for committed in transactions:
            block = committed.block
            auditor.check(committed)
        return tuple(map(auditor.conclude, auditor.contract.tasks.values()))
    except Refusal as refusal:
        raise AuditFailure(block, f"the reference refuses a transaction with {refusal}") from None
    except _Mismatch as mismatch:
        raise AuditFailure(block, str(mismatch)) from None


class _Auditor:
    def __init__(self, read: Callable[[str], bytes | None], pruned: Mapping[bytes, int]) -> None:
        # galois takes seconds to load, which a file that cannot be read should not wait for.
        from dppfl_reference.v1.replay import Replay

        self._read = read
        self._pruned = pruned
        self.contract = Replay(self._is_pruned, self._recorded_tally)

    def _is_pruned(self, task_id: bytes, number: int) -> bool:
        return number <= self._pruned.get(task_id, 0)

    def _recorded_tally(self, round: Round, index: int) -> Tally:
        stored = self._read(Keys(round.task).tally(round.number, round.step, index))
        return Tally.from_bytes(stored or b"")

    def check(self, committed: Committed) -> None:
        message = WIRE_FORM.parse(committed.message)
        name = type(message).__name__
        task_id = _task_id(message)
        keys, state = Keys(task_id), self.contract.tasks.get(task_id)
        roster = state.credentials if state else ()
        # An unknown sender is left for the reference to refuse.
        sender = roster.index(committed.credential) if committed.credential in roster else None

        payload = b""
        if isinstance(message, Chunk) and sender is not None:
            payload = self._payload(keys, message, sender)
        receipt = self.contract.execute(
            Transaction(committed.credential, committed.message, payload)
        )
        if receipt != committed.receipt:
            raise _Mismatch(f"the recorded result of {name} is not the reference's")
        self._expect(keys.slot(message, sender or 0), committed.message, f"{name} message")
        if state is None or receipt.duplicate:
            return
        if isinstance(message, Sum):
            self._check_aggregate(keys, state, message)
        if state.task.status is not Status.RUNNING:
            state.payloads.clear()  # Nothing reads a finished round's vectors again.

    def _payload(self, keys: Keys, chunk: Chunk, sender: int) -> bytes:
        if self._is_pruned(chunk.task, chunk.round):
            return b""
        payload = self._read(keys.payload(chunk, sender))
        if payload is None or chunk_digest(payload) != chunk.digest:
            fault = "is missing" if payload is None else "does not match its signed digest"
            raise _Mismatch(f"party {sender}'s vector in round {chunk.round} {fault}")
        return payload

    def _check_aggregate(self, keys: Keys, state: "TaskState", message: Sum) -> None:
        place = message.round, message.step, message.index
        tally = state.tallies[place]
        self._expect(keys.tally(*place), tally.to_bytes(), f"tally of round {message.round}")
        if tally.finding is Finding.SOUND:
            stored = self._read(keys.aggregate(message.round, message.index, tally.digest))
            if chunk_digest(stored or b"") != tally.digest:
                raise _Mismatch(f"the stored aggregate of round {message.round} is wrong")

    def conclude(self, state: "TaskState") -> AuditedTask:
        task_id = state.config.task_id
        keys = Keys(task_id)
        self._expect(keys.config, state.config.to_bytes(), "configuration")
        self._expect(keys.task, state.task.to_bytes(), "task record")
        for party, credential in enumerate(state.credentials):
            self._expect(keys.credential(party), credential, f"credential of party {party}")
            self._expect(keys.party(credential), str(party).encode(), f"index of party {party}")
        for number, round in state.rounds.items():
            self._expect(keys.round(number), round.to_bytes(), f"header of round {number}")
        pruned = max(self._pruned.get(task_id, 0), 0)
        if pruned > sum(round.phase is Phase.DONE for round in state.rounds.values()):
            raise _Mismatch(f"round {pruned} is marked as pruned, but has not finished")
        return AuditedTask(task_id, state.task, tuple(state.rounds.values()), pruned)

    def _expect(self, key: str, value: bytes, what: str) -> None:
        if self._read(key) != value:
            raise _Mismatch(f"the stored {what} does not follow from the blocks")


def _task_id(message: Message) -> bytes:
    if isinstance(message, Create):
        return message.config.task_id
    assert isinstance(message, TaskMessage)
    return message.task
