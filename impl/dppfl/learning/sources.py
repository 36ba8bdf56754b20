"""From the names on a command line to a model and each client's examples."""

import warnings
from dataclasses import dataclass
from typing import Literal

import torch
from torch import nn

from dppfl.errors import InputError
from dppfl.learning.data.datasets import ONLY_CLASSES
from dppfl.learning.data.examples import Examples
from dppfl.learning.data.splits import hold_out, split_dirichlet, split_iid
from dppfl.learning.models import cnn, mlp
from dppfl.learning.user_code import seeded, users_code
from dppfl.learning.user_functions import call_named
from dppfl.runs.seeding import derive

MAX_CLASSES = 100_000
_FEW_CLASSES = 20
_BUILT_IN = {"mlp": mlp, "cnn": cnn}
_LARGEST_DEFAULT_VALIDATION = 1000


@dataclass(frozen=True)
class DividedData:
    clients: list[Examples]
    validation: Examples | None
    test: Examples
    input_shape: tuple[int, ...]
    classes: int


def divide_dataset(
    dataset: tuple[Examples, Examples],
    *,
    clients: int,
    seed: int,
    split: Literal["iid", "dirichlet"] = "iid",
    dirichlet_alpha: float = 0.5,
    validation_size: int | None = None,
) -> DividedData:
    """The validation set comes out of the training data: by default a tenth, up to 1,000."""
    train, test = dataset
    labels = _class_numbers(train)
    classes = int(max(labels.max(), _class_numbers(test).max())) + 1
    if (distinct := len(set(labels.tolist()))) > max(len(train) // 2, _FEW_CLASSES):
        found = f"{len(train)} examples have {distinct} different labels, and each is a class"
        warnings.warn(f"{found}: {ONLY_CLASSES}", stacklevel=1)
    if validation_size is None:
        validation_size = min(len(train) // 10, _LARGEST_DEFAULT_VALIDATION)
    if not 0 <= validation_size < len(train):
        raise InputError(
            f"validation_size is {validation_size}, but must be from 0 to {len(train) - 1}"
        )
    kept, held = hold_out(len(train), validation_size, seed)
    if split == "iid":
        shards = split_iid(len(kept), clients, seed)
    else:
        shards = split_dirichlet(labels.numpy()[kept], clients, dirichlet_alpha, seed)
    return DividedData(
        [train.subset(kept[rows]) for rows in shards],
        train.subset(held) if validation_size else None,
        test,
        tuple(getattr(train[0][0], "shape", ())),
        classes,
    )


def build_model(
    name: str, input_shape: tuple[int, ...], classes: int, seed: int, legacy: bool = False
) -> nn.Module:
    if name not in _BUILT_IN and ":" not in name:
        raise InputError(
            f"model is {name!r}, but must be mlp, cnn, module:function or file.py:function"
        )
    with seeded(derive(seed, "model")):
        if name in _BUILT_IN:
            return _BUILT_IN[name](input_shape, classes)
        model = call_named(name, input_shape, classes, legacy=legacy)
    if not isinstance(model, nn.Module):
        raise InputError(f"{name} must return a torch.nn.Module, not {type(model).__name__}")
    return model


def _class_numbers(examples: Examples) -> torch.Tensor:
    with users_code(examples.name, "cannot read the labels of"):
        labels = examples.targets()
    if labels.shape[1:] == (1,):
        labels = labels[:, 0]
    if labels.ndim != 1 or labels.is_floating_point():
        raise InputError(f"each label of {examples.name} must be one integer: {ONLY_CLASSES}")
    labels = labels.long()
    for label in (int(labels.min()), int(labels.max())):
        if not 0 <= label < MAX_CLASSES:
            raise InputError(
                f"a label is {label}, but labels must be from 0 to {MAX_CLASSES - 1}: "
                f"{ONLY_CLASSES}"
            )
    return labels
