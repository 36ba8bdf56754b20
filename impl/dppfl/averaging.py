"""The secure mean of arrays or state dicts, by one whole round of the protocol. Needs no torch."""

import sys
import warnings
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING, Generic, Literal, TypeGuard, TypeVar, cast

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dppfl.errors import DppflError, InputError
from dppfl.ledgers.embedded.blocks import credential_of
from dppfl.ledgers.embedded.ledger import EmbeddedLedger
from dppfl.protocol.interface import Contribution
from dppfl.protocol.results import RoundResult
from dppfl.runs.input_checks import Weights, check_weights, refusing_as_input
from dppfl.runs.tensors import Reals, round_to
from dppfl.simulation.plan import RoundPlan
from dppfl.simulation.scheduler import Simulation
from dppfl.suites import select_backend
from dppfl_spec import Config, Profile

if TYPE_CHECKING:
    import torch

Update = TypeVar("Update")

_FLOATS = {"float16": "F16", "bfloat16": "BF16", "float32": "F32", "float64": "F64"}
_WHOLE_UPDATE = "the update"


class ClippingWarning(UserWarning):
    """Some values lay outside the clipping range, so the mean is of the clipped ones."""


@dataclass(frozen=True)
class Average(Generic[Update]):
    mean: Update
    """With the structure, shapes and dtypes of one update."""
    error_bound: float
    """How far fixed point can have moved a value, before it was rounded to its dtype."""
    clipped: int
    """How many values of all the updates lay outside the clipping range."""
    not_averaged: tuple[str, ...]
    """Integer and boolean entries, such as BatchNorm's counter. They are the first update's."""


def secure_average(
    updates: Sequence[Update],
    weights: Weights | None = None,
    *,
    clip_range: float = 8.0,
    profile: Literal["paper", "summed"] = "paper",
    min_included: int = 3,
    backend: Literal["auto", "cpu", "cuda"] = "auto",
) -> Average[Update]:
    """The weighted mean of one update from each client, with every party played in this process.

    An update is an array or tensor, a list of them, or a dict of them. Raises `InputError`,
    naming the client and tensor, for NaN, infinity or a mismatch. Warns if values were clipped.
    """
    if isinstance(updates, Mapping) or not isinstance(updates, Sized):
        raise InputError(f"updates is a {type(updates).__name__}, but must be a list of updates")
    if len(updates) < max(min_included, 2):
        hint = " (min_included=2 allows 2, but each then learns the other's)" * (len(updates) == 2)
        raise InputError(f"a mean needs {max(min_included, 2)} updates, not {len(updates)}{hint}")
    if profile not in tuple(Profile):
        raise InputError(f"profile is {profile!r}, but must be paper or summed")
    entries = [_entries(update, client) for client, update in enumerate(updates)]
    first = entries[0]
    for client, own in enumerate(entries):
        _check_alike(first, own, client)
    names = [name for name, entry in first.items() if _dtype(entry) in _FLOATS] or list(first)

    with refusing_as_input():
        config = Config.create(
            clients=len(updates),
            parameters=sum(prod(_shape(first[name])) for name in names),
            weights=None if weights is None else check_weights(weights, len(updates)),
            profile=Profile(profile),
            clip_range=clip_range,
            min_included=min_included,
        )
    largest, name_of_largest = max(
        (_largest(own[name], name, client), name)
        for client, own in enumerate(entries)
        for name in names
    )
    result = _one_round(config, [[own[name] for name in names] for own in entries], backend)
    if result.mean is None or result.error_bound is None:
        raise DppflError(f"the round ended as {result.round.outcome}")
    if clipped := sum(result.clipped.values()):
        warnings.warn(
            f"{clipped} values were clipped to ±{clip_range:g}; the largest is {largest:g}, "
            f"in {name_of_largest}: raise clip_range to keep them",
            ClippingWarning,
            stacklevel=2,
        )

    ends = np.cumsum([prod(_shape(first[name])) for name in names])
    means = dict(zip(names, np.split(result.mean, ends[:-1]), strict=True))
    filled = [_like(entry, means.get(name)) for name, entry in first.items()]
    kept = tuple(name for name in first if name not in means)
    return Average(cast(Update, _rebuilt(updates[0], filled)), result.error_bound, clipped, kept)


def _one_round(config: Config, updates: Sequence[Sequence[object]], backend: str) -> RoundResult:
    def contribute(client: int) -> Contribution:
        return Contribution(_flat(updates[client]))

    keys = [Ed25519PrivateKey.generate() for _ in config.parties]
    simulation = Simulation(
        EmbeddedLedger.in_memory(keys),
        config,
        list(map(credential_of, keys)),
        select_backend(backend, config.suite),
    )
    return simulation.run_round(RoundPlan(1, config.initial_model_digest, contribute))


def _entries(update: object, client: int) -> dict[str, object]:
    """An update's arrays and tensors by name."""
    if isinstance(update, Mapping):
        named = {str(name): entry for name, entry in update.items()}
    elif _is_list_of_arrays(update):
        named = {f"array {i}": entry for i, entry in enumerate(cast(Sequence[object], update))}
    else:
        named = {_WHOLE_UPDATE: update}
    for name, entry in named.items():
        if isinstance(entry, np.ma.MaskedArray):
            raise InputError(f"{name} of client {client} is a masked array: fill it first")
        if not _is_tensor(entry):
            try:
                named[name] = np.asarray(entry)
            except ValueError:
                raise InputError(f"{name} of client {client} has rows of unequal length") from None
        dtype = _dtype(named[name])
        if dtype == "object":
            raise InputError(
                f"{name} of client {client} is a {type(entry).__name__}, but an update is an "
                "array of numbers, or a flat list or dict of them, such as a state_dict()"
            )
        if dtype not in _FLOATS and not dtype.startswith(("int", "uint", "bool")):
            raise InputError(f"{name} of client {client} is {dtype}, which cannot be averaged")
    return named


def _check_alike(first: Mapping[str, object], own: Mapping[str, object], client: int) -> None:
    def form(entries: Mapping[str, object], name: str) -> str:
        return f"{_dtype(entries[name])} {_shape(entries[name])}" if name in entries else "absent"

    for name in (*first, *own):
        if form(own, name) != form(first, name):
            raise InputError(
                f"{name} is {form(own, name)} for client {client}, "
                f"but {form(first, name)} for client 0"
            )


def _largest(entry: object, name: str, client: int) -> float:
    values = _flat([entry])
    largest = max(float(values.max()), -float(values.min())) if len(values) else 0.0
    if not np.isfinite(largest):
        raise InputError(f"{name} of client {client} holds NaN or infinity")
    return largest


def _like(entry: object, mean: Reals | None) -> object:
    """The mean in the entry's form, or a copy of the entry. A mean of integers is float64."""
    dtype = _dtype(entry) if _dtype(entry) in _FLOATS else "float64"
    if mean is not None:
        mean = round_to(_FLOATS[dtype], mean).reshape(_shape(entry))
    if not _is_tensor(entry):
        return np.array(entry) if mean is None else mean.astype(dtype)
    if mean is None:
        return entry.detach().clone()
    return entry.new_tensor(mean, dtype=getattr(sys.modules["torch"], dtype))


def _rebuilt(update: object, entries: list[object]) -> object:
    if isinstance(update, Mapping):
        return dict(zip(update, entries, strict=True))
    if _is_list_of_arrays(update):
        return tuple(entries) if isinstance(update, tuple) else entries
    if isinstance(update, list | tuple | float | int):
        return np.asarray(entries[0]).tolist()
    return entries[0]


def _is_list_of_arrays(update: object) -> bool:
    return isinstance(update, list | tuple) and any(
        isinstance(entry, np.ndarray) or _is_tensor(entry) for entry in update
    )


def _is_tensor(entry: object) -> TypeGuard["torch.Tensor"]:
    # Whoever holds a tensor has imported torch.
    module = sys.modules.get("torch")
    return module is not None and isinstance(entry, module.Tensor)


def _dtype(entry: object) -> str:
    if _is_tensor(entry):
        return str(entry.dtype).removeprefix("torch.")
    return np.asarray(entry).dtype.name


def _shape(entry: object) -> tuple[int, ...]:
    return tuple(entry.shape if _is_tensor(entry) else np.asarray(entry).shape)


def _flat(entries: Sequence[object]) -> "Reals | torch.Tensor":
    """Tensors are joined where they lie, so that an update on a GPU leaves it only masked."""
    tensors = [entry for entry in entries if _is_tensor(entry) and (entry.is_cuda or entry.is_cpu)]
    if len(tensors) < len(entries) or len({tensor.device for tensor in tensors}) > 1:
        return np.concatenate([_reals(entry) for entry in entries])
    import torch

    return torch.cat([tensor.detach().reshape(-1).double() for tensor in tensors])


def _reals(entry: object) -> Reals:
    if _is_tensor(entry):
        entry = entry.detach().cpu().double().numpy()
    return np.asarray(entry, np.float64).reshape(-1)
