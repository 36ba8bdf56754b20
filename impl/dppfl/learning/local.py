"""One client's training, and evaluation. A client needs nothing here but its own examples."""

import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from dppfl.errors import InputError
from dppfl.learning.data.augmentation import distort
from dppfl.learning.data.examples import Examples, Indices, batches
from dppfl.learning.modules import layout_of, tensors_of
from dppfl.runs.settings import Settings
from dppfl.runs.state import ModelState, statistic_scale

Loss: TypeAlias = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
"""From a batch's outputs and targets to its mean loss."""

_EVALUATION_BATCH = 250


@dataclass(frozen=True)
class LocalUpdate:
    vector: torch.Tensor = field(repr=False)
    """The gradient, or W − W_i after local epochs; then the scaled fall of each statistic."""
    loss: float
    correct: int = 0
    """W_i's correct answers, if there was a validation set."""
    not_finite: str | None = None
    """The first tensor with NaN or infinity. Such an update must not be sent."""


@dataclass(frozen=True)
class Evaluation:
    loss: float
    accuracy: float | None
    """None unless the targets are class numbers."""


class LocalTrainer:
    """Owns the module's tensors: each call starts by writing the given state into them."""

    def __init__(self, module: nn.Module, settings: Settings, loss: Loss | None = None) -> None:
        self._module = module
        self._settings = settings
        self._loss = loss
        layout, tensors = layout_of(module), tensors_of(module)
        if not layout.trained:
            raise InputError("the model has no parameter to train")
        self._trained = [tensors[name] for name in layout.trained]
        self._statistics = layout.statistics
        # A module may assign a new tensor to a buffer, so buffers are looked up by name each time.
        self._other_buffers = {
            name: buffer.clone()
            for name, buffer in module.named_buffers()
            if name not in layout.statistics
        }
        dtypes = {tensors[name].dtype for name in (*layout.trained, *layout.statistics)}
        self._vector_dtype = torch.float64 if torch.float64 in dtypes else torch.float32
        self._device = self._trained[0].device
        self._flat: tuple[ModelState, torch.Tensor] | None = None

    @torch.no_grad()
    def load(self, state: ModelState) -> None:
        flat = self._flat_values(state)
        for tensor, span in zip(self._moving(), state.spans.values(), strict=True):
            tensor.copy_(flat[span].view(tensor.shape))
        for name, initial in self._other_buffers.items():
            owner, _, attribute = name.rpartition(".")
            setattr(self._module.get_submodule(owner), attribute, initial.clone())

    def update(
        self, state: ModelState, examples: Examples, seed: int, validation: Examples | None = None
    ) -> LocalUpdate:
        """A pure function of its arguments. Give each round a new seed, for fresh batches."""
        self.load(state)
        self._module.train()
        with seeded(seed, self._device):
            orders = np.random.default_rng(seed)
            if self._settings.local_epochs:
                loss = self._run_epochs(examples, orders)
                change = self._flat_values(state)[: state.trained_size] - self._join(self._trained)
            else:
                size = min(self._settings.batch_size, len(examples))
                loss, gradients = self._gradients(
                    examples, orders.choice(len(examples), size, replace=False)
                )
                change = self._join(gradients)
                if validation is not None:
                    self._descend(gradients, state.rate)
            vector = self._with_statistics(change, state)
            if name := first_not_finite(vector, state):
                return LocalUpdate(vector, loss, not_finite=name)
            if validation is None:
                return LocalUpdate(vector, loss)
            accuracy = self._evaluate(validation).accuracy or 0.0
        return LocalUpdate(vector, loss, round(accuracy * len(validation)))

    def is_full_batch(self, examples: Examples) -> bool:
        """Whether a new seed draws the same batch. If so, never rejoin a released model."""
        return len(examples) <= self._settings.batch_size

    def evaluate(self, state: ModelState, examples: Examples) -> Evaluation:
        self.load(state)
        with seeded(0, self._device):
            return self._evaluate(examples)

    def _flat_values(self, state: ModelState) -> torch.Tensor:
        if self._flat is None or self._flat[0] is not state:
            self._flat = state, torch.from_numpy(state.values).to(self._device, self._vector_dtype)
        return self._flat[1]

    def _moving(self) -> list[torch.Tensor]:
        return self._trained + [self._module.get_buffer(name) for name in self._statistics]

    def _join(self, tensors: list[torch.Tensor]) -> torch.Tensor:
        return torch.cat([t.detach().reshape(-1).to(self._vector_dtype) for t in tensors])

    def _with_statistics(self, change: torch.Tensor, state: ModelState) -> torch.Tensor:
        if not self._statistics:
            return change
        now = self._join(self._moving()[len(self._trained) :])
        before = self._flat_values(state)[state.trained_size :]
        scale = torch.from_numpy(statistic_scale(state.values[state.trained_size :])).to(before)
        return torch.cat([change, (before - now) / scale])

    def _run_epochs(self, examples: Examples, orders: np.random.Generator) -> float:
        losses = []
        for _ in range(self._settings.local_epochs):
            for indices in batches(orders.permutation(len(examples)), self._settings.batch_size):
                loss, gradients = self._gradients(examples, indices)
                self._descend(gradients, self._settings.local_learning_rate)
                losses.append(loss)
        return sum(losses) / len(losses)

    def _gradients(self, examples: Examples, indices: Indices) -> tuple[float, list[torch.Tensor]]:
        settings = self._settings
        inputs, targets = examples.batch(indices)
        if settings.shift or settings.rotate or settings.zoom:
            inputs = distort(inputs, settings.shift, settings.rotate, settings.zoom)
        with torch.enable_grad():
            outputs = forward(self._module, inputs, self._trained[0])
            loss = self._mean_loss(outputs, targets, settings.label_smoothing)
            gradients = torch.autograd.grad(loss, self._trained, materialize_grads=True)
        return loss.item(), [each.to_dense() if each.is_sparse else each for each in gradients]

    @torch.no_grad()
    def _descend(self, gradients: list[torch.Tensor], rate: float) -> None:
        for parameter, gradient in zip(self._trained, gradients, strict=True):
            parameter.sub_(gradient, alpha=rate)

    def _mean_loss(
        self, outputs: torch.Tensor, targets: torch.Tensor, smoothing: float
    ) -> torch.Tensor:
        targets = _placed(targets, self._trained[0])
        if self._loss is not None:
            return self._loss(outputs, targets)
        if not targets.is_floating_point():
            targets = targets.long()
        elif not _are_probabilities(targets):
            raise InputError(
                "the targets are neither whole class numbers nor probabilities of classes, "
                "so pass a loss, such as loss=torch.nn.MSELoss()"
            )
        return functional.cross_entropy(outputs, targets, label_smoothing=smoothing)

    @torch.no_grad()
    def _evaluate(self, examples: Examples) -> Evaluation:
        self._module.eval()
        loss, shares = 0.0, []
        for indices in batches(np.arange(len(examples)), _EVALUATION_BATCH):
            inputs, targets = examples.batch(indices)
            outputs = forward(self._module, inputs, self._trained[0])
            loss += self._mean_loss(outputs, targets, 0.0).item() * len(indices)
            shares.append(_correct(outputs, targets))
        correct = None if None in shares else sum(filter(None, shares))
        return Evaluation(
            loss / len(examples), None if correct is None else correct / len(examples)
        )


def first_not_finite(vector: torch.Tensor, state: ModelState) -> str | None:
    """The name of the first tensor that holds NaN or infinity."""
    # A sum is far cheaper than a test of each value, and is finite only if they all are.
    if vector.sum().isfinite():
        return None
    positions = (~vector.isfinite()).nonzero()
    return state.name_at(int(positions[0])) if len(positions) else None


def forward(module: nn.Module, inputs: object, like: torch.Tensor) -> torch.Tensor:
    """A dict of inputs is passed by keyword, and a tuple by position."""

    def placed(value: object) -> object:
        return _placed(value, like) if isinstance(value, torch.Tensor) else value

    call: Callable[..., torch.Tensor] = module
    if isinstance(inputs, Mapping):
        return call(**{name: placed(value) for name, value in inputs.items()})
    return call(*map(placed, inputs if isinstance(inputs, tuple | list) else [inputs]))


def _placed(tensor: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    return tensor.to(like.device, like.dtype if tensor.is_floating_point() else tensor.dtype)


def _are_probabilities(targets: torch.Tensor) -> bool:
    """Cross-entropy takes any floats for these, and is always 0 over a single class."""
    if targets.ndim < 2 or targets.shape[1] < 2:
        return False
    return bool((targets >= 0).all() and ((targets.sum(1) - 1).abs() < 0.05).all())


def _correct(outputs: object, targets: torch.Tensor) -> float | None:
    """How many examples were right. One with many targets counts by its share of them."""
    if not isinstance(outputs, torch.Tensor) or targets.is_floating_point() or outputs.ndim < 2:
        return None
    for axis in (1, outputs.ndim - 1):
        if outputs.shape[axis] > 1 and outputs.select(axis, 0).shape == targets.shape:
            hits = outputs.argmax(axis).cpu() == targets.cpu()
            return int(hits.sum()) * len(targets) / targets.numel()
    return None


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the global generators that layers and datasets draw from, and put them back after."""
    generators = [torch.default_generator]
    if device is not None and device.type == "cuda":
        generators.append(torch.cuda.default_generators[device.index])
    torch_states = [generator.get_state() for generator in generators]
    python_state, numpy_state = random.getstate(), np.random.get_state()
    for generator in generators:
        generator.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        yield
    finally:
        for generator, state in zip(generators, torch_states, strict=True):
            generator.set_state(state)
        random.setstate(python_state)
        np.random.set_state(numpy_state)
