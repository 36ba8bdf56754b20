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
    # A TorchScript file's parameters are plain tensors, and so is any extra state.
    parameters, buffers = set(map(id, module.parameters())), set(map(id, module.buffers()))
    tensors = tensors_of(module)
    for name, tensor in tensors.items():
        first = first_names.setdefault(id(tensor), name)
        if first != name:
            tied[name] = first
        elif id(tensor) in buffers:
            if tensor.is_floating_point() and tensor.isfinite().all():
                statistics.append(name)
        elif id(tensor) in parameters and tensor.requires_grad:
            if tensor.is_complex():
                raise InputError(f"{name} is complex: store it with torch.view_as_real")
            trained.append(name)
    for name, parameter in module.named_parameters():
        if parameter.requires_grad and id(parameter) not in first_names:
            raise InputError(f"{name} needs a gradient, but the model's state_dict leaves it out")
    return Layout(tuple(trained), tuple(statistics), tied)


def tensors_of(module: nn.Module) -> dict[str, torch.Tensor]:
    """The module's own tensors, not copies. Extra state that is no tensor is left out."""
    entries = module.state_dict(keep_vars=True).items()
    tensors = {name: entry for name, entry in entries if isinstance(entry, torch.Tensor)}
    for name, tensor in tensors.items():
        if isinstance(tensor, nn.UninitializedParameter | nn.UninitializedBuffer):
            raise InputError(f"{name} is lazy and has no shape yet: run its layer once")
        if tensor.is_meta:
            raise InputError(f"{name} is on the meta device, so it has no values: load them first")
        is_dense = tensor.layout is torch.strided and not tensor.is_quantized
        if not is_dense or tensor.dtype in (torch.complex32, torch.complex128):
            kind = str(tensor.dtype if tensor.layout is torch.strided else tensor.layout)
            raise InputError(
                f"{name} is {kind.removeprefix('torch.')}, which a safetensors file cannot hold: "
                "make it a buffer with persistent=False, or a dense tensor of floats"
            )
    return tensors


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
