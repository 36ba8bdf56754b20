"""Models and data of your own, for the command line.

dppfl train --model examples/own_model.py:batch_norm_net
dppfl train --model examples/own_model.py:Transformer --dataset examples/own_model.py:sequences
"""

import torch
from torch import nn
from torch.utils.data import TensorDataset

TOKENS = 4
WIDTH = 16


def batch_norm_net(input_shape: tuple[int, ...], classes: int) -> nn.Module:
    channels, height, width = input_shape
    return nn.Sequential(
        nn.Conv2d(channels, 8, 3, padding=1),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(8 * height * width, classes),
    )


class Transformer(nn.Module):
    def __init__(self, input_shape: tuple[int, ...], classes: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(TOKENS, WIDTH)
        self.positions = nn.Parameter(torch.randn(*input_shape, WIDTH))
        self.encoder = nn.TransformerEncoderLayer(WIDTH, 2, 2 * WIDTH, batch_first=True)
        self.head = nn.Linear(WIDTH, classes)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        encoded = self.encoder(self.tokens(tokens) + self.positions)
        logits: torch.Tensor = self.head(encoded[:, 0])
        return logits


def sequences() -> tuple[TensorDataset, TensorDataset]:
    """The label is the last token. The model reads the first position, so it must attend."""
    tokens = torch.randint(TOKENS, (1200, 5), generator=torch.Generator().manual_seed(0))
    train, test = tokens[:1000], tokens[1000:]
    return TensorDataset(train, train[:, -1]), TensorDataset(test, test[:, -1])
