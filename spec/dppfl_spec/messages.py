"""Everything that a party can send to the ledger."""

from dataclasses import dataclass
from typing import ClassVar

from dppfl_spec.config import Config, Role
from dppfl_spec.records import U8, U32, Bytes32, Record
from dppfl_spec.state import Phase


class Message(Record):
    KIND: ClassVar[int]
    ROLES: ClassVar[tuple[Role, ...]]


class Create(Message):
    KIND = 1
    ROLES = (Role.OPERATOR,)
    config: Config
    credentials: tuple[Bytes32, ...]


class TaskMessage(Message):
    task: Bytes32


class OpenRound(TaskMessage):
    KIND = 2
    ROLES = (Role.COORDINATOR,)
    round: U32
    model_digest: Bytes32
    invited: tuple[U32, ...]


class Abandon(TaskMessage):
    KIND = 3
    ROLES = (Role.OPERATOR,)
    round: U32


class Resume(TaskMessage):
    KIND = 4
    ROLES = (Role.OPERATOR,)
    round: U32


class Rebind(TaskMessage):
    KIND = 5
    ROLES = (Role.OPERATOR,)
    serial: U32
    party: U32
    credential: Bytes32


class End(TaskMessage):
    KIND = 6
    ROLES = (Role.OPERATOR,)


class Control(TaskMessage):
    """Moves a round on. Any enrolled party may send one."""

    ROLES = tuple(Role)
    round: U32
    step: U32


class Close(Control):
    KIND = 7


class Sum(Control):
    KIND = 8
    index: U32


class Advance(Control):
    KIND = 9


class Submission(TaskMessage):
    """A client's or a member's part in one phase of one attempt."""

    PHASE: ClassVar[Phase]
    round: U32
    attempt: U32


class Preference(Record):
    client: U32
    level: U8


class ClientJoin(Submission):
    KIND = 10
    ROLES = (Role.CLIENT,)
    PHASE = Phase.JOIN
    key: Bytes32
    willingness: tuple[Preference, ...]


class MemberJoin(Submission):
    KIND = 11
    ROLES = (Role.MEMBER,)
    PHASE = Phase.JOIN
    key: Bytes32


class Deal(Submission):
    KIND = 12
    ROLES = (Role.CLIENT,)
    PHASE = Phase.DEAL
    commitments: tuple[Bytes32, ...]
    to_partners: tuple[bytes, ...]
    to_members: tuple[bytes, ...]


class Chunk(Submission):
    """Names a piece of a vector, which travels beside it as the transaction's payload."""

    index: U32
    digest: Bytes32


class UploadChunk(Chunk):
    KIND = 13
    ROLES = (Role.CLIENT,)
    PHASE = Phase.UPLOAD


class Upload(Submission):
    KIND = 14
    ROLES = (Role.CLIENT,)
    PHASE = Phase.UPLOAD
    manifest: tuple[Bytes32, ...]
    correct: U32


class Decline(Submission):
    KIND = 15
    ROLES = (Role.CLIENT,)
    PHASE = Phase.UPLOAD


class Open(Submission):
    KIND = 16
    ROLES = (Role.CLIENT,)
    PHASE = Phase.OPEN
    to_members: tuple[bytes, ...]


class Recover(Submission):
    KIND = 17
    ROLES = (Role.MEMBER,)
    PHASE = Phase.RECOVER
    to_members: tuple[bytes, ...]


class Verdict(Submission):
    KIND = 18
    ROLES = (Role.MEMBER,)
    PHASE = Phase.VERIFY
    named: tuple[U32, ...]


class ReleaseChunk(Chunk):
    KIND = 19
    ROLES = (Role.MEMBER,)
    PHASE = Phase.RELEASE


class Release(Submission):
    KIND = 20
    ROLES = (Role.MEMBER,)
    PHASE = Phase.RELEASE
    manifest: tuple[Bytes32, ...]


MESSAGES: tuple[type[Message], ...] = (
    *(Create, OpenRound, Abandon, Resume, Rebind, End, Close, Sum, Advance),
    *(ClientJoin, MemberJoin, Deal, UploadChunk, Upload, Decline, Open),
    *(Recover, Verdict, ReleaseChunk, Release),
)


@dataclass(frozen=True, slots=True)
class Outgoing:
    """What a role sends: a message, and for a chunk its elements."""

    message: Message
    payload: bytes = b""


@dataclass(frozen=True, slots=True)
class Transaction:
    """What the contract receives, once the ledger has authenticated the credential."""

    credential: bytes
    message: bytes
    payload: bytes = b""
