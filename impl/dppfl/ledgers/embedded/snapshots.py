"""A ledger's file as the items of a snapshot, and back."""

import tempfile
from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path

from dppfl.errors import DppflError
from dppfl.files import move_synced
from dppfl.ledgers.embedded.blocks import block_digest
from dppfl.ledgers.embedded.sqlite import SqliteStorage
from dppfl_spec.transport import BlockItem, Item, PrunedItem, ValueItem


class _File(SqliteStorage):
    def items(self) -> Generator[Item, None, None]:
        with self.snapshot():
            for (body,) in self._db.execute("SELECT body FROM blocks ORDER BY number"):
                yield BlockItem(body=body)
            for key, height, value in self._db.execute("SELECT key, version, value FROM state"):
                yield ValueItem(key=key, height=height, value=value)
            for task, through in self._db.execute("SELECT task, through FROM pruned"):
                yield PrunedItem(task=task, through=through)

    def fill(self, items: Iterable[Item]) -> None:
        # A draft needs no log, which would write everything twice.
        self._set("journal_mode = OFF")
        with self.exclusive():
            for item in items:
                self._insert(item)
        self._set("journal_mode = WAL")

    def _insert(self, item: Item) -> None:
        match item:
            case BlockItem(body=body):
                self.append(self.head()[0] + 1, body, block_digest(body), {})
            case ValueItem(key=key, height=height, value=value):
                if height >= 2**63:
                    raise DppflError(f"the snapshot gives {key} an impossible height")
                self._db.execute("INSERT INTO state VALUES (?, ?, ?)", (key, height, value))
            case PrunedItem(task=task, through=through):
                self._db.execute("INSERT INTO pruned VALUES (?, ?)", (task, through))


def read_snapshot(path: Path) -> Generator[Item, None, None]:
    """The file as it stands at the first item, whoever writes to it meanwhile. For one thread."""
    with closing(_File(path)) as file:
        yield from file.items()


def write_snapshot(items: Iterable[Item], path: Path) -> tuple[int, bytes]:
    """The file appears whole or not at all. Gives its height and its last block's digest."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".dppfl-") as folder:
        draft = Path(folder, path.name)
        with closing(_File(draft, create=True)) as file:
            file.fill(items)
            head = file.head()
        draft.chmod(0o600)
        move_synced(draft, path)
    return head
