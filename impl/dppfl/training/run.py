"""A whole run: set-up, the rounds, and the summary."""

import json
import os
import secrets
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import nn

from dppfl.contract.transitions import new_task
from dppfl.errors import DppflError, InputError, require_extra
from dppfl.kernels import select_backend
from dppfl.training.aggregators import open_aggregator
from dppfl.training.checks import check_weights, refusing_as_input
from dppfl.training.examples import Data, Examples, as_examples
from dppfl.training.folder import Checkpoint, RunFolder, write_whole
from dppfl.training.local import LocalTrainer, Loss, forward, seeded
from dppfl.training.modules import initial_state, load_module, serialize_module
from dppfl.training.optimizers import optimizer_for
from dppfl.training.records import RoundMetrics, Setup, Summary, TrainingResult
from dppfl.training.rounds import Federation, Transform, play_round
from dppfl.training.settings import Settings
from dppfl.training.state import ModelState
from dppfl.training.willingness import Willingness, check_willingness
from dppfl_spec import Config, Outcome, Status, hash_fields

_MAY_CHANGE_ON_RESUME = ("backend", "keep_rounds")


def train(
    model: nn.Module,
    clients: Sequence[Data],
    settings: Settings | None = None,
    *,
    loss: Loss | None = None,
    validation: Data | None = None,
    test: Data | None = None,
    weights: Literal["equal", "size"] | Sequence[int] = "equal",
    willingness: Willingness | None = None,
    transform: Transform | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    network: str | os.PathLike[str] | None = None,
    on_round: Callable[[RoundMetrics], object] | None = None,
    labels: Mapping[str, str | int | float | None] | None = None,
) -> TrainingResult:
    """Train `model` in place, playing every party. `clients` holds each client's own data.

    The loss is cross-entropy unless given. `out` keeps the ledger, models and metrics, and with
    `resume` a run there is continued. `network` is an existing Fabric network, and `labels` are
    stored with the run. Raises `InputError` before anything is written, or `DppflError` if the
    run fails.
    """
    settings = settings or Settings()
    if resume and out is None:
        raise InputError("resume needs the folder of the run, in out")
    if settings.ledger == "fabric":
        require_extra("fabric")
    elif network is not None:
        raise InputError("a network is of use only when the ledger is fabric")
    shards = [as_examples(data, f"client {index}'s data") for index, data in enumerate(clients)]
    if len(shards) < 2:
        raise InputError(f"training needs at least 2 clients, not {len(shards)}")
    if willingness is not None:
        willingness = check_willingness(willingness, len(shards))

    with ExitStack() as stack:
        stack.enter_context(_reproducible(model, settings))
        _materialise(model, shards[0], settings)
        federation = Federation(
            LocalTrainer(model, settings, loss),
            settings,
            shards,
            None if validation is None else as_examples(validation, "the validation data"),
            None if test is None else as_examples(test, "the test data"),
            willingness,
            transform,
        )
        setup = _set_up(model, federation, weights, labels or {})
        select_backend(settings.backend)
        folder = RunFolder(Path(out or stack.enter_context(tempfile.TemporaryDirectory())))
        stack.enter_context(folder.locked(resume))
        setup = _begin(folder, setup, model)
        # A trainer remembers the buffers that it found, and the stored model may have others.
        federation = replace(federation, trainer=LocalTrainer(model, settings, loss))

        summary = folder.summary()
        if summary is None:
            where = None if network is None else Path(network)
            summary = _run(model, federation, folder, setup, where, on_round)
        load_module(model, folder.final_model.read_bytes())
        folder.erase_private()
        return TrainingResult(**dict(summary), history=tuple(folder.metrics()))


@contextmanager
def _reproducible(model: nn.Module, settings: Settings) -> Iterator[None]:
    """Set what torch's results depend on, and put it back after."""
    threads, training = torch.get_num_threads(), model.training
    cudnn = torch.backends.cudnn
    choices = cudnn.deterministic, cudnn.benchmark
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise InputError("device is cuda, but torch finds no GPU")
    model.to(settings.device)
    torch.set_num_threads(settings.threads)
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        yield
    finally:
        cudnn.deterministic, cudnn.benchmark = choices
        torch.set_num_threads(threads)
        model.train(training)


@contextmanager
def _trial(data: str) -> Iterator[None]:
    """The model, the loss and the data are the user's, and may raise anything."""
    try:
        yield
    except (DppflError, InputError):
        raise
    except Exception as error:
        raise InputError(f"the model fails on {data}: {type(error).__name__}: {error}") from error


def _materialise(model: nn.Module, examples: Examples, settings: Settings) -> None:
    """Lazy modules make their tensors on their first batch."""
    parameter = next(model.parameters(), None)
    if parameter is None:
        raise InputError("the model has no parameter to train")
    with _trial("client 0's data"), seeded(settings.seed, parameter.device), torch.no_grad():
        forward(model.eval(), examples.batch(np.arange(min(len(examples), 2)))[0], parameter)


def _set_up(
    model: nn.Module,
    federation: Federation,
    weights: str | Sequence[int],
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


def _begin(folder: RunFolder, setup: Setup, model: nn.Module) -> Setup:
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


def _run(
    model: nn.Module,
    federation: Federation,
    folder: RunFolder,
    setup: Setup,
    network: Path | None,
    on_round: Callable[[RoundMetrics], object] | None,
) -> Summary:
    settings = federation.settings
    initial = folder.initial_state(setup)
    config = setup.config(initial)
    checkpoint, history = folder.rewind(Checkpoint(initial, new_task(config)))
    backend = select_backend(settings.backend)
    with open_aggregator(settings, config, backend, folder, network) as aggregator:
        while _goes_on(checkpoint, history, settings):
            checkpoint, metrics = play_round(federation, config, aggregator, checkpoint)
            folder.record_round(metrics, checkpoint)
            history.append(metrics)
            if on_round is not None:
                on_round(metrics)
        head = aggregator.end()

    summary = _summarise(federation, config, checkpoint.state, history, head)
    federation.trainer.load(checkpoint.state)
    write_whole(folder.final_model, serialize_module(model))
    folder.write_record(folder.summary_file, summary)
    return summary


def _goes_on(checkpoint: Checkpoint, history: Sequence[RoundMetrics], settings: Settings) -> bool:
    """Whether a round is left. Raises if the run has failed."""
    if not history:
        return True
    last, task, is_over = history[-1], checkpoint.task, len(history) == settings.rounds
    if last.outcome not in (Outcome.APPLIED, Outcome.FAILED):
        # Going on would have the clients join a model that has been through a release.
        raise DppflError(f"round {last.round} was released but not applied: {last.outcome}")
    if task.status is not Status.READY or (is_over and not checkpoint.state.steps):
        lost = min(last.lost, key=lambda each: each.reason != "NOT_FINITE", default=None)
        example = f"; client {lost.client} {lost.explanation}" if lost else ""
        raise DppflError(
            f"{task.failed_in_a_row} rounds failed in a row, "
            f"round {last.round} with {last.aborts[-1]}{example}"
        )
    if name := checkpoint.state.first_not_finite():
        raise DppflError(f"{name} overflowed in round {last.round}: lower the learning rate")
    return not is_over


def _summarise(
    federation: Federation,
    config: Config,
    state: ModelState,
    history: Sequence[RoundMetrics],
    head: tuple[int, bytes] | None,
) -> Summary:
    tested = federation.trainer.evaluate(state, federation.test) if federation.test else None
    return Summary(
        test_accuracy=tested.accuracy if tested else None,
        test_loss=tested.loss if tested else None,
        validation_accuracy=history[-1].accuracy,
        rounds=len(history),
        applied_rounds=state.steps,
        model_digest=state.digest.hex(),
        parameters=config.parameters,
        clients=len(config.clients),
        lost_clients=sum(len(each.invited) - len(each.included) for each in history),
        clipped=sum(sum(each.clipped.values()) for each in history),
        coarse_rounds=sum(each.coarse for each in history),
        seconds=round(sum(sum(each.seconds.values()) for each in history), 3),
        bytes=sum(sum(each.bytes.values()) for each in history),
        task_id=config.task_id.hex(),
        blocks=head[0] if head else None,
        last_block=head[1].hex() if head else None,
    )
