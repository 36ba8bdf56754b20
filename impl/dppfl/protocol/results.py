"""Fixed point: how an update enters a round, and what the finished round means for the model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from dppfl.protocol.interface import TaskView
from dppfl.suites.backend import Elements, Encoding
from dppfl_spec import MODULUS, Config, Outcome, Phase, Round, Task

_COARSE_FACTOR = 10


def encoding_for(config: Config, round: Round, client: int) -> Encoding:
    return Encoding(config.fraction_bits, config.bound, config.weights[client] / round.max_weight)


def decode_mean(
    config: Config, round: Round, chunk_of: Callable[[int], Elements]
) -> NDArray[np.float64]:
    """G, from the chunks of S."""
    mean = np.empty(config.parameters)
    for index in range(config.chunk_count):
        elements = chunk_of(index).view(np.int32)
        mean[config.chunk(index)] = elements - (elements > MODULUS // 2) * np.int32(MODULUS)
    # Scaling the divisor by a power of two is exact, so one division gives the spec's bits.
    mean /= _total_weight(config, round) * 2.0**config.fraction_bits
    return mean


def read_mean(view: TaskView, round: Round) -> NDArray[np.float64] | None:
    """The weighted mean of a finished round, or None if the round applied nothing."""
    if round.outcome is not Outcome.APPLIED:
        return None
    return decode_mean(view.config, round, lambda index: view.aggregate_chunk(round, index))


def error_bound(config: Config, round: Round) -> float:
    """How far fixed point can have moved an applied round's mean."""
    return len(round.included) / 2.0 ** (config.fraction_bits + 1) / _total_weight(config, round)


def is_coarse(config: Config, round: Round) -> bool:
    """Whether a heavy client set the scale and then left, which cost a digit or more."""
    return round.max_weight >= _COARSE_FACTOR * max(config.weights[c] for c in round.included)


def _total_weight(config: Config, round: Round) -> float:
    return sum(config.weights[client] for client in round.included) / round.max_weight


@dataclass(frozen=True)
class RoundResult:
    config: Config = field(repr=False)
    round: Round
    task: Task
    """The task after the round, with the new reputations."""
    mean: NDArray[np.float64] | None
    """None if the round applied nothing."""
    clipped: Mapping[int, int]
    """For each included client, how many of its values were clipped."""
    seconds: Mapping[Phase, float]
    bytes_sent: Mapping[Phase, int]

    @property
    def error_bound(self) -> float | None:
        return None if self.mean is None else error_bound(self.config, self.round)

    @property
    def is_coarse(self) -> bool:
        return self.mean is not None and is_coarse(self.config, self.round)
