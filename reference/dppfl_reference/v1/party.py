"""One party's view of one attempt: its secrets, and the envelopes it seals and opens."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, TypedDict, TypeVar

from dppfl_reference.sequences import without
from dppfl_spec import (
    Chunk,
    ClientJoin,
    Config,
    MemberJoin,
    Outgoing,
    Phase,
    Refusal,
    Round,
    Submission,
    chunk_digest,
)
from dppfl_spec import equations as eq

Board: TypeAlias = Mapping[tuple[Phase, int], Submission]
"""The accepted messages of the current attempt, by phase and sender, without the chunks."""

SubmissionT = TypeVar("SubmissionT", bound=Submission)


class Address(TypedDict):
    task: bytes
    round: int
    attempt: int


@dataclass(frozen=True)
class Party:
    config: Config
    round: Round
    board: Board
    index: int
    seed: bytes = field(repr=False)

    @property
    def is_due(self) -> bool:
        """CLIENT-1 and MEMBER-1: a party speaks once a phase, and only when it is expected to."""
        has_spoken = (self.round.phase, self.index) in self.board
        return self.index in self.round.expected and not self.round.closed and not has_spoken

    @property
    def address(self) -> Address:
        return Address(task=self.round.task, round=self.round.number, attempt=self.round.attempt)

    def secret(self, purpose: str, index: int = 0) -> bytes:
        return eq.derive(purpose, self.seed, self.round.context, self.index, index)

    @property
    def public_key(self) -> bytes:
        return eq.public_key(self.secret("attempt key"))

    def message_from(self, sender: int, kind: type[SubmissionT]) -> SubmissionT:
        message = self.board[kind.PHASE, sender]
        assert isinstance(message, kind)
        return message

    def seal_each(
        self, purpose: str, recipients: Sequence[int], plaintext_for: Callable[[int], bytes]
    ) -> tuple[bytes, ...]:
        return tuple(self._seal(purpose, other, plaintext_for(other)) for other in recipients)

    def _seal(self, purpose: str, recipient: int, plaintext: bytes) -> bytes:
        join = self.board[Phase.JOIN, recipient]
        assert isinstance(join, ClientJoin | MemberJoin)
        info = eq.envelope_info(purpose, self.round.context, self.index, recipient)
        return eq.seal(join.key, info, plaintext, self.secret(f"ephemeral {purpose}", recipient))

    def open_mine(
        self, purpose: str, sender: int, recipients: Sequence[int], envelopes: Sequence[bytes]
    ) -> bytes | None:
        """The plaintext of this party's envelope in a list, or None if it does not open."""
        info = eq.envelope_info(purpose, self.round.context, sender, self.index)
        envelope = envelopes[recipients.index(self.index)]
        try:
            return eq.open_envelope(self.secret("attempt key"), info, envelope)
        except Refusal:
            return None

    def chunks(
        self, kind: type[Chunk], vector: eq.Vector
    ) -> tuple[list[Outgoing], tuple[bytes, ...]]:
        """WIRE-7: a vector's chunk messages, and their manifest."""
        indices = range(self.config.chunk_count)
        payloads = [eq.vector_to_bytes(vector[self.config.chunk(index)]) for index in indices]
        manifest = tuple(map(chunk_digest, payloads))
        chunks = [kind(**self.address, index=index, digest=manifest[index]) for index in indices]
        return list(map(Outgoing, chunks, payloads)), manifest


def partners(round: Round, client: int) -> tuple[int, ...]:
    (group,) = (group for group in round.groups if client in group)
    return without(group, client)
