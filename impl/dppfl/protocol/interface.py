"""All that ledgers, parties and schedulers know of a protocol version."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

from dppfl.suites.backend import Backend, Elements, Update
from dppfl_spec import Config, Message, Outgoing, Phase, Receipt, Round, Task, Transaction

Read: TypeAlias = Callable[[str], bytes | None]


class Store(Protocol):
    """The state as one transaction sees it. `get` never returns that transaction's own writes."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes) -> None:
        """The value is never empty, since Fabric takes an empty value for a deletion."""


@dataclass(frozen=True)
class Contribution:
    """A client's flat update, and its local model's correct answers on the validation set."""

    update: Update = field(repr=False)
    correct: int = 0


@dataclass(frozen=True)
class ClientInputs:
    model_digest: bytes
    contribute: Callable[[], Contribution | None]
    """Called only when it is time to upload. If it gives None, the client declines."""
    willingness: Mapping[int, int]


class Board(Protocol):
    """A round as it stands at one step. Parties in one process share it, and what it has read."""

    round: Round

    def is_due(self, party: int) -> bool: ...


class Role(Protocol):
    """A client or a member in one attempt. It takes the boards of its own version."""

    clipped: int | None
    """How many values of a client's update were clipped, once uploaded. It stays off the ledger."""

    def has_joined(self, board: Any) -> bool:
        """Whether the party's join on the ledger came from this role's seed."""

    def step(self, board: Any) -> list[Outgoing]:
        """The messages for the round as it stands."""


class TaskView(Protocol):
    """One task on a ledger, as its version reads and plays it."""

    task_id: bytes
    config: Config

    def task(self) -> Task: ...
    def round(self, number: int) -> Round: ...
    def board(self, round: Round) -> Board: ...
    def party(self, credential: bytes) -> int | None: ...
    def credentials_held(self) -> list[list[bytes]]: ...
    def has_spoken(self, round: Round, phase: Phase, party: int) -> bool: ...
    def has_sent_chunks(self, round: Round, party: int) -> bool: ...
    def awaited(self, round: Round) -> list[int]: ...
    def aggregate_chunk(self, round: Round, index: int) -> Elements: ...
    def vector_keys(self, through: int) -> tuple[str, str]: ...


@dataclass(frozen=True)
class Version:
    config_type: type[Config]
    creation: Callable[..., Message]
    """From `config` and `credentials`. Only its own version can validate a task's settings."""
    serialize: Callable[[Message], bytes]
    execute: Callable[[Store, Transaction], Receipt]
    view: Callable[[Read, bytes], TaskView]
    client: Callable[[int, bytes, Backend, ClientInputs], Role]
    member: Callable[[int, bytes, Backend], Role]
    """From the party's index and the attempt's seed."""
    closing: Callable[[Config, Round], list[Message]]
    """The coordinator's messages that end a step. Each must commit before the next is sent."""
