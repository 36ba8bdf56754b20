"""Every party of a task in one process, on any ledger."""

import secrets
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from dppfl.ledgers.interface import Ledger
from dppfl.ledgers.sending import finish_step, send, send_all
from dppfl.protocol.v1.attempt import Board
from dppfl.protocol.v1.client import Client, encoding_for
from dppfl.protocol.v1.member import Member
from dppfl.protocol.v1.results import RoundResult, read_mean
from dppfl.protocol.v1.view import View
from dppfl.simulation.plan import RoundPlan
from dppfl.suites.backend import Backend
from dppfl.suites.storage_hashes import hash_fields
from dppfl_spec import (
    Abandon,
    Config,
    Create,
    End,
    Phase,
    Round,
    Transaction,
    serialize,
)
from dppfl_spec.records import u32


class Simulation:
    """Creates the task unless it is there. `credentials` has one for each party, by index."""

    def __init__(
        self, ledger: Ledger, config: Config, credentials: Sequence[bytes], backend: Backend
    ) -> None:
        self._ledger = ledger
        self._config = config
        self._credentials = tuple(credentials)
        self._backend = backend
        self._operator = self._credentials[config.operator]
        send(ledger, self._operator, Create(config=config, credentials=self._credentials))
        self.view = View(ledger.read, config.task_id)

    def run_round(self, plan: RoundPlan, secret: bytes | None = None) -> RoundResult:
        """Play a round from wherever the ledger says it stands, to its end.

        Every party's seed comes from `secret`, which is drawn afresh unless given. To continue a
        round after a crash, store it first, pass it again with the same plan, and then erase it.
        If RELEASE lacks its quorum, the operator abandons the round.
        """
        config, ledger = self._config, self._ledger
        coordinator = self._credentials[config.coordinator]
        secret = secret or secrets.token_bytes(32)
        seconds: dict[Phase, float] = defaultdict(float)
        bytes_sent: Counter[Phase] = Counter()
        roles: dict[int, Client | Member] = {}

        send(ledger, coordinator, plan.opening(config))
        while (round := self.view.round(plan.number)).phase is not Phase.DONE:
            started = time.perf_counter()
            if round.phase is Phase.JOIN or not roles:
                parties = (*round.invited, *config.members)
                roles = {party: self._role(plan, round, party, secret) for party in parties}
            bytes_sent[round.phase] += self._speak(plan, round, roles)
            if not finish_step(ledger, coordinator, config, round):
                send(ledger, self._operator, Abandon(task=round.task, round=round.number))
            seconds[round.phase] += time.perf_counter() - started

        mean = read_mean(self.view, round)
        included = () if mean is None else round.included
        clipped = {c: self._clipped(plan, round, c, roles.get(c)) for c in included}
        task = self.view.task()
        return RoundResult(config, round, task, mean, clipped, dict(seconds), dict(bytes_sent))

    def end(self) -> None:
        send(self._ledger, self._operator, End(task=self.view.task_id))

    def _role(self, plan: RoundPlan, round: Round, party: int, secret: bytes) -> Client | Member:
        seed = hash_fields("simulated party", secret, u32(round.attempt), u32(party))
        if party in self._config.members:
            return Member(party, seed, self._backend)
        contribute, row = partial(plan.contribute, party), plan.willingness.get(party)
        return Client(party, seed, self._backend, plan.model_digest, contribute, row)

    def _speak(self, plan: RoundPlan, round: Round, roles: dict[int, Client | Member]) -> int:
        """Send what each present party has to say, and count the bytes."""
        board = Board(self._config, round, self.view.submission)
        messages: list[Transaction] = []
        size = 0

        def chunks() -> Iterator[Transaction]:
            nonlocal size
            for party in round.expected:
                if not plan.is_present(party, round.phase):
                    continue
                for transaction in self._turn(party, roles[party], board):
                    size += len(transaction.message) + len(transaction.payload)
                    if transaction.payload:
                        yield transaction
                    else:
                        messages.append(transaction)

        # Chunks stream to the ledger client by client. Their manifests follow once all are in.
        send_all(self._ledger, chunks())
        send_all(self._ledger, messages)
        return size

    def _turn(self, party: int, role: Client | Member, board: Board) -> list[Transaction]:
        credential = self._credentials[party]
        return [
            Transaction(credential, serialize(outgoing.message), outgoing.payload)
            for outgoing in role.step(board)
        ]

    def _clipped(
        self, plan: RoundPlan, round: Round, client: int, role: Client | Member | None
    ) -> int:
        if isinstance(role, Client) and role.clipped is not None:
            return role.clipped
        # The client uploaded before a crash, and the count is not on the ledger.
        encoding = encoding_for(self._config, round, client)
        # Under a key that is thrown away, so that no bare update leaves a GPU.
        keys = [secrets.token_bytes(32)]
        return self._backend.mask(plan.contribute(client).update, encoding, keys, ())[1]
