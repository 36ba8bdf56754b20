"""Everything that a party can send to the ledger."""

from typing import ClassVar, TypeAlias, get_args

from dppfl_spec.messages import Message, Role, TaskMessage
from dppfl_spec.records import U8, U32, Bytes32, Record
from dppfl_spec.v1.config import Config
from dppfl_spec.v1.state import Phase


class Create(Message):
    KIND = 1
    ROLES = (Role.OPERATOR,)
    config: Config
    credentials: tuple[Bytes32, ...]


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


AnySubmission: TypeAlias = (
    ClientJoin
    | MemberJoin
    | Deal
    | UploadChunk
    | Upload
    | Decline
    | Open
    | Recover
    | Verdict
    | ReleaseChunk
    | Release
)
AnyMessage: TypeAlias = (
    Create | OpenRound | Abandon | Resume | Rebind | End | Close | Sum | Advance | AnySubmission
)
"""Every message that parses. A `match` on it that ends in `assert_never` must name each one."""

MESSAGES: tuple[type[AnyMessage], ...] = get_args(AnyMessage)
