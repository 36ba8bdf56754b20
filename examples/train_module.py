"""Five clients fit a curve, each from its own points, with a model and a loss of your own."""

import torch
from torch import nn

import dppfl

torch.manual_seed(0)
*clients, test = [(x, torch.sin(3 * x)) for x in torch.rand(6, 200, 1) * 2 - 1]
model = nn.Sequential(nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 1))

settings = dppfl.Settings(rounds=20, local_learning_rate=0.1, dropout=0.1)
own = {"worst": lambda outputs, targets: (outputs - targets).abs().max()}
result = dppfl.train(model, clients, settings, loss=nn.MSELoss(), metrics=own, test=test)

print(f"test loss {result.test_loss:.4f} after {result.applied_rounds} rounds")
print(f"worst error {result.test_metrics['worst']:.2f}")
for metrics in result.history:
    for lost in metrics.lost:
        print(f"round {metrics.round}: client {lost.client} {lost.explanation}")
