"""The model and optimiser state that all parties hold alike, and its digest. Needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Self

import numpy as np

from dppfl.errors import InputError
from dppfl.runs.optimizers import Optimizer
from dppfl.runs.tensors import FLOAT_DTYPES, Reals, StoredTensor, round_to
from dppfl.suites.storage_hashes import chunk_digest, hash_fields


@dataclass(frozen=True)
class Layout:
    """Which tensors of a state dict make up the flat vector: the trained, then the statistics.

    A tensor that is named nowhere here keeps its initial value.
    """

    trained: tuple[str, ...]
    """Parameters, which the optimiser moves."""
    statistics: tuple[str, ...] = ()
    """Floating-point buffers, which take the mean of the clients' values."""
    tied: Mapping[str, str] = field(default_factory=dict)
    """For a second name of a tensor, its first."""


@dataclass(frozen=True)
class _Frame:
    """What training never changes."""

    layout: Layout
    initial: Mapping[str, StoredTensor]
    spans: Mapping[str, slice]
    trained_size: int
    digest: bytes
    digests: Mapping[str, bytes]


@dataclass(frozen=True, eq=False)
class ModelState:
    _frame: _Frame = field(repr=False)
    optimizer: Optimizer
    values: Reals = field(repr=False)
    """The flat vector. Each value is one that its tensor's dtype holds exactly."""
    moments: Reals = field(repr=False)
    steps: int = 0

    @classmethod
    def initial(
        cls, layout: Layout, tensors: Mapping[str, StoredTensor], optimizer: Optimizer
    ) -> Self:
        frame = _frame_of(layout, tensors)
        values = np.concatenate([tensors[name].reals() for name in frame.spans])
        return cls(frame, optimizer, values, optimizer.new_moments(frame.trained_size))

    @property
    def layout(self) -> Layout:
        return self._frame.layout

    @property
    def spans(self) -> Mapping[str, slice]:
        """Where each tensor lies in the flat vector, in order."""
        return self._frame.spans

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._frame.initial)

    @property
    def forms(self) -> dict[str, str]:
        """Each tensor's dtype and shape, in words."""
        return {name: tensor.form() for name, tensor in self._frame.initial.items()}

    @property
    def trained_size(self) -> int:
        return self._frame.trained_size

    @property
    def rate(self) -> float:
        """α for the coming step."""
        return self.optimizer.rate(self.steps)

    @cached_property
    def digest(self) -> bytes:
        """Covers every tensor, the layout, and the optimiser's settings and state."""
        arrays = (chunk_digest(np.asarray(a, "<f8").tobytes()) for a in (self.values, self.moments))
        steps = self.steps.to_bytes(8, "little")
        return hash_fields("model", self._frame.digest, self.optimizer.to_bytes(), steps, *arrays)

    def apply(self, mean: Reals) -> Self:
        """The state after a round whose weighted mean was `mean`."""
        split = self.trained_size
        weights, statistics = self.values[:split], self.values[split:]
        weights, moments = self.optimizer.step(weights, self.moments, mean[:split], self.steps)
        statistics = statistics - statistic_scale(statistics) * mean[split:]
        moved = self.holding(np.concatenate([weights, statistics]))
        return replace(moved, moments=moments, steps=self.steps + 1)

    def holding(self, values: Reals) -> Self:
        """With other values, which are rounded in place to their tensors' dtypes."""
        for name, span in self.spans.items():
            values[span] = round_to(self._frame.initial[name].dtype, values[span])
        return replace(self, values=values)

    def restarted(self, optimizer: Optimizer) -> Self:
        """The initial state, under this optimiser."""
        values = np.concatenate([self._frame.initial[name].reals() for name in self.spans])
        return type(self)(self._frame, optimizer, values, optimizer.new_moments(self.trained_size))

    def shape_of(self, name: str) -> tuple[int, ...]:
        return self._frame.initial[name].shape

    def tensor(self, name: str) -> StoredTensor:
        first = self.layout.tied.get(name, name)
        initial = self._frame.initial[first]
        return initial.holding(self.values[self.spans[first]]) if first in self.spans else initial

    def has(self, name: str, tensor: StoredTensor) -> bool:
        """By the digest that a fixed tensor had at first, since its memory may be a model's."""
        if name not in self._frame.initial or tensor.form() != self._frame.initial[name].form():
            return False
        moves = self.layout.tied.get(name, name) in self.spans
        return tensor.digest() == (
            self.tensor(name).digest() if moves else self._frame.digests[name]
        )

    def tensors(self) -> dict[str, StoredTensor]:
        """The whole state dict."""
        return {name: self.tensor(name) for name in self._frame.initial}

    def name_at(self, position: int) -> str:
        return next(name for name, span in self.spans.items() if position < span.stop)

    def first_not_finite(self) -> str | None:
        """The name of the first tensor that holds NaN or infinity."""
        finite = np.isfinite(self.values)
        return None if finite.all() else self.name_at(int(finite.argmin()))


def statistic_scale(statistics: Reals) -> Reals:
    """A statistic's change travels in this unit, so that a large variance is not clipped."""
    return np.maximum(np.abs(statistics), 1.0)


def _frame_of(layout: Layout, tensors: Mapping[str, StoredTensor]) -> _Frame:
    if not layout.trained:
        raise InputError("the model has no parameter to train")
    for name in (*layout.trained, *layout.statistics, *layout.tied, *layout.tied.values()):
        if name not in tensors:
            raise InputError(f"the model has no tensor {name}")
    spans, size = {}, 0
    for name in (*layout.trained, *layout.statistics):
        if tensors[name].dtype not in FLOAT_DTYPES:
            raise InputError(
                f"{name} is {tensors[name].dtype}, but only float16, bfloat16, float32 and "
                "float64 tensors can be trained"
            )
        spans[name] = slice(size, size + prod(tensors[name].shape))
        size = spans[name].stop

    def names(purpose: str, *words: str) -> bytes:
        return hash_fields(purpose, *(word.encode() for word in words))

    fields = [names("trained", *layout.trained), names("statistics", *layout.statistics)]
    digests = {name: tensor.digest() for name, tensor in tensors.items()}
    for name, tensor in sorted(tensors.items()):
        header = name, layout.tied.get(name, name), tensor.dtype, *map(str, tensor.shape)
        fields += [names("tensor", *header), digests[name]]
    digest = hash_fields("initial model", *fields)
    return _Frame(layout, dict(tensors), spans, spans[layout.trained[-1]].stop, digest, digests)
