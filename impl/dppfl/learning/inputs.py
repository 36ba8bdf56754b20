"""Handing a batch to a model, in the dtypes that the model takes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence

from dppfl.errors import InputError
from dppfl.learning.data.examples import Fields

_Form: TypeAlias = Literal["with labels", "without labels", "by position"]


@dataclass(frozen=True)
class Cast:
    """Where inputs go, and what floats and integers become. None leaves them as they are."""

    device: torch.device
    floats: torch.dtype | None
    integers: torch.dtype | None = None
    form: _Form = "without labels"
    """How the model takes a batch that is one dict."""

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
    if isinstance(inputs, Fields):
        fields = {name: cast(value) for name, value in inputs.items() if name != "labels"}
        if cast.form == "with labels" and "labels" in inputs:
            fields["labels"] = Cast(cast.device, cast.floats)(inputs["labels"])
        return call(*fields.values()) if cast.form == "by position" else call(**fields)
    if isinstance(inputs, Mapping):
        return call(**{name: cast(value) for name, value in inputs.items()})
    if isinstance(inputs, PackedSequence) or not isinstance(inputs, tuple | list):
        return call(cast(inputs))
    is_text = all(isinstance(part, str) for part in inputs)
    return call(inputs) if is_text else call(*map(cast, inputs))


@torch.no_grad()
def find_cast(module: nn.Module, inputs: object, own_loss: bool) -> tuple[Cast, object]:
    """The first cast with which the model runs, and its outputs.

    Only the model knows whether integers are tokens or measurements, which of its dtypes comes
    first, and whether it takes labels. If no cast suits it, the plainest one's failure is raised.
    """
    mismatches = []
    for form in _forms(inputs, own_loss):
        failures = []
        for cast in _casts(module, form):
            try:
                return cast, forward(module, inputs, cast)
            except (RuntimeError, TypeError, ValueError, torch.jit.Error) as error:
                failures.append(error)
        # Only a signature that does not fit leads on. Any other failure is the user's to see.
        if not (isinstance(failures[0], TypeError) and "argument" in str(failures[0])):
            raise failures[0]
        mismatches.append(failures[0])
    if isinstance(inputs, Fields) and "labels" not in inputs:
        raise InputError(
            f"the model does not take a dict of {', '.join(map(str, inputs))}: use its arguments' "
            "names and labels as keys, or make each item a pair (input, target)"
        ) from mismatches[0]
    raise min(mismatches, key=lambda error: "'labels'" in str(error))


def _forms(inputs: object, own_loss: bool) -> Iterator[_Form]:
    if not (isinstance(inputs, Fields) and "labels" in inputs):
        yield "without labels"
        return
    yield from ("with labels", "without labels") if own_loss else ("without labels", "with labels")
    if len(inputs) == 2:
        yield "by position"


def _casts(module: nn.Module, form: _Form) -> Iterator[Cast]:
    parameters = sorted(module.parameters(), key=lambda parameter: not parameter.requires_grad)
    dtypes = dict.fromkeys(each.dtype for each in parameters if each.is_floating_point())
    for floats in (*dtypes, None):
        for integers in dict.fromkeys((None, torch.int64, floats)):
            yield Cast(parameters[0].device, floats, integers, form)


def values_in(batch: object) -> int:
    if isinstance(batch, Mapping):
        batch = list(batch.values())
    if isinstance(batch, tuple | list):
        return sum(map(values_in, batch))
    return batch.numel() if isinstance(batch, torch.Tensor) else 0
