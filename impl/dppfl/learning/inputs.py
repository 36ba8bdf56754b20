"""Handing a batch to a model, in the dtypes that the model takes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence


@dataclass(frozen=True)
class Cast:
    """Where inputs go, and what floats and integers become. None leaves them as they are."""

    device: torch.device
    floats: torch.dtype | None
    integers: torch.dtype | None = None

    def __call__(self, value: object) -> object:
        if isinstance(value, PackedSequence):
            moved = value.to(self.device)  # type: ignore[arg-type]
            return (
                moved.to(self.floats) if self.floats and moved.data.is_floating_point() else moved
            )
        if isinstance(value, torch.Tensor):
            dtype = self.floats if value.is_floating_point() else self.integers
            if value.grad_fn is not None:
                # Gradients must not flow back into whatever made the data.
                value = value.detach().requires_grad_()
            return value.to(self.device, None if value.is_complex() else dtype)
        if type(value) is dict:
            return {name: self(part) for name, part in value.items()}
        if type(value) in (tuple, list):
            assert isinstance(value, tuple | list)
            return type(value)(map(self, value))
        return value


def forward(module: nn.Module, inputs: object, cast: Cast) -> object:
    """A dict of inputs is passed by keyword, and a tuple by position."""
    # Under a caller's autocast, torch would keep using its copies of the weights as they were.
    torch.clear_autocast_cache()
    call: Callable[..., object] = module
    if isinstance(inputs, Mapping):
        return call(**{name: cast(value) for name, value in inputs.items()})
    if isinstance(inputs, PackedSequence) or not isinstance(inputs, tuple | list):
        return call(cast(inputs))
    is_text = all(isinstance(part, str) for part in inputs)
    return call(inputs) if is_text else call(*map(cast, inputs))


@torch.no_grad()
def find_cast(module: nn.Module, inputs: object) -> tuple[Cast, object]:
    """The first cast with which the model runs, and its outputs.

    Only the model knows whether integers are tokens or measurements, and which of its dtypes
    comes first. If no cast suits it, the failure of the plainest one is raised.
    """
    failures = []
    for cast in _casts(module):
        try:
            return cast, forward(module, inputs, cast)
        except (RuntimeError, TypeError, ValueError, torch.jit.Error) as error:
            failures.append(error)
    raise failures[0]


def _casts(module: nn.Module) -> Iterator[Cast]:
    parameters = sorted(module.parameters(), key=lambda parameter: not parameter.requires_grad)
    dtypes = dict.fromkeys(each.dtype for each in parameters if each.is_floating_point())
    for floats in (*dtypes, None):
        for integers in dict.fromkeys((None, torch.int64, floats)):
            yield Cast(parameters[0].device, floats, integers)


def values_in(batch: object) -> int:
    if isinstance(batch, Mapping):
        batch = list(batch.values())
    if isinstance(batch, tuple | list):
        return sum(map(values_in, batch))
    return batch.numel() if isinstance(batch, torch.Tensor) else 0
