"""A user's file, for `mypy --strict`. Each line marked as wrong must be reported."""

import numpy as np
import torch

import dppfl
import dppfl_conformance
import dppfl_reference
import dppfl_spec
from dppfl_spec import equations, operations

config: dppfl_spec.Config = dppfl_spec.Config.create(clients=3, parameters=2)
task_id: bytes = config.task_id
mask = equations.expand(bytes(32), config.parameters)
contract = dppfl_reference.Contract()
error_bound: float = dppfl.secure_average([np.zeros(2)] * 3, np.array([1, 2, 3])).error_bound
counts: list[int] = dppfl.secure_sum([[1, 2]] * 3).total
data = torch.zeros(4, 1), torch.zeros(4, dtype=torch.long)
digest: str = dppfl.train(torch.nn.Linear(1, 2), [data] * 3, dppfl.Settings(rounds=1)).model_digest
passed: bool = dppfl_conformance.run(operations.Adapter("mine")).passed

dppfl_spec.Config.create(clients="3", parameters=2)  # wrong
equations.expand("key", 2)  # wrong
contract.execute(b"message")  # wrong
dppfl.Settings(profile="summmed")  # wrong
dppfl.secure_average([np.zeros(2)] * 3, weights="size")  # wrong
dppfl_conformance.run("adapter.py")  # wrong


class Mean:
    def initial_state(self) -> dict[str, torch.Tensor]:
        return {"mean": torch.zeros(2)}

    def update(self, state: dppfl.State, turn: dppfl.Turn) -> dppfl.Update:
        return dppfl.Update(change={"mean": state["mean"]}, examples=turn.round)

    def evaluate(self, state: dppfl.State) -> None:
        return None


def app(site: dppfl.Site) -> dppfl.Learner:
    return Mean() if site.index else dppfl.TorchLearner(torch.nn.Linear(2, 2), [], site.settings)


dppfl.Evaluation(examples=1, metrics={"loss": "low"}.values())  # wrong
