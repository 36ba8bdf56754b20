"""Replaying a ledger whose old vectors may be gone."""

from collections.abc import Callable

from dppfl_reference.v1.contract.state import TaskState
from dppfl_reference.v1.contract.transactions import Contract
from dppfl_spec import Chunk, Config, Message, Round, Tally


class Replay(Contract):
    """The contract, except that a pruned round's chunks have no payload and are not summed again.

    `is_pruned(task, round)` says which rounds those are, and `recorded_tally(header, chunk)`
    supplies what summing found at the time.
    """

    def __init__(
        self, is_pruned: Callable[[bytes, int], bool], recorded_tally: Callable[[Round, int], Tally]
    ) -> None:
        super().__init__()
        self._is_pruned = is_pruned
        self._recorded_tally = recorded_tally

    def _check_payload(self, config: Config, message: Message, payload: bytes) -> None:
        if not (isinstance(message, Chunk) and self._is_pruned(message.task, message.round)):
            super()._check_payload(config, message, payload)

    def _tally(self, state: TaskState, round: Round, index: int) -> Tally:
        if self._is_pruned(round.task, round.number):
            return self._recorded_tally(round, index)
        return super()._tally(state, round, index)
