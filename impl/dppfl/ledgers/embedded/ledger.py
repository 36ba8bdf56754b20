"""A ledger with nothing to start, and Fabric's semantics: endorse, order, validate, commit."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dppfl.errors import DppflError, InputError
from dppfl.ledgers.embedded.blocks import Block, Entry, block_digest, credential_of, is_signed, sign
from dppfl.ledgers.embedded.sqlite import LOCK_WAIT_S, SqliteStorage
from dppfl.ledgers.embedded.storage import MemoryStorage, Storage
from dppfl.ledgers.interface import REPLAY_RISK, Address, Opened, Signers
from dppfl.protocol.versions import execute, view_of
from dppfl_spec import Code, Receipt, Refusal, Status, Transaction

_BLOCK_BYTES = 16 * 2**20
_BLOCK_TRANSACTIONS = 500
_PATIENT_WAIT_S = 5


class _Recorder:
    """A store that notes the version of each read, and holds writes back."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.reads: dict[str, int] = {}
        self.writes: dict[str, bytes] = {}

    def get(self, key: str) -> bytes | None:
        value, self.reads[key] = self._storage.get(key)
        return value

    def put(self, key: str, value: bytes) -> None:
        self.writes[key] = value


@dataclass(frozen=True)
class Endorsement:
    transaction: Transaction
    signature: bytes
    receipt: Receipt
    reads: dict[str, int]
    writes: dict[str, bytes]


class EmbeddedLedger:
    """A party's credential here is its Ed25519 public key."""

    def __init__(self, storage: Storage, keys: Iterable[Ed25519PrivateKey] = ()) -> None:
        self._storage = storage
        self._keys = {credential_of(key): key for key in keys}

    @classmethod
    def open(
        cls, path: Path, keys: Iterable[Ed25519PrivateKey] = (), *, create: bool = False
    ) -> Self:
        return cls(SqliteStorage(path, create=create), keys)

    @classmethod
    def in_memory(cls, keys: Iterable[Ed25519PrivateKey]) -> Self:
        return cls(MemoryStorage(), keys)

    def submit(self, transactions: Iterable[Transaction]) -> list[Receipt | Refusal]:
        outcomes: list[Receipt | Refusal] = []
        pending: dict[int, Endorsement] = {}
        size = 0

        def endorse_at(position: int, transaction: Transaction, signature: bytes) -> None:
            try:
                pending[position] = self.endorse(transaction, signature)
                outcome: Receipt | Refusal = pending[position].receipt
            except Refusal as refusal:
                outcome = refusal
            outcomes[position : position + 1] = [outcome]

        def commit_pending() -> None:
            # A conflict means that another transaction committed, so this loop ends.
            while pending:
                block = dict(pending)
                pending.clear()
                for position, valid in zip(block, self.commit(list(block.values())), strict=True):
                    if not valid:
                        endorse_at(position, block[position].transaction, block[position].signature)

        for position, transaction in enumerate(transactions):
            endorse_at(position, transaction, self.sign(transaction))
            size += len(transaction.message) + len(transaction.payload)
            if size >= _BLOCK_BYTES or len(pending) >= _BLOCK_TRANSACTIONS:
                commit_pending()
                size = 0
        commit_pending()
        return outcomes

    def sign(self, transaction: Transaction) -> bytes:
        return sign(self._keys[transaction.credential], transaction.message)

    def endorse(self, transaction: Transaction, signature: bytes) -> Endorsement:
        """Run the contract on the committed state, and change nothing."""
        if not is_signed(transaction.credential, transaction.message, signature):
            raise Refusal(Code.NOT_ENROLLED, "the signature is not the named credential's")
        recorder = _Recorder(self._storage)
        with self._storage.snapshot():
            receipt = execute(recorder, transaction)
        return Endorsement(transaction, signature, receipt, recorder.reads, recorder.writes)

    def commit(self, endorsements: Sequence[Endorsement]) -> list[bool]:
        """Append one block. A transaction whose reads are stale stays in it, marked invalid."""
        storage = self._storage
        writes: dict[str, bytes] = {}
        entries = []
        with storage.exclusive():
            for endorsed in endorsements:
                valid = all(
                    key not in writes and storage.version(key) == version
                    for key, version in endorsed.reads.items()
                )
                if valid:
                    writes.update(endorsed.writes)
                entries.append(
                    Entry(
                        credential=endorsed.transaction.credential,
                        message=endorsed.transaction.message,
                        signature=endorsed.signature,
                        receipt=endorsed.receipt,
                        valid=valid,
                    )
                )
            height, previous = storage.head()
            body = Block(number=height + 1, previous=previous, entries=tuple(entries)).to_bytes()
            storage.append(height + 1, body, block_digest(body), writes)
        return [entry.valid for entry in entries]

    def read(self, key: str) -> bytes | None:
        return self._storage.get(key)[0]

    def head(self) -> tuple[int, bytes]:
        """The number and digest of the last block."""
        return self._storage.head()

    def prune(self, task_id: bytes, keep_rounds: int) -> None:
        """Delete the masked vectors and releases of all but the latest finished rounds."""
        view = view_of(self.read, task_id)
        task = view.task()
        through = task.rounds - (task.status is Status.RUNNING) - keep_rounds
        if through > 0:
            self._storage.prune(task_id, through, *view.vector_keys(through))

    def close(self) -> None:
        self._storage.close()


@contextmanager
def open_at(address: Address, signers: Signers, create: bool) -> Iterator[Opened]:
    if address.connection is not None:
        raise InputError("the task runs on the embedded ledger, which needs no connection")
    keys = [key() for key in signers]
    if not create and not address.file.exists():
        raise InputError(
            f"there is no ledger at {address.file}: `dppfl task create` makes it. If there was "
            f"one, find it and do not create the task again, since {REPLAY_RISK}"
        )
    # Whoever tries again should hear soon of a lock. SQLite's own wait is deaf to Ctrl-C.
    lock_wait = min(address.patience, _PATIENT_WAIT_S) or LOCK_WAIT_S
    storage = SqliteStorage(address.file, create=create, lock_wait=lock_wait)
    file = address.file.absolute()
    identity = file.stat()

    def require_same() -> None:
        # SQLite would go on with the deleted file, to which no new party can write.
        if not file.exists() or not os.path.samestat(file.stat(), identity):
            raise DppflError(
                f"{file} was deleted or replaced while in use: ask the operator before you start "
                f"the party again, since {REPLAY_RISK}"
            )

    with closing(EmbeddedLedger(storage, keys)) as ledger:
        yield Opened(
            ledger, list(map(credential_of, keys)), ledger.head, ledger.prune, require_same
        )
