"""Before the first round: try the inputs, then store the set-up or match it with the stored one."""

import json
import os
import re
import secrets
import warnings
from collections.abc import Mapping
from dataclasses import asdict

from torch import nn

from dppfl.errors import InputError
from dppfl.files import write_whole
from dppfl.learning.modules import initial_state, load_module, serialize_module
from dppfl.learning.rounds import Federation
from dppfl.runs.folder import RunFolder
from dppfl.runs.input_checks import Weights, check_weights, refusing_as_input
from dppfl.runs.optimizers import optimizer_for
from dppfl.runs.records import Setup
from dppfl.runs.settings import Settings, plain
from dppfl.runs.state import ModelState
from dppfl.suites.storage_hashes import hash_fields

_MAY_CHANGE_ON_RESUME = ("backend", "keep_rounds")


def check_kinds(model: object, settings: object, **functions: object) -> None:
    if not isinstance(model, nn.Module):
        raise InputError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    if not isinstance(settings, Settings):
        raise InputError(f"settings must be a dppfl.Settings, not {type(settings).__name__}")
    if next(model.parameters(), None) is None:
        raise InputError("the model has no parameter to train")
    for name, parameter in model.named_parameters():
        if parameter.is_meta:
            raise InputError(f"{name} is on the meta device, so it has no values: load them first")
    for name, function in functions.items():
        if function is not None and not callable(function):
            raise InputError(f"{name} must be a function, not {type(function).__name__}")
    if isinstance(loss := functions["loss"], type):
        raise InputError(f"loss is the class {loss.__name__}: pass {loss.__name__}() instead")
    if isinstance(loss, nn.Module):
        own = set(map(id, model.parameters()))
        if names := [n for n, p in loss.named_parameters() if p.requires_grad and id(p) not in own]:
            advice = "move it into the model, or freeze it"
            warnings.warn(f"the loss's parameter {names[0]} is not trained: {advice}", stacklevel=4)


def check_labels(labels: object) -> dict[str, str | int | float | None]:
    """They go into JSON."""
    if not isinstance(labels, Mapping):
        raise InputError(f"labels must be a dict, not {type(labels).__name__}")
    checked = {}
    for name, given in labels.items():
        value = os.fspath(given) if isinstance(given, os.PathLike) else plain(given)
        if not (isinstance(name, str) and isinstance(value, str | int | float | None)):
            raise InputError(f"labels must map text to text, a number or None, but has {name!r}")
        if re.search("[\ud800-\udfff]", f"{name}{value}"):
            raise InputError(
                f"{name} is {value!a}, which is not UTF-8 and so cannot be recorded: rename it"
            )
        checked[name] = value
    return checked


def set_up(
    model: nn.Module,
    federation: Federation,
    weights: str | Weights,
    labels: Mapping[str, str | int | float | None],
) -> Setup:
    """Try everything that could be wrong, while there is still nothing on disk."""
    settings = federation.settings
    state = initial_state(model, optimizer_for(settings))
    sizes = tuple(map(len, federation.clients))
    held_out = federation.validation, federation.test
    scored = _rehearse(federation, state)
    if isinstance(weights, str):
        if weights not in ("equal", "size"):
            raise InputError(f"weights is {weights!r}, but must be equal, size or whole numbers")
        weights = sizes if weights == "size" else (1,) * len(sizes)
    digests = (data.digest() if data else b"" for data in (*federation.clients, *held_out))
    wishes = json.dumps(federation.willingness).encode()
    setup = Setup(
        # A task's id is its configuration's digest, and many runs may share one Fabric channel.
        task_name=f"train-{secrets.token_hex(8)}",
        settings=settings,
        labels=dict(labels),
        layout=state.layout,
        client_sizes=sizes,
        weights=check_weights(weights, len(sizes)),
        validation_size=len(federation.validation or ()),
        test_size=len(federation.test or ()),
        scored=scored,
        inputs_digest=hash_fields("training inputs", wishes, *digests).hex(),
    )
    with refusing_as_input():
        setup.config(state)
    return setup


def _rehearse(federation: Federation, state: ModelState) -> bool:
    """Try the model on a little of everyone's data. Returns whether validation has an accuracy."""
    trainer, validation, test = federation.trainer, federation.validation, federation.test
    try:
        for examples in federation.clients:
            trainer.rehearse(state, examples)
        if test:
            trainer.evaluate(state, test.extremes())
        scored = validation and trainer.evaluate(state, validation.extremes()).accuracy is not None
    finally:
        trainer.model.load(state)
    trainer.model.export(state)
    return bool(scored)


def begin(folder: RunFolder, setup: Setup, model: nn.Module) -> Setup:
    """Write the set-up and the initial model, or take up those that are there."""
    if folder.setup_file.exists():
        stored = folder.setup()
        _refuse_changes(folder, stored, setup)
        setup = stored
    else:
        folder.write_record(folder.setup_file, setup)
    if folder.initial_model.exists():
        load_module(model, folder.initial_model.read_bytes())
    else:
        write_whole(folder.initial_model, serialize_module(model))
    return setup


def _refuse_changes(folder: RunFolder, stored: Setup, setup: Setup) -> None:
    before, now = asdict(stored.settings), asdict(setup.settings)
    for name in before:
        if name not in _MAY_CHANGE_ON_RESUME and before[name] != now[name]:
            raise InputError(
                f"{name} is {now[name]}, but the run in {folder.path} began with {before[name]}"
            )
    for what, same in (
        ("another number of clients", len(stored.weights) == len(setup.weights)),
        ("another model", stored.layout == setup.layout),
        ("other data or willingness", stored.inputs_digest == setup.inputs_digest),
        ("other weights", stored.weights == setup.weights),
    ):
        if not same:
            raise InputError(f"the run in {folder.path} began with {what}")
