"""STATE-1 and STATE-2: where a task's state lives, on any ledger."""

from typing import assert_never

from dppfl_spec.v1 import messages as m
from dppfl_spec.v1.state import Phase


class Keys:
    def __init__(self, task_id: bytes) -> None:
        self._root = f"v1/{task_id.hex()}"
        self.config = f"{self._root}/config"
        self.task = f"{self._root}/task"

    def party(self, credential: bytes) -> str:
        return f"{self._root}/party/{credential.hex()}"

    def credential(self, party: int) -> str:
        return f"{self._root}/credential/{party}"

    def round(self, number: int) -> str:
        return f"{self._root}/round/{number}"

    def submission(self, number: int, attempt: int, phase: Phase, sender: int) -> str:
        return f"{self._root}/round/{number}/{attempt}/{phase}/{sender}"

    def chunk(self, number: int, attempt: int, phase: Phase, sender: int, index: int) -> str:
        return f"{self.submission(number, attempt, phase, sender)}/{index}"

    def vectors_from(self, number: int) -> str:
        """Sorts before the vectors of this round and after those of earlier ones, for pruning."""
        return f"{self._root}/vector/{number:010}"

    def vector(self, number: int, attempt: int, phase: Phase, sender: int, index: int) -> str:
        return f"{self.vectors_from(number)}/{attempt}/{phase}/{sender}/{index}"

    def payload(self, chunk: m.Chunk, sender: int) -> str:
        return self.vector(chunk.round, chunk.attempt, chunk.PHASE, sender, chunk.index)

    def tally(self, number: int, step: int, index: int) -> str:
        return f"{self._root}/round/{number}/tally/{step}/{index}"

    def aggregate(self, number: int, index: int, digest: bytes) -> str:
        return f"{self._root}/round/{number}/aggregate/{index}/{digest.hex()}"

    def message(self, kind: type[m.AnyMessage], *place: int) -> str:
        return "/".join([self._root, "message", str(kind.KIND), *map(str, place)])

    def slot(self, message: m.AnyMessage, sender: int) -> str:
        """The key that holds this message's bytes once it is accepted."""
        match message:
            case m.Chunk():
                place = message.round, message.attempt, message.PHASE
                return self.chunk(*place, sender, message.index)
            case m.Submission():
                return self.submission(message.round, message.attempt, message.PHASE, sender)
            case m.Sum():
                return self.message(m.Sum, message.round, message.step, message.index)
            case m.Close() | m.Advance():
                return self.message(type(message), message.round, message.step)
            case m.OpenRound() | m.Abandon() | m.Resume():
                return self.message(type(message), message.round)
            case m.Rebind():
                return self.message(m.Rebind, message.serial)
            case m.Create() | m.End():
                return self.message(type(message))
            case _:
                assert_never(message)
