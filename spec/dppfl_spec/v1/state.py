"""What the ledger publishes about a task and its rounds."""

from enum import StrEnum

from dppfl_spec.records import U32, Bytes32, Record, u32
from dppfl_spec.v1.hashing import hash_fields


class Phase(StrEnum):
    JOIN = "JOIN"
    DEAL = "DEAL"
    UPLOAD = "UPLOAD"
    OPEN = "OPEN"
    RECOVER = "RECOVER"
    VERIFY = "VERIFY"
    RELEASE = "RELEASE"
    DONE = "DONE"


class Status(StrEnum):
    READY = "READY"
    RUNNING = "RUNNING"
    HALTED_OUT_OF_RANGE = "HALTED_OUT_OF_RANGE"
    HALTED_FAILED_ROUNDS = "HALTED_FAILED_ROUNDS"
    ENDED = "ENDED"


class Outcome(StrEnum):
    PENDING = "PENDING"
    APPLIED = "APPLIED"
    FAILED = "FAILED"
    ABANDONED = "ABANDONED"
    OUT_OF_RANGE = "OUT_OF_RANGE"


class LossReason(StrEnum):
    NO_JOIN = "NO_JOIN"
    NO_DEAL = "NO_DEAL"
    NO_UPLOAD = "NO_UPLOAD"
    NO_OPEN = "NO_OPEN"
    DECLINED = "DECLINED"
    PARTNER_LOST = "PARTNER_LOST"
    FAULTY = "FAULTY"
    DISPUTED = "DISPUTED"


class AbortReason(StrEnum):
    TOO_FEW_CLIENTS = "TOO_FEW_CLIENTS"
    TOO_FEW_MEMBERS = "TOO_FEW_MEMBERS"
    BAD_CONTRIBUTION = "BAD_CONTRIBUTION"


class Finding(StrEnum):
    SOUND = "SOUND"
    INCONSISTENT = "INCONSISTENT"
    OUT_OF_RANGE = "OUT_OF_RANGE"


class Task(Record):
    status: Status
    rounds: U32
    failed_in_a_row: U32
    rebinds: U32
    reputations: tuple[U32, ...]


class Loss(Record):
    """A client that fell out of an attempt. `cause` is the lost partner, or else the client."""

    attempt: U32
    client: U32
    reason: LossReason
    cause: U32


class Round(Record):
    """A round's header. The fields from `members` to `missing` describe its latest attempt."""

    task: Bytes32
    number: U32
    model_digest: Bytes32
    invited: tuple[U32, ...]
    attempt: U32
    step: U32
    phase: Phase
    closed: bool
    expected: tuple[U32, ...]
    members: tuple[U32, ...] = ()
    groups: tuple[tuple[U32, ...], ...] = ()
    max_weight: U32 = 0
    missing: tuple[U32, ...] = ()
    losses: tuple[Loss, ...] = ()
    aborts: tuple[AbortReason, ...] = ()
    released: bool = False
    tallied: U32 = 0
    dissenters: tuple[U32, ...] = ()
    outcome: Outcome = Outcome.PENDING
    aggregate: tuple[Bytes32, ...] = ()

    @property
    def context(self) -> bytes:
        """HASH-3: what every secret, commitment and envelope of an attempt is bound to."""
        return hash_fields(
            "context", self.task, u32(self.number), u32(self.attempt), self.model_digest
        )

    @property
    def included(self) -> tuple[int, ...]:
        """The clients still in a group. Once UPLOAD is over, this is U."""
        return tuple(sorted(client for group in self.groups for client in group))


class Tally(Record):
    """What summing one chunk found. `digest` is that of S's chunk if sound, and else zero."""

    finding: Finding
    dissenters: tuple[U32, ...] = ()
    digest: Bytes32 = bytes(32)


class Receipt(Record):
    """The contract's answer to a transaction that it did not refuse."""

    duplicate: bool
    changes: Bytes32
