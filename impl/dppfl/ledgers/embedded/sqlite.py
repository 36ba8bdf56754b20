"""The embedded ledger's file. Several processes may share one."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from dppfl.errors import DppflError, InputError
from dppfl.ledgers.embedded.blocks import GENESIS
from dppfl.ledgers.embedded.storage import ABSENT

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"DPFL", "big")
_LOCK_TIMEOUT_S = 120
# Reading a column walks past those before it, so the large ones come last.
_SCHEMA = (
    "CREATE TABLE blocks "
    "(number INTEGER PRIMARY KEY, digest BLOB NOT NULL, body BLOB NOT NULL) STRICT",
    "CREATE TABLE state "
    "(key TEXT NOT NULL UNIQUE, version INT NOT NULL, value BLOB NOT NULL) STRICT",
    "CREATE TABLE pruned (task BLOB PRIMARY KEY, through INT NOT NULL) STRICT",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class SqliteStorage:
    def __init__(self, path: Path, *, create: bool = False) -> None:
        self._path = path
        if not create and not path.is_file():
            raise InputError(f"there is no ledger at {path}")
        with self._errors():
            self._db = sqlite3.connect(path, timeout=_LOCK_TIMEOUT_S, isolation_level=None)
        try:
            self._prepare(create)
        except DppflError:
            self._db.close()
            raise

    def _prepare(self, create: bool) -> None:
        with self._errors():
            self._db.execute("PRAGMA synchronous = FULL")
            # Pruned vectors are public, so overwriting them with zeros would only cost time.
            self._db.execute("PRAGMA secure_delete = OFF")
            if create and self._is_blank():
                self._db.execute("PRAGMA page_size = 16384")
                self._db.execute("PRAGMA journal_mode = WAL")
                with self.exclusive():
                    for statement in _SCHEMA if self._is_blank() else ():
                        self._db.execute(statement)
            (application,) = self._db.execute("PRAGMA application_id").fetchone()
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if application != _APPLICATION_ID:
            raise InputError(f"{self._path} is not a dppfl ledger")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self._path} has ledger format {version}, and this release reads "
                f"{FORMAT_VERSION}: upgrade dppfl"
            )

    def _is_blank(self) -> bool:
        return self._db.execute("SELECT 1 FROM sqlite_master").fetchone() is None

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise DppflError(f"ledger {self._path}: {error}") from None

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[None]:
        with self._errors():
            self._db.execute(begin)
            with self._db:
                yield

    def snapshot(self) -> AbstractContextManager[object]:
        return self._transaction("BEGIN")

    def exclusive(self) -> AbstractContextManager[object]:
        return self._transaction("BEGIN IMMEDIATE")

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
                "ON CONFLICT DO UPDATE SET through = max(through, excluded.through)",
                (task_id, through),
            )

    def blocks(self) -> Iterator[tuple[bytes | None, bytes | None]]:
        """Each block's digest and body, in order. Call it inside a snapshot."""
        query = "SELECT CAST(digest AS BLOB), CAST(body AS BLOB) FROM blocks ORDER BY number"
        return self._db.execute(query)

    def pruned(self) -> dict[bytes, int]:
        """For each task, the last round whose vectors are gone. Call it inside a snapshot."""
        return dict(self._db.execute("SELECT task, coalesce(CAST(through AS INT), 0) FROM pruned"))

    def newest_version(self) -> int:
        """The last block that the state says has written to it. Call it inside a snapshot."""
        (version,) = self._db.execute("SELECT max(CAST(version AS INT)) FROM state").fetchone()
        return int(version or ABSENT)

    def close(self) -> None:
        self._db.close()
