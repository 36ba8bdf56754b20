"""A whole run: set-up, the rounds, and the summary."""

import os
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch
from torch import nn

from dppfl.errors import DppflError, InputError, naming_lack_of_memory, require_extra
from dppfl.files import write_whole
from dppfl.learning.data.examples import Collate, Data
from dppfl.learning.data.reading import DataReader
from dppfl.learning.local import LocalTrainer, try_model
from dppfl.learning.modules import load_module
from dppfl.learning.objective import Loss
from dppfl.learning.preparation import begin, check_kinds, check_labels, set_up
from dppfl.learning.rounds import Federation, Transform, play_round
from dppfl.protocol.v1.contract.transitions import new_task
from dppfl.runs.aggregators import open_aggregator
from dppfl.runs.folder import Checkpoint, RunFolder
from dppfl.runs.input_checks import ClippingWarning, Weights, listed
from dppfl.runs.records import RoundMetrics, Setup, Summary, TrainingResult
from dppfl.runs.settings import Settings
from dppfl.runs.state import ModelState
from dppfl.runs.willingness import Willingness, check_willingness
from dppfl.suites import select_backend
from dppfl_spec import Config, Outcome, Status


@naming_lack_of_memory("the model", "use a smaller one, or freeze more of it")
def train(
    model: nn.Module,
    clients: Sequence[Data],
    settings: Settings | None = None,
    *,
    loss: Loss | None = None,
    collate_fn: Collate | None = None,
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

    The loss is cross-entropy unless given. `collate_fn` makes a batch of a list of items, as in a
    DataLoader. `out` keeps the ledger, models and metrics, and with `resume` a run there is
    continued. `network` is an existing Fabric network, and `labels` are stored with the run.
    Raises `InputError` for wrong input, or `DppflError` if the run fails.
    """
    settings = settings or Settings()
    check_kinds(
        model, settings, loss=loss, collate_fn=collate_fn, transform=transform, on_round=on_round
    )
    labels = check_labels({} if labels is None else labels)
    if resume and out is None:
        raise InputError("resume needs the folder of the run, in out")
    if settings.ledger == "fabric":
        require_extra("fabric")
    elif network is not None:
        raise InputError("a network is of use only when the ledger is fabric")
    legacy = resume and RunFolder(Path(out or "")).is_legacy()
    read = DataReader(collate_fn, legacy).read
    given = listed(clients, "clients", "each client's data")
    shards = [read(data, f"client {index}'s data") for index, data in enumerate(given)]
    if len(shards) < 2:
        raise InputError(f"training needs at least 2 clients, not {len(shards)}")
    if willingness is not None:
        willingness = check_willingness(willingness, len(shards))

    with ExitStack() as stack:
        stack.enter_context(_reproducible(model, settings))
        try_model(model, shards[0], settings.seed)
        federation = Federation(
            LocalTrainer(model, settings, loss, legacy),
            settings,
            shards,
            None if validation is None else read(validation, "the validation data"),
            None if test is None else read(test, "the test data"),
            willingness,
            transform,
        )
        setup = set_up(model, federation, weights, labels)
        select_backend(settings.backend)
        folder = RunFolder(Path(out or stack.enter_context(tempfile.TemporaryDirectory())))
        stack.enter_context(folder.locked(resume))
        setup = begin(folder, setup, model)
        # A trainer remembers the buffers that it found, and the stored model may have others.
        federation = replace(federation, trainer=LocalTrainer(model, settings, loss, legacy))

        summary = folder.summary()
        if summary is None:
            where = None if network is None else Path(network)
            summary = _run(federation, folder, setup, where, on_round)
        load_module(model, folder.final_model.read_bytes())
        folder.erase_private()
        result = TrainingResult(**dict(summary), history=tuple(folder.metrics()))
    for warning in _doubts(result, settings):
        # One more level passes the decorator.
        warnings.warn(warning, stacklevel=3)
    return result


@contextmanager
def _reproducible(model: nn.Module, settings: Settings) -> Iterator[None]:
    """Set what torch's results depend on, and put it back after."""
    threads = torch.get_num_threads()
    cudnn = torch.backends.cudnn
    choices = cudnn.deterministic, cudnn.benchmark
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise InputError("device is cuda, but torch finds no GPU")
    model.to(settings.device)
    torch.set_num_threads(settings.threads)
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        with torch.inference_mode(False):
            yield
    finally:
        cudnn.deterministic, cudnn.benchmark = choices
        torch.set_num_threads(threads)


def _run(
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
        aggregator.check(initial, checkpoint)
        while _goes_on(checkpoint, history, settings):
            try:
                checkpoint, metrics = play_round(federation, config, aggregator, checkpoint)
            finally:
                # The caller sees the shared model, and never one client's.
                federation.trainer.model.load(checkpoint.state)
            folder.record_round(metrics, checkpoint)
            history.append(metrics)
            if on_round is not None:
                on_round(metrics)
        head = aggregator.end()

    summary = _summarise(federation, config, checkpoint.state, history, head)
    write_whole(folder.final_model, federation.trainer.model.export(checkpoint.state))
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
        raise DppflError(
            f"{task.failed_in_a_row} rounds failed in a row, "
            f"round {last.round} with {last.aborts[-1]}{_one_lost(last)}"
        )
    if name := checkpoint.state.first_not_finite():
        raise DppflError(f"{name} overflowed in round {last.round}: lower the learning rate")
    return not is_over


def _one_lost(metrics: RoundMetrics) -> str:
    lost = min(metrics.lost, key=lambda each: each.reason != "NOT_FINITE", default=None)
    return f"; client {lost.client} {lost.explanation}" if lost else ""


def _doubts(result: TrainingResult, settings: Settings) -> Iterator[UserWarning]:
    """Each way in which a finished run is not the one that was asked for."""
    if failed := [each for each in result.history if each.outcome != Outcome.APPLIED]:
        causes = Counter(each.aborts[-1].lower().replace("_", " ") for each in failed)
        why = ", and ".join(f"{count} failed with {cause}" for cause, count in causes.items())
        yield UserWarning(
            f"only {result.applied_rounds} of {result.rounds} rounds changed the model: {why} "
            f"(the last was round {failed[-1].round}{_one_lost(failed[-1])})"
        )
    if result.clipped:
        yield ClippingWarning(
            f"{result.clipped:,} values of the updates were clipped to ±{settings.clip_range:g}: "
            "raise clip_range to keep them"
        )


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
