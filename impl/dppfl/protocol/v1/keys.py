"""Where a task's state lives. Apart from the task and round headers, keys are written once."""

from dppfl_spec import (
    Abandon,
    Chunk,
    Control,
    Message,
    OpenRound,
    Phase,
    Rebind,
    Resume,
    Submission,
    Sum,
)

LAYOUT_VERSION = 1


class Keys:
    def __init__(self, task_id: bytes) -> None:
        self._root = f"v{LAYOUT_VERSION}/{task_id.hex()}"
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

    def payload(self, chunk: Chunk, sender: int) -> str:
        return self.vector(chunk.round, chunk.attempt, chunk.PHASE, sender, chunk.index)

    def tally(self, number: int, step: int, index: int) -> str:
        return f"{self._root}/round/{number}/tally/{step}/{index}"

    def aggregate(self, number: int, index: int, digest: bytes) -> str:
        return f"{self._root}/round/{number}/aggregate/{index}/{digest.hex()}"

    def slot(self, message: Message, sender: int) -> str:
        """The key that holds this message's bytes once it is accepted."""
        if isinstance(message, Chunk):
            return self.chunk(message.round, message.attempt, message.PHASE, sender, message.index)
        if isinstance(message, Submission):
            return self.submission(message.round, message.attempt, message.PHASE, sender)
        place: tuple[int, ...] = ()
        if isinstance(message, Sum):
            place = message.round, message.step, message.index
        elif isinstance(message, Control):
            place = message.round, message.step
        elif isinstance(message, OpenRound | Abandon | Resume):
            place = (message.round,)
        elif isinstance(message, Rebind):
            place = (message.serial,)
        return "/".join([self._root, "message", str(message.KIND), *map(str, place)])
