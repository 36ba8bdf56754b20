"""What parties ask of a ledger."""

from collections.abc import Iterable
from typing import Protocol

from dppfl_spec import Receipt, Refusal, Transaction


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
