"""What parties ask of a ledger, and what the contract asks of its storage."""

from collections.abc import Iterable
from typing import Protocol

from dppfl_spec import Receipt, Refusal, Transaction


class Store(Protocol):
    """The state as one transaction sees it. `get` never returns that transaction's own writes."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes) -> None:
        """The value is never empty, since Fabric takes an empty value for a deletion."""


class Ledger(Protocol):
    """A connection, holding the signing keys of the parties that use it."""

    def submit(self, transactions: Iterable[Transaction]) -> list[Receipt | Refusal]:
        """Sign each transaction with its credential's key, and return once each outcome is final.

        The transactions may commit in any order, so none may depend on another. They are drawn
        lazily, so that memory stays bounded. One that loses a read conflict is endorsed again.
        """

    def read(self, key: str) -> bytes | None:
        """A committed value, no older than this connection's last `submit`."""

    def close(self) -> None: ...
