"""The embedded ledger's file. Several processes may share one."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from dppfl.errors import InputError
from dppfl.ledgers.database import Database
from dppfl.ledgers.embedded.blocks import GENESIS
from dppfl.ledgers.embedded.storage import ABSENT
from dppfl.ledgers.interface import LedgerAway

LOCK_WAIT_S = 120.0


class SqliteStorage(Database):
    NAME, APPLICATION_ID, FORMAT_VERSION = "ledger", b"DPFL", 1
    # Pruned vectors are public, so overwriting them with zeros would only cost time.
    SETTINGS = ("secure_delete = OFF",)
    FILE_SETTINGS = ("page_size = 16384", "journal_mode = WAL")
    # Reading a column walks past those before it, so the large ones come last.
    TABLES = (
        "blocks (number INTEGER PRIMARY KEY, digest BLOB NOT NULL, body BLOB NOT NULL)",
        "state (key TEXT NOT NULL UNIQUE, version INT NOT NULL, value BLOB NOT NULL)",
        "pruned (task BLOB PRIMARY KEY, through INT NOT NULL)",
    )

    def __init__(self, path: Path, *, create: bool = False, lock_wait: float = LOCK_WAIT_S) -> None:
        if not create and not path.is_file():
            raise InputError(f"there is no ledger at {path}")
        super().__init__(path, lock_wait, create=create)

    def _locked_out(self) -> LedgerAway:
        return LedgerAway(
            f"another process holds the lock on {self._path}: "
            "if a party is stopped or suspended, continue it or end it"
        )

    def snapshot(self) -> AbstractContextManager[object]:
        return self._transaction("BEGIN")

    def exclusive(self) -> AbstractContextManager[object]:
        return self._transaction()

    def get(self, key: str) -> tuple[bytes | None, int]:
        # The casts hold the types even in a file that was written with another schema.
        query = "SELECT CAST(value AS BLOB), CAST(version AS INT) FROM state WHERE key = ?"
        with self._errors():
            return self._db.execute(query, (key,)).fetchone() or (None, ABSENT)

    def version(self, key: str) -> int:
        row = self._db.execute("SELECT version FROM state WHERE key = ?", (key,)).fetchone()
        return int(row[0]) if row else ABSENT

    def head(self) -> tuple[int, bytes]:
        query = "SELECT number, digest FROM blocks ORDER BY number DESC LIMIT 1"
        with self._errors():
            return self._db.execute(query).fetchone() or (0, GENESIS)

    def append(self, number: int, body: bytes, digest: bytes, writes: Mapping[str, bytes]) -> None:
        self._db.execute("INSERT INTO blocks VALUES (?, ?, ?)", (number, digest, body))
        rows = ((key, number, value) for key, value in writes.items())
        self._db.executemany("INSERT OR REPLACE INTO state VALUES (?, ?, ?)", rows)

    def prune(self, task_id: bytes, through: int, start: str, stop: str) -> None:
        with self.exclusive():
            self._db.execute("DELETE FROM state WHERE key >= ? AND key < ?", (start, stop))
            self._db.execute(
                "INSERT INTO pruned VALUES (?, ?) "
                "ON CONFLICT (task) DO UPDATE SET through = max(through, excluded.through)",
                (task_id, through),
            )
