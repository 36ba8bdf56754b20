"""Copying a ledger that lies elsewhere, as an onlooker or with a folder's key."""

from functools import partial
from pathlib import Path

from dppfl.ledgers import open_ledger
from dppfl.ledgers.interface import Address
from dppfl.party.folder import read_key


def copy_ledger(
    url: str, file: Path, folder: Path | None, ca: Path | None, connection: Path | None = None
) -> tuple[int, bytes]:
    """Gives the copy's count of blocks, and its last digest."""
    signers = [] if folder is None else [partial(read_key, folder)]
    with open_ledger(Address(url.strip(), file, connection, ca=ca), signers) as opened:
        return opened.keep_record()
