"""Every party of a task in one process, on any ledger."""

import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from dppfl.ledgers.interface import Ledger
from dppfl.ledgers.sending import Sender, deliver
from dppfl.party.step import Outbox, Packet, Party
from dppfl.protocol.interface import Board, ClientInputs, Role
from dppfl.protocol.results import RoundResult, encoding_for, read_mean
from dppfl.protocol.versions import view_of
from dppfl.simulation.plan import RoundPlan
from dppfl.suites.backend import Backend
from dppfl.suites.storage_hashes import hash_fields
from dppfl_spec import Abandon, Config, End, Phase, Round, Transaction
from dppfl_spec.records import u32


class _SeededOutbox:
    """It keeps nothing, since one secret gives every seed, and the plan gives every update."""

    is_reproducible = True

    def __init__(self, secret: bytes, party: int) -> None:
        self._secret, self._party = secret, party

    def seed(self, round: Round) -> bytes:
        return hash_fields("simulated party", self._secret, u32(round.attempt), u32(self._party))

    def stored(self, round: Round) -> list[Packet]:
        return []

    def store(self, round: Round, packets: Sequence[Packet]) -> None:
        pass


class Simulation:
    """Creates the task unless it is there. `credentials` has one for each party, by index."""

    def __init__(
        self, ledger: Ledger, config: Config, credentials: Sequence[bytes], backend: Backend
    ) -> None:
        self._ledger = ledger
        self._config = config
        self._credentials = tuple(credentials)
        self._backend = backend
        self._operator = Sender(ledger, credentials[config.operator], config)
        self._coordinator = Sender(ledger, credentials[config.coordinator], config)
        self._operator.create(self._credentials)
        self.view = view_of(ledger.read, config.task_id)

    def run_round(self, plan: RoundPlan, secret: bytes | None = None) -> RoundResult:
        """Play a round from wherever the ledger says it stands, to its end.

        Every party's seed comes from `secret`, which is drawn afresh unless given. To continue a
        round after a crash, store it first, pass it again with the same plan, and then erase it.
        If RELEASE lacks its quorum, the operator abandons the round.
        """
        config, secret = self._config, secret or secrets.token_bytes(32)
        seconds: dict[Phase, float] = defaultdict(float)
        bytes_sent: Counter[Phase] = Counter()

        def turns(board: Board) -> Iterator[Transaction]:
            for index in board.round.expected:
                if plan.is_present(index, board.round.phase):
                    for sent in self._turn(parties[index], board):
                        bytes_sent[board.round.phase] += len(sent.message) + len(sent.payload)
                        yield sent

        self._coordinator.send(opening := plan.opening(config))
        parties = {i: self._party(plan, i, secret) for i in (*opening.invited, *config.members)}
        while (round := self.view.round(plan.number)).phase is not Phase.DONE:
            started = time.perf_counter()
            bytes_sent[round.phase] += 0
            deliver(self._ledger, turns(self.view.board(round)))
            if not self._coordinator.finish_step(round):
                self._operator.send(Abandon(task=round.task, round=round.number))
            seconds[round.phase] += time.perf_counter() - started

        mean = read_mean(self.view, round)
        included = () if mean is None else round.included
        clipped = {c: self._clipped(plan, round, c, parties[c].role) for c in included}
        task = self.view.task()
        return RoundResult(config, round, task, mean, clipped, dict(seconds), dict(bytes_sent))

    def end(self) -> None:
        self._operator.send(End(task=self.view.task_id))

    def _outbox(self, secret: bytes, party: int) -> Outbox:
        return _SeededOutbox(secret, party)

    def _party(self, plan: RoundPlan, index: int, secret: bytes) -> Party:
        contribute, row = partial(plan.contribute, index), plan.willingness.get(index, {})
        inputs = ClientInputs(plan.model_digest, contribute, row)
        own = None if index in self._config.members else inputs
        outbox = self._outbox(secret, index)
        return Party(self.view, index, self._credentials[index], outbox, self._backend, own)

    def _turn(self, party: Party, board: Board) -> list[Transaction]:
        return party.step(board)

    def _clipped(self, plan: RoundPlan, round: Round, client: int, role: Role | None) -> int:
        if role is not None and role.clipped is not None:
            return role.clipped
        # The client uploaded before a crash, and the count is not on the ledger.
        encoding = encoding_for(self._config, round, client)
        # Under a key that is thrown away, so that no bare update leaves a GPU.
        keys = [secrets.token_bytes(32)]
        return self._backend.mask(plan.contribute(client).update, encoding, keys, ())[1]
