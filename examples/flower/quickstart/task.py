"""The model, the data and the training loop."""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def build_net():
    return nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 6 * 6, 10))


def load_data(partition, partitions):
    """Later partitions are larger, so that FedAvg's weights matter."""
    digits = load_digits()
    images = torch.tensor(digits.images[:, None] / 16, dtype=torch.float32)
    start, stop = (round(len(images) * (n / partitions) ** 1.5) for n in (partition, partition + 1))
    own = TensorDataset(images[start:stop], torch.tensor(digits.target[start:stop]))
    split = len(own) * 4 // 5
    return (DataLoader(TensorDataset(*part), batch_size=16) for part in (own[:split], own[split:]))


def fit(net, loader, epochs, rate):
    optimizer = torch.optim.SGD(net.parameters(), lr=rate, momentum=0.9)
    for _ in range(epochs):
        for images, labels in loader:
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(net(images), labels)
            loss.backward()
            optimizer.step()
    return loss.item()


@torch.no_grad()
def score(net, loader):
    images, labels = loader.dataset.tensors
    outputs = net(images)
    hits = outputs.argmax(1) == labels
    return nn.functional.cross_entropy(outputs, labels).item(), hits.float().mean().item()
