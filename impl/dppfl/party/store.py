"""What a party must not forget in a crash, and must forget after an attempt."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from dppfl.files import write_once
from dppfl.ledgers.database import Database
from dppfl.party.folder import make_folder, require_private
from dppfl.party.step import Packet
from dppfl_spec import Phase, Round
from dppfl_spec.constants import SEED_BYTES

STATE_FILE = "state.db"
_ATTEMPT = "task BLOB NOT NULL, round INT NOT NULL, attempt INT NOT NULL"
_THIS_ATTEMPT = "(task, round, attempt) = (?, ?, ?)"


def _attempt(round: Round) -> tuple[bytes, int, int]:
    return round.task, round.number, round.attempt


class PartyStore(Database):
    """An `Outbox` on disk. It holds the folder's lock until it is closed, or its process dies."""

    NAME, APPLICATION_ID, FORMAT_VERSION = "party's state", b"DPFP", 1
    # An erased seed is overwritten, and no journal is left with a copy of its page.
    SETTINGS = ("locking_mode = EXCLUSIVE", "secure_delete = ON", "journal_mode = TRUNCATE")
    TABLES = (
        f"seeds ({_ATTEMPT}, seed BLOB NOT NULL, UNIQUE (task, round, attempt))",
        f"outbox ({_ATTEMPT}, phase TEXT NOT NULL, position INT NOT NULL, message BLOB NOT NULL, "
        "payload BLOB NOT NULL, UNIQUE (task, round, attempt, phase, position))",
        "uploads (model BLOB NOT NULL, task BLOB NOT NULL, UNIQUE (model, task))",
    )
    is_reproducible = False

    def __init__(self, folder: Path) -> None:
        path = folder / STATE_FILE
        make_folder(folder)
        if not path.exists():
            # SQLite would make the file readable by all. Its journal takes the file's mode.
            write_once(path, b"")
        require_private(path)
        # The wait lets a process that was just killed let go.
        super().__init__(path, lock_wait=0.5, create=True)

    def seed(self, round: Round) -> bytes:
        """The attempt's seed, which the operating system draws the first time."""
        with self._transaction():
            drawn = (*_attempt(round), secrets.token_bytes(SEED_BYTES))
            self._db.execute("INSERT OR IGNORE INTO seeds VALUES (?, ?, ?, ?)", drawn)
            query = f"SELECT seed FROM seeds WHERE {_THIS_ATTEMPT}"
            return bytes(self._db.execute(query, _attempt(round)).fetchone()[0])

    def stored(self, round: Round) -> list[Packet]:
        query = (
            f"SELECT message, payload FROM outbox WHERE {_THIS_ATTEMPT} AND phase = ? "
            "ORDER BY position"
        )
        with self._errors():
            return self._db.execute(query, (*_attempt(round), round.phase.value)).fetchall()

    def store(self, round: Round, packets: Sequence[Packet]) -> None:
        place = *_attempt(round), round.phase.value
        rows = ((*place, position, *packet) for position, packet in enumerate(packets))
        with self._transaction():
            self._db.executemany("INSERT INTO outbox VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            if round.phase is Phase.UPLOAD and any(payload for _, payload in packets):
                upload = round.model_digest, round.task
                self._db.execute("INSERT OR IGNORE INTO uploads VALUES (?, ?)", upload)

    def uploaded_elsewhere(self, round: Round) -> bool:
        """Whether the party has uploaded on this model in another task."""
        query = "SELECT 1 FROM uploads WHERE model = ? AND task != ?"
        with self._errors():
            return self._db.execute(query, (round.model_digest, round.task)).fetchone() is not None

    def erase_if_ahead(self, round: Round) -> bool:
        """Erase the attempt if it holds a message for a phase that the header has not reached."""
        later = list(Phase)[list(Phase).index(round.phase) + 1 :]
        with self._transaction():
            query = f"SELECT DISTINCT phase FROM outbox WHERE {_THIS_ATTEMPT}"
            is_ahead = any(
                phase in later for (phase,) in self._db.execute(query, _attempt(round)).fetchall()
            )
            for table in ("seeds", "outbox") if is_ahead else ():
                self._db.execute(f"DELETE FROM {table} WHERE {_THIS_ATTEMPT}", _attempt(round))
        return is_ahead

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
