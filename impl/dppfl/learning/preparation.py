"""Before the first round: try the inputs, then store the set-up or match it with the stored one."""

import json
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict

import numpy as np
import torch
from torch import nn

from dppfl.errors import DppflError, InputError
from dppfl.files import write_whole
from dppfl.learning.data.examples import Examples
from dppfl.learning.local import forward, seeded
from dppfl.learning.modules import initial_state, load_module, serialize_module
from dppfl.learning.rounds import Federation
from dppfl.runs.folder import RunFolder
from dppfl.runs.input_checks import Weights, check_weights, refusing_as_input
from dppfl.runs.optimizers import optimizer_for
from dppfl.runs.records import Setup
from dppfl.runs.settings import Settings
from dppfl.runs.state import ModelState
from dppfl.suites.storage_hashes import hash_fields

_MAY_CHANGE_ON_RESUME = ("backend", "keep_rounds")


@contextmanager
def _trial(data: str) -> Iterator[None]:
    """The model, the loss and the data are the user's, and may raise anything."""
    try:
        yield
    except (DppflError, InputError):
        raise
    except Exception as error:
        raise InputError(f"the model fails on {data}: {type(error).__name__}: {error}") from error


def check_kinds(model: object, settings: object, loss: object) -> None:
    if not isinstance(model, nn.Module):
        raise InputError(f"model must be a torch.nn.Module, not {type(model).__name__}")
    if not isinstance(settings, Settings):
        raise InputError(f"settings must be a dppfl.Settings, not {type(settings).__name__}")
    if isinstance(loss, type):
        raise InputError(f"loss is the class {loss.__name__}: pass {loss.__name__}() instead")


def materialise(model: nn.Module, examples: Examples, settings: Settings) -> None:
    """Lazy modules make their tensors on their first batch."""
    parameter = next(model.parameters(), None)
    if parameter is None:
        raise InputError("the model has no parameter to train")
    with _trial("client 0's data"), seeded(settings.seed, parameter.device), torch.no_grad():
        forward(model.eval(), examples.batch(np.arange(min(len(examples), 2)))[0], parameter)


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
    trainer, settings = federation.trainer, federation.settings
    validation, test, scored = federation.validation, federation.test, False
    for client, examples in enumerate(federation.clients):
        with _trial(f"client {client}'s data"):
            trainer.update(state, _first(examples, min(settings.batch_size, 2)), settings.seed)
    if validation:
        with _trial("the validation data"):
            scored = trainer.evaluate(state, _first(validation, 2)).accuracy is not None
    if test:
        with _trial("the test data"):
            trainer.evaluate(state, _first(test, 2))
    trainer.load(state)
    return scored


def _first(examples: Examples, count: int) -> Examples:
    return examples.subset(np.arange(min(len(examples), count)))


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
