"""What a party must not forget in a crash, and must forget after an attempt."""

import secrets
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dppfl.errors import DppflError, InputError
from dppfl.files import write_once
from dppfl.party.folder import make_folder, require_private
from dppfl_spec import Outgoing, Phase, Round, parse, serialize
from dppfl_spec.constants import SEED_BYTES

FORMAT_VERSION = 1
STATE_FILE = "state.db"
_APPLICATION_ID = int.from_bytes(b"DPFP", "big")
_ATTEMPT = "task BLOB NOT NULL, round INT NOT NULL, attempt INT NOT NULL"
_THIS_ATTEMPT = "(task, round, attempt) = (?, ?, ?)"
_SCHEMA = (
    f"CREATE TABLE seeds ({_ATTEMPT}, seed BLOB NOT NULL, UNIQUE (task, round, attempt)) STRICT",
    f"CREATE TABLE outbox ({_ATTEMPT}, phase TEXT NOT NULL, position INT NOT NULL, "
    "message BLOB NOT NULL, payload BLOB NOT NULL, "
    "UNIQUE (task, round, attempt, phase, position)) STRICT",
    "CREATE TABLE uploads (model BLOB NOT NULL, task BLOB NOT NULL, UNIQUE (model, task)) STRICT",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


def _attempt(round: Round) -> tuple[bytes, int, int]:
    return round.task, round.number, round.attempt


class PartyStore:
    """Holds the folder's lock until it is closed, or its process dies."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / STATE_FILE
        make_folder(folder)
        if not self._path.exists():
            # SQLite would make the file readable by all. Its journal takes the file's mode.
            write_once(self._path, b"")
        require_private(self._path)
        with self._errors():
            # The wait lets a process that was just killed let go.
            self._db = sqlite3.connect(self._path, timeout=0.5, isolation_level=None)
        try:
            self._prepare()
        except DppflError:
            self._db.close()
            raise

    def _prepare(self) -> None:
        with self._errors():
            self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
            self._db.execute("PRAGMA synchronous = FULL")
            # An erased seed is overwritten, and no journal is left with a copy of its page.
            self._db.execute("PRAGMA secure_delete = ON")
            self._db.execute("PRAGMA journal_mode = TRUNCATE")
        with self._transaction():
            if self._db.execute("SELECT 1 FROM sqlite_master").fetchone() is None:
                for statement in _SCHEMA:
                    self._db.execute(statement)
            (application,) = self._db.execute("PRAGMA application_id").fetchone()
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if application != _APPLICATION_ID:
            raise InputError(f"{self._path} is not a dppfl party's state")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self._path} has state format {version}, and this release reads "
                f"{FORMAT_VERSION}: upgrade dppfl"
            )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise DppflError(f"another process is using {self._path.parent}") from None
            raise DppflError(f"{self._path}: {error}") from None

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._errors():
            self._db.execute("BEGIN EXCLUSIVE")
            with self._db:
                yield

    def seed(self, round: Round) -> bytes:
        """The attempt's seed, which the operating system draws the first time."""
        with self._transaction():
            drawn = (*_attempt(round), secrets.token_bytes(SEED_BYTES))
            self._db.execute("INSERT OR IGNORE INTO seeds VALUES (?, ?, ?, ?)", drawn)
            query = f"SELECT seed FROM seeds WHERE {_THIS_ATTEMPT}"
            return bytes(self._db.execute(query, _attempt(round)).fetchone()[0])

    def stored(self, round: Round) -> list[Outgoing]:
        """What the party has already settled on saying in the round's current phase."""
        query = (
            f"SELECT message, payload FROM outbox WHERE {_THIS_ATTEMPT} AND phase = ? "
            "ORDER BY position"
        )
        with self._errors():
            rows = self._db.execute(query, (*_attempt(round), round.phase.value))
            return [Outgoing(parse(message), payload) for message, payload in rows]

    def store(self, round: Round, outgoing: Sequence[Outgoing]) -> None:
        """Returns once all of it is on the disk. Each phase of an attempt takes only one call."""
        place = *_attempt(round), round.phase.value
        rows = (
            (*place, position, serialize(item.message), item.payload)
            for position, item in enumerate(outgoing)
        )
        with self._transaction():
            self._db.executemany("INSERT INTO outbox VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            if round.phase is Phase.UPLOAD and any(item.payload for item in outgoing):
                upload = round.model_digest, round.task
                self._db.execute("INSERT OR IGNORE INTO uploads VALUES (?, ?)", upload)

    def uploaded_elsewhere(self, round: Round) -> bool:
        """Whether the party has uploaded on this model in another task."""
        query = "SELECT 1 FROM uploads WHERE model = ? AND task != ?"
        with self._errors():
            return self._db.execute(query, (round.model_digest, round.task)).fetchone() is not None

    def erase_finished(self, round: Round) -> None:
        """Erase other tasks' attempts and those that this header shows to be over.

        Later ones stay: a party that is catching up may have one under way.
        """
        first_live = round.attempt + (round.phase is Phase.DONE)
        with self._transaction():
            for table in ("seeds", "outbox"):
                self._db.execute(
                    f"DELETE FROM {table} WHERE task != ? OR (round, attempt) < (?, ?)",
                    (round.task, round.number, first_live),
                )

    def close(self) -> None:
        self._db.close()
