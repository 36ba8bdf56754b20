"""One round of a simulated federation: train, aggregate, update and measure."""

import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import torch

from dppfl.errors import InputError
from dppfl.learning.data.examples import Examples
from dppfl.learning.local import LocalTrainer, LocalUpdate, first_not_finite
from dppfl.protocol.interface import Contribution
from dppfl.runs.aggregators import Aggregator
from dppfl.runs.folder import Checkpoint
from dppfl.runs.input_checks import is_too_small
from dppfl.runs.records import LostClient, RoundMetrics
from dppfl.runs.scenario import draw_dropouts, sample_clients, simulate_willingness
from dppfl.runs.seeding import derive
from dppfl.runs.settings import Settings
from dppfl.runs.state import ModelState
from dppfl.runs.willingness import Willingness
from dppfl.simulation.plan import RoundPlan
from dppfl_spec import Config, Loss, LossReason, Phase
from dppfl_spec.constants import REPUTATION_ONE

Transform: TypeAlias = Callable[[int, int, torch.Tensor], torch.Tensor]
"""From the round's number, a client and its flat update, to the update that it sends."""

_HELD_UPDATE_BYTES = 2**30
_EXPLANATIONS = {
    LossReason.NO_JOIN: "did not join",
    LossReason.NO_DEAL: "joined, but dealt no shares",
    LossReason.NO_UPLOAD: "dealt shares, but did not upload",
    LossReason.NO_OPEN: "left after uploading, and the committee recovered its mask",
    LossReason.DECLINED: "declined, since a partner's envelope was bad",
    LossReason.PARTNER_LOST: "was dropped with its partner, client {cause}",
    LossReason.FAULTY: "was found faulty by the committee",
    LossReason.DISPUTED: "was disputed by part of the committee",
}


@dataclass(frozen=True)
class Federation:
    trainer: LocalTrainer
    settings: Settings
    clients: Sequence[Examples]
    validation: Examples | None = None
    test: Examples | None = None
    willingness: Willingness | None = None
    transform: Transform | None = None


class _Updates:
    """Clients train before they join, so that one whose update is not finite takes no partner out.

    Updates past a memory budget are dropped, and computed again when their clients upload.
    """

    def __init__(
        self, federation: Federation, state: ModelState, number: int, scored: bool
    ) -> None:
        self._federation = federation
        self._state = state
        self._number = number
        self._validation = federation.validation if scored else None
        self._held: dict[int, LocalUpdate] = {}
        self.losses: dict[int, float] = {}
        self.not_finite: dict[int, str] = {}
        self.largest = 0.0

    def prepare(self, client: int) -> None:
        update = self._train(client)
        self.losses[client] = update.loss
        if update.not_finite is not None:
            self.not_finite[client] = update.not_finite
            return
        self.largest = max(self.largest, float(update.vector.max()), -float(update.vector.min()))
        if len(self._held) * update.vector.nbytes < _HELD_UPDATE_BYTES:
            self._held[client] = update

    def contribute(self, client: int) -> Contribution:
        update = self._held.get(client) or self._train(client)
        return Contribution(update.vector, update.correct)

    def _train(self, client: int) -> LocalUpdate:
        federation, state = self._federation, self._state
        seed = derive(federation.settings.seed, "batches", self._number, client)
        update = federation.trainer.update(
            state, federation.clients[client], seed, self._validation
        )
        if federation.transform is None or update.not_finite is not None:
            return update
        vector = federation.transform(self._number, client, update.vector)
        if not isinstance(vector, torch.Tensor) or vector.shape != update.vector.shape:
            raise InputError("transform must return a tensor of the update's shape")
        if not vector.is_floating_point():
            vector = vector.to(update.vector.dtype)
        vector = vector.detach().to_dense()
        return replace(update, vector=vector, not_finite=first_not_finite(vector, state))


def play_round(
    federation: Federation, config: Config, aggregator: Aggregator, before: Checkpoint
) -> tuple[Checkpoint, RoundMetrics]:
    settings, state, number = federation.settings, before.state, before.task.rounds + 1
    started = time.perf_counter()
    updates = _Updates(federation, state, number, config.is_scored(number))
    plan = _plan(federation, config, updates, state, number)
    trained = time.perf_counter()
    result = aggregator.run_round(plan, before.task)
    aggregated = time.perf_counter()
    if result.mean is not None:
        state = state.apply(result.mean)
    if is_too_small(updates.largest, result.error_bound or 0):
        advice = "lower clip_range, or raise local_learning_rate"
        warnings.warn(f"rounding loses 1% or more of updates this small: {advice}", stacklevel=1)

    evaluation = None
    if federation.validation and (
        number % settings.eval_interval == 0 or number == settings.rounds
    ):
        evaluation = federation.trainer.evaluate(state, federation.validation)
    phases = {str(phase): spent for phase, spent in result.seconds.items()}
    seconds = {
        "TRAIN": trained - started,
        **(phases or {"SUM": aggregated - trained}),
        "EVALUATE": time.perf_counter() - aggregated,
    }
    included = () if result.mean is None else result.round.included
    losses = [updates.losses[client] for client in included]
    metrics = RoundMetrics(
        round=number,
        outcome=result.round.outcome,
        model_digest=state.digest.hex(),
        accuracy=evaluation.accuracy if evaluation else None,
        loss=evaluation.loss if evaluation else None,
        train_loss=sum(losses) / len(losses) if losses else None,
        learning_rate=before.state.rate,
        invited=result.round.invited,
        groups=result.round.groups,
        included=included,
        lost=tuple(_explain(loss, updates.not_finite) for loss in result.round.losses),
        aborts=result.round.aborts,
        silent_members={p: phase for p, phase in plan.leaves.items() if p in config.members},
        reputations=tuple(round(score / REPUTATION_ONE, 6) for score in result.task.reputations),
        clipped={client: count for client, count in result.clipped.items() if count},
        error_bound=result.error_bound,
        coarse=result.is_coarse,
        seconds={phase: round(spent, 6) for phase, spent in seconds.items()},
        bytes={str(phase): size for phase, size in result.bytes_sent.items()},
    )
    return Checkpoint(state, result.task), metrics


def _plan(
    federation: Federation, config: Config, updates: _Updates, state: ModelState, number: int
) -> RoundPlan:
    settings = federation.settings
    invited = sample_clients(config, settings.seed, number)
    willingness = federation.willingness
    if willingness is None:
        willingness = simulate_willingness(len(config.clients), settings.seed, number)
    leaves = draw_dropouts(config, invited, settings.dropout, settings.seed, number)
    plan = RoundPlan(number, state.digest, updates.contribute, invited, willingness, leaves)
    for client in invited:
        if plan.is_present(client, Phase.UPLOAD):
            updates.prepare(client)
    return replace(plan, leaves=leaves | dict.fromkeys(updates.not_finite, Phase.JOIN))


def _explain(loss: Loss, not_finite: Mapping[int, str]) -> LostClient:
    reason, explanation = str(loss.reason), _EXPLANATIONS[loss.reason].format(cause=loss.cause)
    if loss.client in not_finite:
        reason = "NOT_FINITE"
        explanation = f"sat out, since its update of {not_finite[loss.client]} was not finite"
    return LostClient(
        attempt=loss.attempt,
        client=loss.client,
        reason=reason,
        cause=loss.cause,
        explanation=explanation,
    )
