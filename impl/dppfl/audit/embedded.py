"""The audit of an embedded ledger: its chain and signatures, then the replay."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from dppfl.audit.replay import Audit, AuditFailure, Committed, replay
from dppfl.ledgers.embedded.blocks import GENESIS, Block, block_digest, is_signed
from dppfl.ledgers.embedded.sqlite import SqliteStorage
from dppfl_spec import Refusal


def audit_embedded(path: Path) -> Audit:
    """Raises `AuditFailure` at the first block that is wrong."""
    validity: Counter[bool] = Counter()

    def committed(storage: SqliteStorage) -> Iterator[Committed]:
        for block in _chain(storage):
            for entry in block.entries:
                if not is_signed(entry.credential, entry.message, entry.signature):
                    raise AuditFailure(block.number, "a message does not match its signature")
                validity[entry.valid] += 1
                if entry.valid:
                    yield Committed(block.number, entry.credential, entry.message, entry.receipt)

    with closing(SqliteStorage(path)) as storage, storage.snapshot():
        tasks = replay(committed(storage), lambda key: storage.get(key)[0], storage.pruned())
        height, head = storage.head()
    return Audit(height, head, validity.total(), validity[False], tasks)


def _chain(storage: SqliteStorage) -> Iterator[Block]:
    number, previous = 0, GENESIS
    for number, (digest, body) in enumerate(storage.blocks(), start=1):
        if body is None or digest is None or block_digest(body) != digest:
            raise AuditFailure(number, "its bytes do not match its digest")
        try:
            block = Block.from_bytes(body)
        except Refusal as refusal:
            raise AuditFailure(number, f"it cannot be read: {refusal.detail}") from None
        if block.number != number:
            raise AuditFailure(
                number, f"it is missing, and block {block.number} stands in its place"
            )
        if block.previous != previous:
            raise AuditFailure(number, "it does not name the block before it")
        yield block
        previous = digest
    if storage.newest_version() > number:
        raise AuditFailure(number + 1, "it is missing, but the state holds what it wrote")
