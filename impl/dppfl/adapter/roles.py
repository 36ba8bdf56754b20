"""The client, the member and the contract, one request at a time."""

import numpy as np

from dppfl.protocol.interface import ClientInputs, Contribution, Read
from dppfl.protocol.v1.attempt import Board
from dppfl.protocol.v1.client import Client
from dppfl.protocol.v1.contract.dispatch import execute
from dppfl.protocol.v1.member import Member
from dppfl.protocol.v1.view import View
from dppfl.suites.backend import Backend
from dppfl_spec import Refusal
from dppfl_spec import operations as ops


def offer_roles(adapter: ops.Adapter, backend: Backend) -> None:
    @adapter.offers(ops.CLIENT)
    def _client(given: ops.ClientInput) -> ops.RoleOutput:
        own = Contribution(np.frombuffer(given.update, "<f8"), given.correct)
        inputs = ClientInputs(given.model_digest, lambda: own, given.willingness)
        client = Client(given.index, given.seed, backend, inputs)
        return ops.RoleOutput.of(client.step(_board(given)))

    @adapter.offers(ops.MEMBER)
    def _member(given: ops.MemberInput) -> ops.RoleOutput:
        return ops.RoleOutput.of(Member(given.index, given.seed, backend).step(_board(given)))

    adapter.offers(ops.CONTRACT)(_contract)


def _board(given: ops.MemberInput) -> Board:
    posted = given.submissions()
    return Board(
        given.config, given.round, lambda round, phase, sender: posted.get((phase, sender))
    )


class _Store:
    """As on a ledger, a transaction does not see its own writes."""

    def __init__(self) -> None:
        self.committed: dict[str, bytes] = {}
        self.written: dict[str, bytes] = {}

    def get(self, key: str) -> bytes | None:
        return self.committed.get(key)

    def put(self, key: str, value: bytes) -> None:
        self.written[key] = value


def _contract(given: ops.ContractInput) -> ops.ContractOutput:
    store, results = _Store(), []
    for step in given.steps:
        receipt, error = None, None
        try:
            receipt = execute(store, given.transaction(step))
        except Refusal as refusal:
            error = refusal.code
        # Even after a refusal, so that the suite would see a write that came before it.
        store.committed |= store.written
        store.written.clear()
        state = observe(store.get, given.task) if step.read else None
        results.append(ops.StepResult(error=error, receipt=receipt, state=state))
    return ops.ContractOutput(results=tuple(results))


def observe(read: Read, task_id: bytes) -> ops.State:
    """The `state` of the `contract` operation, from any ledger's `read`."""
    try:
        view = View(read, task_id)
    except Refusal:
        return ops.State()
    task = view.task()
    if task.rounds == 0:
        return ops.State(task=task)
    round = view.round(task.rounds)
    chunks = (view.aggregate_chunk(round, n).tobytes() for n in range(len(round.aggregate)))
    received = tuple(view.received(round))
    return ops.State(task=task, round=round, received=received, aggregate=b"".join(chunks))
