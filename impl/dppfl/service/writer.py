"""Runs the contract on batches of transactions, and stores each batch as one block."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dppfl.ledgers.embedded.blocks import Block, Entry, block_digest
from dppfl.ledgers.embedded.ledger import EmbeddedLedger
from dppfl.protocol.versions import execute
from dppfl.service.storage import ServedFile
from dppfl_spec import Receipt, Refusal, Transaction


@dataclass(frozen=True)
class Verified:
    """A transaction whose signature has been checked."""

    transaction: Transaction
    signature: bytes


@dataclass
class _Draft:
    """One transaction's store: the file, under the writes of those before it in the block."""

    file: ServedFile
    earlier: dict[str, bytes]
    writes: dict[str, bytes] = field(default_factory=dict)

    def get(self, key: str) -> bytes | None:
        return self.earlier.get(key) or self.file.value(key)

    def put(self, key: str, value: bytes) -> None:
        self.writes[key] = value


class Writer:
    """For one thread. As the only writer it runs transactions in turn, so none conflicts."""

    def __init__(self, path: Path) -> None:
        self._file = ServedFile.recover(path)
        self.prune, self.close = EmbeddedLedger(self._file).prune, self._file.close

    def commit(self, batch: Sequence[Verified]) -> tuple[list[Receipt | Refusal], list[str]]:
        """Returns once the block is on disk, with each outcome and the keys written."""
        outcomes: list[Receipt | Refusal] = []
        writes: dict[str, bytes] = {}
        entries = []
        with self._file.exclusive():
            for each in batch:
                draft = _Draft(self._file, writes)
                try:
                    receipt = execute(draft, each.transaction)
                except Refusal as refusal:
                    outcomes.append(refusal.with_traceback(None))
                    continue
                outcomes.append(receipt)
                # A repeat stays out of the chain, so that repeating cannot fill the disk.
                if not receipt.duplicate:
                    writes.update(draft.writes)
                    entries.append(_entry(each, receipt))
            if entries:
                height, previous = self._file.head()
                block = Block(number=height + 1, previous=previous, entries=tuple(entries))
                body = block.to_bytes()
                self._file.append(block.number, body, block_digest(body), writes)
        return outcomes, list(writes)


def _entry(verified: Verified, receipt: Receipt) -> Entry:
    return Entry(
        credential=verified.transaction.credential,
        message=verified.transaction.message,
        signature=verified.signature,
        receipt=receipt,
        valid=True,
    )
