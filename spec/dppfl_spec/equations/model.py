"""From the aggregate to the next model. Each line is one IEEE operation on float64."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dppfl_spec.equations.encoding import decode
from dppfl_spec.equations.field import Vector


def weighted_mean(
    aggregate: Vector, fraction_bits: int, weights: Sequence[int], max_weight: int
) -> NDArray[np.float64]:
    """MODEL-1: G, given the weights of U and the largest weight among those who joined."""
    divisor = sum(weights) / max_weight
    return decode(aggregate, fraction_bits) / divisor


def error_bound(fraction_bits: int, weights: Sequence[int], max_weight: int) -> float:
    """MODEL-2: how far rounding to fixed point can move G from the mean of the clipped updates."""
    divisor = sum(weights) / max_weight
    return len(weights) * 2.0 ** -(fraction_bits + 1) / divisor


def update_model(
    model: NDArray[np.float64], mean: NDArray[np.float64], learning_rate: float
) -> NDArray[np.float64]:
    """MODEL-3: W − α·G, with the product rounded before the subtraction."""
    step = learning_rate * mean
    return model - step
