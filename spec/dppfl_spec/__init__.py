"""DPPFL's parameters, messages, error codes and wire form.

These names keep their meaning in protocol 1.
The equations are in `dppfl_spec.equations`, apart, because galois is slow to import.
"""

from dppfl_spec.constants import MODULUS
from dppfl_spec.errors import Code, Refusal
from dppfl_spec.messages import Message, Outgoing, Role, TaskMessage, Transaction
from dppfl_spec.records import Record
from dppfl_spec.v1 import VERSION
from dppfl_spec.v1.config import Config, Profile
from dppfl_spec.v1.hashing import chunk_digest, hash_fields
from dppfl_spec.v1.messages import (
    Abandon,
    Advance,
    Chunk,
    ClientJoin,
    Close,
    Control,
    Create,
    Deal,
    Decline,
    End,
    MemberJoin,
    Open,
    OpenRound,
    Preference,
    Rebind,
    Recover,
    Release,
    ReleaseChunk,
    Resume,
    Submission,
    Sum,
    Upload,
    UploadChunk,
    Verdict,
)
from dppfl_spec.v1.state import (
    AbortReason,
    Finding,
    Loss,
    LossReason,
    Outcome,
    Phase,
    Receipt,
    Round,
    Status,
    Tally,
    Task,
)
from dppfl_spec.v1.wire import parse, serialize
from dppfl_spec.wire import parse_elements

__all__ = [
    "MODULUS",
    "VERSION",
    "Abandon",
    "AbortReason",
    "Advance",
    "Chunk",
    "ClientJoin",
    "Close",
    "Code",
    "Config",
    "Control",
    "Create",
    "Deal",
    "Decline",
    "End",
    "Finding",
    "Loss",
    "LossReason",
    "MemberJoin",
    "Message",
    "Open",
    "OpenRound",
    "Outcome",
    "Outgoing",
    "Phase",
    "Preference",
    "Profile",
    "Rebind",
    "Receipt",
    "Record",
    "Recover",
    "Refusal",
    "Release",
    "ReleaseChunk",
    "Resume",
    "Role",
    "Round",
    "Status",
    "Submission",
    "Sum",
    "Tally",
    "Task",
    "TaskMessage",
    "Transaction",
    "Upload",
    "UploadChunk",
    "Verdict",
    "chunk_digest",
    "hash_fields",
    "parse",
    "parse_elements",
    "serialize",
]
