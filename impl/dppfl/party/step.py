"""A client's or a member's one step: read the header, act, and store what is to be sent."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from dppfl.protocol.interface import Board, ClientInputs, Role, TaskView
from dppfl.protocol.versions import version_for
from dppfl.suites.backend import Backend
from dppfl_spec import Phase, Round, Transaction

log = logging.getLogger("dppfl")

Packet: TypeAlias = tuple[bytes, bytes]
"""A message's bytes, and its payload."""


class Outbox(Protocol):
    """What lets a party that has crashed send the same bytes again."""

    is_reproducible: bool
    """Whether acting again gives the same chunks, so that none need be kept."""

    def seed(self, round: Round) -> bytes: ...

    def stored(self, round: Round) -> list[Packet]:
        """What the party has already settled on saying in the round's current phase."""

    def store(self, round: Round, packets: Sequence[Packet]) -> None:
        """Returns once all of it would survive a crash. It is called once in a phase."""


@dataclass
class Party:
    """It never blocks or sleeps. A scheduler decides when it steps, and delivers the result."""

    view: TaskView
    index: int
    credential: bytes
    outbox: Outbox
    backend: Backend
    inputs: ClientInputs | None = None
    """A member has none."""
    takes_part: Callable[[Round], bool] = lambda round: True
    """Asked just before the role acts."""
    role: Role | None = field(default=None, init=False)
    _attempt: tuple[int, int] = field(default=(0, 0), init=False)

    def step(self, board: Board) -> list[Transaction]:
        if not board.is_due(self.index):
            return []
        packets = self.outbox.stored(board.round) or self._act(board)
        return [Transaction(self.credential, *packet) for packet in packets]

    def _act(self, board: Board) -> list[Packet]:
        round, version = board.round, version_for(self.view.config)
        if self.role is None or self._attempt != (round.number, round.attempt):
            seat = self.index, self.outbox.seed(round), self.backend
            self.role = version.client(*seat, self.inputs) if self.inputs else version.member(*seat)
            self._attempt = round.number, round.attempt
        if round.phase is not Phase.JOIN and not self._is_intact(board, self.role):
            log.warning(
                "round %d: sitting out, as this folder lacks the attempt's state: it is new or "
                "restored, or a second copy of the party is running from another folder",
                round.number,
            )
            return []
        if not self.takes_part(round):
            return []
        packets = [(version.serialize(out.message), out.payload) for out in self.role.step(board)]
        self.outbox.store(round, packets)
        return packets

    def _is_intact(self, board: Board, role: Role) -> bool:
        """False if the ledger shows what this outbox did not send: it is new, or an older copy."""
        return role.has_joined(board) and (
            self.outbox.is_reproducible or not self.view.has_sent_chunks(board.round, self.index)
        )
