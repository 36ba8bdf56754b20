"""What the embedded ledger asks of a place to keep its state and blocks, and the one in memory."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from dppfl.ledgers.embedded.blocks import GENESIS

ABSENT = 0
"""The version of a key that has no value. Any other version is the block that wrote the key."""


class Storage(Protocol):
    def snapshot(self) -> AbstractContextManager[object]:
        """Reads inside see one committed state."""

    def exclusive(self) -> AbstractContextManager[object]:
        """Nobody else commits inside, and what is appended lands whole or not at all."""

    def get(self, key: str) -> tuple[bytes | None, int]:
        """The value and its version."""

    def version(self, key: str) -> int: ...

    def head(self) -> tuple[int, bytes]:
        """The number and digest of the last block."""

    def append(
        self, number: int, body: bytes, digest: bytes, writes: Mapping[str, bytes]
    ) -> None: ...

    def prune(self, task_id: bytes, through: int, start: str, stop: str) -> None:
        """Delete the keys from `start` up to `stop`, which hold the vectors through a round."""

    def close(self) -> None: ...


class MemoryStorage:
    """For one thread. It keeps the state and the chain's head, and lets the blocks go."""

    def __init__(self) -> None:
        self._state: dict[str, tuple[bytes | None, int]] = {}
        self._head = 0, GENESIS

    def snapshot(self) -> AbstractContextManager[object]:
        return nullcontext()

    def exclusive(self) -> AbstractContextManager[object]:
        return nullcontext()

    def get(self, key: str) -> tuple[bytes | None, int]:
        return self._state.get(key, (None, ABSENT))

    def version(self, key: str) -> int:
        return self.get(key)[1]

    def head(self) -> tuple[int, bytes]:
        return self._head

    def append(self, number: int, body: bytes, digest: bytes, writes: Mapping[str, bytes]) -> None:
        self._state.update((key, (value, number)) for key, value in writes.items())
        self._head = number, digest

    def prune(self, task_id: bytes, through: int, start: str, stop: str) -> None:
        self._state = {key: held for key, held in self._state.items() if not start <= key < stop}

    def close(self) -> None:
        self._state.clear()
