"""Between a torch module and the flat state: the policy for each kind of tensor."""

import safetensors.torch
import torch
from torch import nn

from dppfl.errors import InputError
from dppfl.runs.optimizers import Optimizer
from dppfl.runs.state import Layout, ModelState
from dppfl.runs.tensors import parse_tensors


def layout_of(module: nn.Module) -> Layout:
    """Frozen parameters, integer buffers, and masks that hold an infinity are left out."""
    trained, statistics, tied = [], [], {}
    first_names: dict[int, str] = {}
    for name, tensor in tensors_of(module).items():
        first = first_names.setdefault(id(tensor), name)
        if first != name:
            tied[name] = first
        elif not isinstance(tensor, nn.Parameter):
            if tensor.is_floating_point() and tensor.isfinite().all():
                statistics.append(name)
        elif tensor.requires_grad:
            if tensor.is_complex():
                raise InputError(f"{name} is complex: store it with torch.view_as_real")
            trained.append(name)
    return Layout(tuple(trained), tuple(statistics), tied)


def tensors_of(module: nn.Module) -> dict[str, torch.Tensor]:
    """The module's own tensors, not copies. Extra state that is no tensor is left out."""
    entries = module.state_dict(keep_vars=True).items()
    return {name: entry for name, entry in entries if isinstance(entry, torch.Tensor)}


def serialize_module(module: nn.Module) -> bytes:
    """A safetensors file that `load_state_dict` takes as it is, with tied tensors repeated."""
    copies = {
        name: tensor.detach().to("cpu", copy=True).contiguous()
        for name, tensor in tensors_of(module).items()
    }
    return safetensors.torch.save(copies)


def load_module(module: nn.Module, content: bytes) -> None:
    try:
        stored, own = safetensors.torch.load(content), tensors_of(module)
    except safetensors.SafetensorError as error:
        raise InputError(f"the stored model is not a whole safetensors file: {error}") from None

    def form(tensor: torch.Tensor | None) -> str:
        return "absent" if tensor is None else f"{tensor.dtype} {tuple(tensor.shape)}"

    for name in sorted(stored.keys() | own.keys()):
        if form(own.get(name)) != form(stored.get(name)):
            raise InputError(
                f"{name} is {form(own.get(name))} in the model, "
                f"but {form(stored.get(name))} in the stored one"
            )
    with torch.no_grad():
        for name, tensor in own.items():
            tensor.copy_(stored[name])


def initial_state(module: nn.Module, optimizer: Optimizer) -> ModelState:
    layout = layout_of(module)
    return ModelState.initial(layout, parse_tensors(serialize_module(module)), optimizer)
