"""Moving a round from one step to the next."""

from collections.abc import Iterable

from dppfl.ledgers.interface import Ledger
from dppfl_spec import (
    Advance,
    Close,
    Code,
    Config,
    Message,
    Phase,
    Refusal,
    Round,
    Sum,
    Transaction,
    serialize,
)


def send_all(ledger: Ledger, transactions: Iterable[Transaction]) -> None:
    """Submit independent transactions, and raise the first refusal."""
    for outcome in ledger.submit(transactions):
        if isinstance(outcome, Refusal):
            raise outcome


def send(ledger: Ledger, credential: bytes, *messages: Message) -> None:
    send_all(ledger, (Transaction(credential, serialize(message)) for message in messages))


def finish_step(ledger: Ledger, credential: bytes, config: Config, round: Round) -> bool:
    """Close the phase, sum if it is RELEASE, and advance. Safe to repeat after a crash.

    Returns False, having changed nothing, while RELEASE lacks its quorum.
    """
    task, number, step = round.task, round.number, round.step
    try:
        send(ledger, credential, Close(task=task, round=number, step=step))
    except Refusal as refusal:
        if refusal.code is Code.NO_QUORUM:
            return False
        raise
    if round.phase is Phase.RELEASE:
        # One at a time: a peer's whole channel waits for a slow call.
        for index in range(config.chunk_count):
            send(ledger, credential, Sum(task=task, round=number, step=step, index=index))
    send(ledger, credential, Advance(task=task, round=number, step=step))
    return True
