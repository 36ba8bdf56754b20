"""Putting messages on a ledger, in the order that the contract needs."""

from collections.abc import Iterable, Iterator
from itertools import chain

from dppfl.errors import DppflError
from dppfl.ledgers.interface import Ledger
from dppfl.protocol.versions import version_for
from dppfl_spec import Code, Config, Message, Refusal, Round, Transaction


class Refused(DppflError, Refusal):
    """A ledger's refusal, which a caller may catch as either."""


def deliver(ledger: Ledger, transactions: Iterable[Transaction]) -> None:
    """Chunks stream first, since a manifest is refused until they commit. Raises any refusal."""
    messages: list[Transaction] = []

    def chunks() -> Iterator[Transaction]:
        for transaction in transactions:
            if transaction.payload:
                yield transaction
            else:
                messages.append(transaction)

    for batch in (chunks(), iter(messages)):
        # A batch with no first transaction is not submitted.
        for first in batch:
            for outcome in ledger.submit(chain([first], batch)):
                if isinstance(outcome, Refusal):
                    raise Refused(outcome.code, outcome.detail)


class Sender:
    """Speaks for the coordinator or the operator, who keep no state: a repeat is a duplicate."""

    def __init__(self, ledger: Ledger, credential: bytes, config: Config) -> None:
        self._ledger, self._credential, self._config = ledger, credential, config
        self._version = version_for(config)

    def send(self, message: Message) -> None:
        deliver(self._ledger, [Transaction(self._credential, self._version.serialize(message))])

    def create(self, credentials: tuple[bytes, ...]) -> None:
        self.send(self._version.creation(config=self._config, credentials=credentials))

    def finish_step(self, round: Round) -> bool:
        """Move the round on. Returns False, having changed nothing, while it lacks a quorum."""
        try:
            # One at a time: a peer's whole channel waits for a slow call.
            for message in self._version.closing(self._config, round):
                self.send(message)
        except Refusal as refusal:
            if refusal.code is not Code.NO_QUORUM:
                raise
            return False
        return True
