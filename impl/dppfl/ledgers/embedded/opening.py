"""The embedded ledger's entry in the table of ledgers."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from dppfl.errors import InputError
from dppfl.ledgers.embedded.blocks import credential_of
from dppfl.ledgers.embedded.ledger import EmbeddedLedger
from dppfl.ledgers.interface import Address, Opened, Signers


@contextmanager
def open_at(address: Address, signers: Signers, create: bool) -> Iterator[Opened]:
    if address.connection is not None:
        raise InputError("the task runs on the embedded ledger, which needs no connection")
    keys = [key() for key in signers]
    if not create and not address.file.exists():
        raise InputError(f"there is no ledger at {address.file}: `dppfl task create` makes it")
    with closing(EmbeddedLedger.open(address.file, keys, create=create)) as ledger:
        yield Opened(ledger, list(map(credential_of, keys)), ledger.head, ledger.prune)
