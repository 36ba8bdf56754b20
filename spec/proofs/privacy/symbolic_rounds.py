"""A real round of the reference, in which every vector is a linear form.

Client i's update is the i-th unit vector, and each key expands to a unit vector of its own. The
spec's equations are linear, so element k of any vector sent is its coefficient of variable k.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from dppfl_reference import ClientInput, Contract, Party, run_round
from dppfl_spec import (
    Config,
    Create,
    OpenRound,
    Outgoing,
    Phase,
    Round,
    Transaction,
    hash_fields,
    serialize,
)
from dppfl_spec import equations as eq
from dppfl_spec.equations import derive, expand

VARIABLES = 160
"""The length of a vector, and so the most variables that a run may use."""

_PHASES = tuple(Phase)


class Fate(NamedTuple):
    """A party is not heard from this phase on."""

    phase: Phase
    is_late: bool = False
    """It did send its message for the phase. That missed the close, and is public all the same."""


@dataclass(frozen=True)
class Scenario:
    config: Config
    fates: Mapping[tuple[int, int, int], Fate]
    """By round, attempt and party."""
    rounds: int = 1


class Origin(NamedTuple):
    """What a key was derived from."""

    secret: bytes
    context: bytes
    party: int


@dataclass
class Run:
    scenario: Scenario
    turns: list[tuple[Party, list[Outgoing]]] = field(default_factory=list)
    """Everything that was sent, accepted or not, with its sender's view at the time."""
    variables: dict[bytes, int] = field(default_factory=dict)
    """The variable that each key expands to. The updates come first, and have no key."""
    origins: dict[bytes, Origin] = field(default_factory=dict)
    result: Round = field(init=False)
    """The first round's last header."""

    def __post_init__(self) -> None:
        config, contract = self.scenario.config, Contract()
        credentials = tuple(bytes([party]) * 32 for party in config.parties)
        creation = serialize(Create(config=config, credentials=credentials))
        contract.execute(Transaction(credentials[config.operator], creation))
        model, clients = config.initial_model_digest, tuple(config.clients)
        inputs = {client: ClientInput(model, np.eye(1, VARIABLES, client)[0]) for client in clients}
        with patch.multiple(eq, expand=self._expand, derive=self._derive):
            for number in range(1, self.scenario.rounds + 1):
                opening = OpenRound(
                    task=config.task_id, round=number, model_digest=model, invited=clients
                )
                run_round(contract, opening, inputs, _seed, self._deliver)
        self.result = contract.tasks[config.task_id].round(1)

    def _derive(
        self, purpose: str, secret: bytes, context: bytes, party: int, index: int = 0
    ) -> bytes:
        key = derive(purpose, secret, context, party, index)
        self.origins[key] = Origin(secret, context, party)
        return key

    def _expand(self, key: bytes, length: int) -> eq.Vector:
        if length != VARIABLES:  # A mask seed, or a coefficient that shares one.
            return expand(key, length)
        unit = np.zeros(VARIABLES, np.uint32)
        first_unused = len(self.scenario.config.clients) + len(self.variables)
        unit[self.variables.setdefault(key, first_unused)] = 1
        return eq.Field(unit)

    def _deliver(self, party: Party, outgoing: list[Outgoing]) -> list[Outgoing]:
        round = party.round
        fate = self.scenario.fates.get((round.number, round.attempt, party.index), Fate(Phase.DONE))
        is_heard = _PHASES.index(round.phase) < _PHASES.index(fate.phase)
        if is_heard or fate == Fate(round.phase, is_late=True):
            self.turns.append((party, outgoing))
        return outgoing if is_heard else []


def _seed(party: int, attempt: int) -> bytes:
    return hash_fields("proof seed", bytes([party, attempt]))
