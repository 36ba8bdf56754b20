"""Every party of the reference, played through one round."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from dppfl_reference.v1.client import ClientInput, client_step
from dppfl_reference.v1.contract.transactions import Contract
from dppfl_reference.v1.member import member_step
from dppfl_reference.v1.party import Party
from dppfl_spec import (
    Advance,
    Close,
    Code,
    Message,
    OpenRound,
    Outgoing,
    Phase,
    Receipt,
    Refusal,
    Sum,
    Transaction,
    serialize,
)

Interference: TypeAlias = Callable[[Party, list[Outgoing]], Sequence[Outgoing]]
"""Given what a party would send, what reaches the ledger. Nothing, for a party that dropped out."""


@dataclass(frozen=True)
class Sent:
    sender: int
    outgoing: Outgoing
    receipt: Receipt


def run_round(
    contract: Contract,
    opening: OpenRound,
    inputs: Mapping[int, ClientInput],
    seed_of: Callable[[int, int], bytes],
    interfere: Interference = lambda party, outgoing: outgoing,
) -> list[Sent]:
    """Open a round and play it until it is done, or waits in RELEASE. Returns the transcript.

    `seed_of(party, attempt)` is that party's 32-byte seed for the attempt.
    """
    state = contract.tasks[opening.task]
    config = state.config
    transcript: list[Sent] = []

    def send(sender: int, outgoing: Outgoing) -> None:
        message = serialize(outgoing.message)
        receipt = contract.execute(
            Transaction(state.credentials[sender], message, outgoing.payload)
        )
        transcript.append(Sent(sender, outgoing, receipt))

    def coordinate(message: Message) -> None:
        send(config.coordinator, Outgoing(message))

    coordinate(opening)
    while (round := state.round(opening.round)).phase is not Phase.DONE:
        board = state.board(round)
        for index in round.expected:
            party = Party(config, round, board, index, seed_of(index, round.attempt))
            is_client = index in config.clients
            honest = client_step(party, inputs[index]) if is_client else member_step(party)
            for outgoing in interfere(party, honest):
                send(index, outgoing)
        try:
            coordinate(Close(task=round.task, round=round.number, step=round.step))
        except Refusal as refusal:
            assert refusal.code is Code.NO_QUORUM
            break
        if round.phase is Phase.RELEASE:
            for index in range(config.chunk_count):
                coordinate(Sum(task=round.task, round=round.number, step=round.step, index=index))
        coordinate(Advance(task=round.task, round=round.number, step=round.step))
    return transcript
