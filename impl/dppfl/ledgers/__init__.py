"""Ledgers, which order transactions and run the contract."""

from contextlib import AbstractContextManager
from importlib import import_module

from dppfl.errors import require_extra
from dppfl.ledgers.interface import Address, Opened, Signers

LEDGERS = {
    "embedded": "dppfl.ledgers.embedded.ledger",
    "fabric": "dppfl.ledgers.fabric.opening",
    **dict.fromkeys(("http", "https"), "dppfl.ledgers.http.ledger"),
}
"""For each name, or scheme of a URL, the module whose `open_at` opens such a ledger."""


def open_ledger(
    address: Address, signers: Signers = (), *, create: bool = False
) -> AbstractContextManager[Opened]:
    kind = address.name.partition("://")[0].lower()
    require_extra(kind)
    opening = import_module(LEDGERS[kind])
    opened: AbstractContextManager[Opened] = opening.open_at(address, signers, create)
    return opened
