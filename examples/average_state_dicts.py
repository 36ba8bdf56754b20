"""Federated averaging in a loop of your own, with `secure_average` in place of the plain mean."""

import copy

import torch
from torch import nn

import dppfl

torch.manual_seed(0)
shards = [(points, (points.sum(1) > 0).long()) for points in torch.randn(4, 64, 2)]
model = nn.Sequential(nn.Linear(2, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 2))


def train_locally(inputs: torch.Tensor, labels: torch.Tensor) -> dict[str, torch.Tensor]:
    local = copy.deepcopy(model)
    optimizer = torch.optim.SGD(local.parameters(), lr=0.5)
    for _ in range(10):
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(local(inputs), labels))
        optimizer.step()
    return local.state_dict()


for _ in range(3):
    average = dppfl.secure_average([train_locally(*shard) for shard in shards])
    model.load_state_dict(average.mean)

fresh = torch.randn(1000, 2)
hits = model.eval()(fresh).argmax(1) == (fresh.sum(1) > 0)
print(f"accuracy {hits.float().mean():.3f}, not averaged: {average.not_averaged}")
