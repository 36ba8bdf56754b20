"""A small task, in which the reference can speak for any party."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from numpy.typing import NDArray

from dppfl_conformance.live.ledger import Ledger
from dppfl_conformance.playing.tampering import Tampering
from dppfl_conformance.samples import noise, reals
from dppfl_reference import ClientInput, Party, client_step, member_step
from dppfl_spec import (
    Abandon,
    Advance,
    Close,
    Config,
    Create,
    End,
    Message,
    OpenRound,
    Outcome,
    Outgoing,
    Phase,
    Profile,
    Resume,
    Round,
    Sum,
    Transaction,
    hash_fields,
    serialize,
)
from dppfl_spec import equations as eq

# Uneven weights, a short last chunk, a pair beside a group of three, and a member to spare.
_SETTINGS: Mapping[str, Any] = {
    "clients": 5,
    "weights": (1, 2, 3, 1, 2),
    "parameters": 10,
    "chunk_size": 4,
    "committee_size": 4,
    "threshold": 2,
    "min_included": 2,
    "reputation_interval": 2,
    "validation_size": 1000,
}
_LARGEST_VALUE = 9.0
"""A little past the clipping range."""


class Task:
    """Everything follows from `label`, so two tasks with one label differ only in their history."""

    def __init__(self, label: str, profile: Profile, **settings: int) -> None:
        self.label = label
        self.config = config = Config.create(
            name=label,
            profile=profile,
            initial_model_digest=noise(f"{label} model"),
            **{**_SETTINGS, **settings},
        )
        self.id = config.task_id
        self.keys = [
            Ed25519PrivateKey.from_private_bytes(noise(f"{label} key {party}"))
            for party in config.parties
        ]
        self.credentials = tuple(key.public_key().public_bytes_raw() for key in self.keys)
        self.ledger = Ledger(self.id)
        self.send(config.operator, Create(config=config, credentials=self.credentials))
        self.state = self.ledger.state

    @property
    def header(self) -> Round:
        """That of the latest round."""
        return self.state.round(self.state.task.rounds)

    def is_over(self, number: int) -> bool:
        return number in self.state.rounds and self.state.round(number).phase is Phase.DONE

    def unheard(self) -> list[int]:
        heard = self.state.submitted(self.header, self.header.phase)
        return [party for party in self.header.expected if party not in heard]

    def mean(self, number: int) -> bytes | None:
        round = self.state.round(number)
        if round.outcome is not Outcome.APPLIED:
            return None
        total = eq.vector_from_bytes(self.state.aggregate(number))
        weights = [self.config.weights[client] for client in round.included]
        mean = eq.weighted_mean(total, self.config.fraction_bits, weights, round.max_weight)
        return mean.astype("<f8").tobytes()

    def model_after(self, number: int) -> bytes:
        if number == 0:
            return self.config.initial_model_digest
        round = self.state.round(number)
        if round.outcome is not Outcome.APPLIED:
            return round.model_digest
        return hash_fields("live model", round.model_digest, *round.aggregate)

    def update(self, source: object) -> NDArray[np.float64]:
        label = f"{self.label} update {source}"
        return np.array(reals(label, self.config.parameters, _LARGEST_VALUE))

    def encoded(self, round: Round, client: int, update: NDArray[np.float64]) -> eq.Vector:
        scale = self.config.weights[client], round.max_weight
        return eq.encode(update, self.config.fraction_bits, self.config.bound, *scale)[0]

    def update_of(self, number: int, client: int) -> NDArray[np.float64]:
        """What the reference contributes for this client."""
        return self.update((number, client))

    def send(self, sender: int, message: Message, payload: bytes = b"") -> None:
        self.ledger.execute(Transaction(self.credentials[sender], serialize(message), payload))

    def open_round(self, uninvited: Collection[int] = ()) -> None:
        number = self.state.task.rounds + 1
        invited = tuple(client for client in self.config.clients if client not in uninvited)
        digest = self.model_after(number - 1)
        opening = OpenRound(task=self.id, round=number, model_digest=digest, invited=invited)
        self.send(self.config.coordinator, opening)

    def speak(self, tamperings: Mapping[int, Tampering], without: int | None = None) -> None:
        """Each party that is still due says its part, unless its tampering changes that."""
        round = self.header
        board = self.state.board(round)
        for index in self.unheard():
            if index == without:
                continue
            seed = noise(f"{self.label} seed {round.number} {round.attempt} {index}")
            party = Party(self.config, round, board, index, seed)
            outgoing = self._honest(party)
            for each in tamperings[index](party, outgoing) if index in tamperings else outgoing:
                self.send(index, each.message, each.payload)

    def _honest(self, party: Party) -> list[Outgoing]:
        if party.index in self.config.members:
            return member_step(party)
        update = self.update_of(party.round.number, party.index)
        return client_step(party, ClientInput(party.round.model_digest, update, 500))

    def close(self) -> None:
        self._coordinate(Close)

    def advance(self) -> None:
        """Close the phase, if need be, and move on."""
        self.close()
        if self.header.phase is Phase.RELEASE:
            for index in range(self.config.chunk_count):
                self._coordinate(Sum, index=index)
        self._coordinate(Advance)

    def _coordinate(self, kind: type[Close | Sum | Advance], **more: int) -> None:
        message = kind(task=self.id, round=self.header.number, step=self.header.step, **more)
        self.send(self.config.coordinator, message)

    def play_until(self, phase: Phase) -> None:
        while self.header.phase is not phase:
            self.speak({})
            self.advance()

    def abandon(self) -> None:
        self.send(self.config.operator, Abandon(task=self.id, round=self.header.number))

    def resume(self) -> None:
        self.send(self.config.operator, Resume(task=self.id, round=self.header.number))

    def end(self) -> None:
        self.send(self.config.operator, End(task=self.id))
