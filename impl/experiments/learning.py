"""What the experiments that train have in common."""

from torch import nn

from dppfl.learning.data.datasets import load_dataset
from dppfl.learning.sources import DividedData, build_model, divide_dataset
from experiments.options import Options

CLIENTS = 20


def divide(options: Options, seed: int) -> DividedData:
    return divide_dataset(
        load_dataset(options.dataset, options.data_dir), clients=CLIENTS, seed=seed
    )


def fully_connected(data: DividedData, seed: int) -> nn.Module:
    return build_model("mlp", data.input_shape, data.classes, seed)


def measured(accuracy: float | None) -> float:
    """Both data sets have class labels, and so always an accuracy."""
    assert accuracy is not None
    return accuracy
