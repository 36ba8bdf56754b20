"""A whole run: set-up, the rounds, and the summary."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch
from torch import nn

from dppfl.errors import DppflError, InputError, require_extra
from dppfl.files import write_whole
from dppfl.learning.data.examples import Data, as_examples
from dppfl.learning.local import LocalTrainer, Loss
from dppfl.learning.modules import load_module, serialize_module
from dppfl.learning.preparation import begin, check_kinds, materialise, set_up
from dppfl.learning.rounds import Federation, Transform, play_round
from dppfl.protocol.v1.contract.transitions import new_task
from dppfl.runs.aggregators import open_aggregator
from dppfl.runs.folder import Checkpoint, RunFolder
from dppfl.runs.input_checks import Weights
from dppfl.runs.records import RoundMetrics, Setup, Summary, TrainingResult
from dppfl.runs.settings import Settings
from dppfl.runs.state import ModelState
from dppfl.runs.willingness import Willingness, check_willingness
from dppfl.suites import select_backend
from dppfl_spec import Config, Outcome, Status


def train(
    model: nn.Module,
    clients: Sequence[Data],
    settings: Settings | None = None,
    *,
    loss: Loss | None = None,
    validation: Data | None = None,
    test: Data | None = None,
    weights: Literal["equal", "size"] | Weights = "equal",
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
    check_kinds(model, settings, loss)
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
        materialise(model, shards[0], settings)
        federation = Federation(
            LocalTrainer(model, settings, loss),
            settings,
            shards,
            None if validation is None else as_examples(validation, "the validation data"),
            None if test is None else as_examples(test, "the test data"),
            willingness,
            transform,
        )
        setup = set_up(model, federation, weights, labels or {})
        select_backend(settings.backend)
        folder = RunFolder(Path(out or stack.enter_context(tempfile.TemporaryDirectory())))
        stack.enter_context(folder.locked(resume))
        setup = begin(folder, setup, model)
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
    backend = select_backend(settings.backend, config.suite)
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
