"""Running a user's model, loss or dataset: under a seed, and with its failures as one line."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from dppfl.errors import DppflError, InputError, naming_lack_of_memory

if TYPE_CHECKING:
    import torch


@contextmanager
def users_code(what: str, failure: str = "the model fails on") -> Iterator[None]:
    """It may raise anything."""
    try:
        with naming_lack_of_memory(what, "lower batch_size, or use a smaller model"):
            yield
    except DppflError:
        raise
    except Exception as error:
        if "more than 1 value per channel" in str(error):
            raise InputError(
                f"BatchNorm got a batch of one example from {what}: it needs a batch_size of at "
                "least 2, and at least 2 examples"
            ) from error
        # TorchScript puts its own traceback before the message.
        lines = str(error).strip().splitlines()
        cause = " ".join(lines[-1:] if "TorchScript" in str(error) else lines)
        raise InputError(f"{failure} {what}: {type(error).__name__}: {cause}") from error


@contextmanager
def seeded(seed: int, device: "torch.device | None" = None) -> Iterator[None]:
    """Seed the global generators that layers and datasets draw from, and put them back after."""
    generators = []
    if (module := sys.modules.get("torch")) is not None:
        generators.append(module.default_generator)
        if device is None and module.cuda.is_initialized():
            generators += module.cuda.default_generators
        elif device is not None and device.type == "cuda":
            generators.append(module.cuda.default_generators[device.index])
    torch_states = [generator.get_state() for generator in generators]
    python_state, numpy_state = random.getstate(), np.random.get_state()
    for generator in generators:
        generator.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        yield
    finally:
        for generator, state in zip(generators, torch_states, strict=True):
            generator.set_state(state)
        random.setstate(python_state)
        np.random.set_state(numpy_state)
