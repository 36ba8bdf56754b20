"""The adapter's operations that play protocol 1's roles."""

import numpy as np

from dppfl_reference.v1.client import ClientInput, client_step
from dppfl_reference.v1.contract.transactions import Contract
from dppfl_reference.v1.member import member_step
from dppfl_reference.v1.party import Party
from dppfl_spec import Refusal, Transaction
from dppfl_spec import operations as ops


def offer_roles(adapter: ops.Adapter) -> None:
    adapter.offers(ops.CLIENT)(_client)
    adapter.offers(ops.MEMBER)(_member)
    adapter.offers(ops.CONTRACT)(_contract)


def _party(given: ops.MemberInput) -> Party:
    return Party(given.config, given.round, given.submissions(), given.index, given.seed)


def _client(given: ops.ClientInput) -> ops.RoleOutput:
    update = np.frombuffer(given.update, "<f8")
    own = ClientInput(given.model_digest, update, given.correct, given.willingness)
    return ops.RoleOutput.of(client_step(_party(given), own))


def _member(given: ops.MemberInput) -> ops.RoleOutput:
    return ops.RoleOutput.of(member_step(_party(given)))


def _contract(given: ops.ContractInput) -> ops.ContractOutput:
    contract = Contract()
    results = []
    for step in given.steps:
        result = attempt(contract, given.transaction(step))
        state = observe(contract, given.task) if step.read else None
        results.append(result.model_copy(update={"state": state}))
    return ops.ContractOutput(results=tuple(results))


def attempt(contract: Contract, transaction: Transaction) -> ops.StepResult:
    try:
        return ops.StepResult(receipt=contract.execute(transaction))
    except Refusal as refusal:
        return ops.StepResult(error=refusal.code)


def observe(contract: Contract, task: bytes) -> ops.State:
    if task not in contract.tasks:
        return ops.State()
    state = contract.tasks[task]
    if state.task.rounds == 0:
        return ops.State(task=state.task)
    round = state.round(state.task.rounds)
    return ops.State(
        task=state.task,
        round=round,
        received=tuple(state.submitted(round, round.phase)),
        aggregate=state.aggregate(round.number),
    )
