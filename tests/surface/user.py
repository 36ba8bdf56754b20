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
data = torch.zeros(4, 1), torch.zeros(4, dtype=torch.long)
digest: str = dppfl.train(torch.nn.Linear(1, 2), [data] * 3, dppfl.Settings(rounds=1)).model_digest
passed: bool = dppfl_conformance.run(operations.Adapter("mine")).passed

dppfl_spec.Config.create(clients="3", parameters=2)  # wrong
equations.expand("key", 2)  # wrong
contract.execute(b"message")  # wrong
dppfl.Settings(profile="summmed")  # wrong
dppfl.secure_average([np.zeros(2)] * 3, weights="size")  # wrong
dppfl_conformance.run("adapter.py")  # wrong
