"""A small task, and every message that its parties may send."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dppfl_reference import ClientInput, Party, client_step, member_step
from dppfl_reference.v1.party import Board
from dppfl_reference.v1.recovery import recovery_for
from dppfl_spec import (
    Chunk,
    Config,
    Decline,
    Message,
    OpenRound,
    Outgoing,
    Phase,
    Release,
    ReleaseChunk,
    Round,
    Verdict,
    hash_fields,
    serialize,
)
from dppfl_spec import equations as eq


@dataclass(frozen=True)
class Move:
    """One transaction."""

    sender: int
    data: bytes
    payload: bytes = field(compare=False)
    message: Message = field(compare=False)

    @classmethod
    def of(cls, sender: int, message: Message, payload: bytes = b"") -> "Move":
        return cls(sender, serialize(message), payload, message)

    def __str__(self) -> str:
        return f"{type(self.message).__name__} by {self.sender}"


@dataclass(frozen=True, eq=False)
class Scope:
    """A steady party speaks as soon as a phase opens. An unsteady one does at any time, or never.

    An unsteady client may also decline. A liar may object to a sound client, and releases falsely.
    """

    config: Config
    unsteady: Mapping[int, tuple[Phase, ...]]
    """The phases in which each party is unsteady."""
    liars: tuple[int, ...] = ()
    steady_chunks: bool = False
    """Whether only the manifest of an unsteady party's vector can be delayed."""

    def is_steady(self, move: Move, phase: Phase) -> bool:
        is_prompt_chunk = self.steady_chunks and isinstance(move.message, Chunk)
        return is_prompt_chunk or phase not in self.unsteady.get(move.sender, ())

    def opening(self, number: int) -> Move:
        config = self.config
        message = OpenRound(
            task=config.task_id,
            round=number,
            model_digest=config.initial_model_digest,
            invited=tuple(config.clients),
        )
        return Move.of(config.coordinator, message)

    def true_sum(self, clients: tuple[int, ...]) -> bytes:
        total = sum(self._update(client) for client in clients)
        return eq.vector_to_bytes(eq.encode(np.asarray(total), 0, 2**30)[0])

    def _update(self, client: int) -> NDArray[np.float64]:
        """No two sets of clients have the same sum."""
        return (-2.0) ** client * np.arange(1.0, self.config.parameters + 1)

    @cached_property
    def _composed(self) -> dict[object, tuple[Move, ...]]:
        return {}

    def moves(self, round: Round, board: Board, index: int) -> tuple[Move, ...]:
        """What the reference's role sends now, and what this party might send in its place."""
        forwarders = frozenset(sender for phase, sender in board if phase is Phase.RECOVER)
        # Sealing envelopes is the slow part, and an honest message depends on nothing else.
        facts = round.attempt, round.phase, round.members, round.groups, round.missing, forwarders
        if (index, facts) not in self._composed:
            party = Party(self.config, round, board, index, _seed(index, round.attempt))
            self._composed[index, facts] = tuple(
                Move.of(index, each.message, each.payload) for each in self._compose(party)
            )
        return self._composed[index, facts]

    def _compose(self, party: Party) -> list[Outgoing]:
        phase = party.round.phase
        may_differ = phase in self.unsteady.get(party.index, ())
        if party.index in self.config.clients:
            own = ClientInput(party.round.model_digest, self._update(party.index))
            may_decline = may_differ and phase is Phase.UPLOAD
            return client_step(party, own) + [Outgoing(Decline(**party.address))] * may_decline
        honest = member_step(party)
        if party.index in self.liars and phase is Phase.VERIFY and may_differ:
            return [*honest, Outgoing(Verdict(**party.address, named=party.round.included[:1]))]
        if party.index in self.liars and phase is Phase.RELEASE and honest:
            return self._false_release(party, honest)
        return honest

    def _false_release(self, party: Party, honest: list[Outgoing]) -> list[Outgoing]:
        """The liars add 1 to R's last element, on a polynomial that fits most honest shares."""
        config = self.config
        others = [config.point(member) for member in config.members if member not in self.liars]
        spared = others[: recovery_for(config).release_threshold - 1]
        vector = eq.vector_from_bytes(b"".join(each.payload for each in honest))
        vector[-1] += eq.set_coefficient(spared, config.point(party.index))
        chunks, manifest = party.chunks(ReleaseChunk, vector)
        return [*chunks, Outgoing(Release(**party.address, manifest=manifest))]


def _seed(party: int, attempt: int) -> bytes:
    return hash_fields("proof seed", bytes([party, attempt]))
