"""What every party does with a round's mean, to the same bits.

Each numpy operation here is one correctly rounded IEEE operation: add, subtract, multiply, divide
or square root. pow, exp and cos differ between libraries, and a fused multiply-add rounds once.
"""

import struct
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from dppfl.runs.settings import Settings
from dppfl.runs.tensors import Reals

OptimizerName: TypeAlias = Literal["sgd", "momentum", "adamw"]

_MOMENT_COUNTS = {"sgd": 0, "momentum": 1, "adamw": 2}
_SQUARE_MOMENTUM = 0.99
_EPSILON = 1e-8


@dataclass(frozen=True, kw_only=True)
class Optimizer:
    """With the defaults, the paper's rule W − α·G. A step is a round that was applied."""

    learning_rate: float
    name: OptimizerName = "sgd"
    momentum: float = 0.0
    weight_decay: float = 0.0
    warmup_steps: int = 0
    decay_steps: int = 0
    """Unless 0, the rate falls in a line after the warm-up, and is 0 after this many steps."""

    def to_bytes(self) -> bytes:
        rates = self.learning_rate, self.momentum, self.weight_decay
        return self.name.encode() + struct.pack(
            "<3d2Q", *rates, self.warmup_steps, self.decay_steps
        )

    def new_moments(self, size: int) -> Reals:
        return np.zeros((_MOMENT_COUNTS[self.name], size))

    def rate(self, steps_taken: int) -> float:
        if steps_taken < self.warmup_steps:
            return self.learning_rate * ((steps_taken + 1) / self.warmup_steps)
        if not self.decay_steps:
            return self.learning_rate
        left = max(self.decay_steps - steps_taken, 0)
        return self.learning_rate * (left / max(self.decay_steps - self.warmup_steps, 1))

    def step(
        self, weights: Reals, moments: Reals, mean: Reals, steps_taken: int
    ) -> tuple[Reals, Reals]:
        """The next weights, not yet rounded to their dtype, and the next moments."""
        direction = mean
        if self.name == "momentum":
            moments = self.momentum * moments + mean
            direction = moments[0]
        elif self.name == "adamw":
            first = self.momentum * moments[0] + (1 - self.momentum) * mean
            second = _SQUARE_MOMENTUM * moments[1] + (1 - _SQUARE_MOMENTUM) * (mean * mean)
            moments = np.stack([first, second])
            first = first / (1 - _power(self.momentum, steps_taken + 1))
            second = second / (1 - _power(_SQUARE_MOMENTUM, steps_taken + 1))
            direction = first / (np.sqrt(second) + _EPSILON)
        if self.weight_decay:
            direction = direction + self.weight_decay * weights
        return weights - self.rate(steps_taken) * direction, moments


def _power(base: float, exponent: int) -> float:
    result = 1.0
    for bit in f"{exponent:b}":
        result *= result
        if bit == "1":
            result *= base
    return result


def optimizer_for(settings: Settings) -> Optimizer:
    return Optimizer(
        name=settings.optimizer,
        learning_rate=_learning_rate(settings),
        momentum=0.0 if settings.optimizer == "sgd" else settings.momentum,
        weight_decay=settings.weight_decay,
        warmup_steps=settings.warmup_rounds,
        decay_steps=settings.rounds if settings.schedule == "linear" else 0,
    )


def _learning_rate(settings: Settings) -> float:
    if settings.learning_rate is not None:
        return settings.learning_rate
    if settings.optimizer == "adamw":
        return 0.003
    if settings.local_epochs:
        return 1.0
    return 0.5 if settings.optimizer == "sgd" else 0.1
