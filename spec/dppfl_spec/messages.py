"""What a message is in any version: who may send it, and how it reaches the ledger."""

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from dppfl_spec.records import Bytes32, Record


class Role(StrEnum):
    CLIENT = "client"
    MEMBER = "member"
    COORDINATOR = "coordinator"
    OPERATOR = "operator"


class Message(Record):
    KIND: ClassVar[int]
    ROLES: ClassVar[tuple[Role, ...]]


class TaskMessage(Message):
    task: Bytes32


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
