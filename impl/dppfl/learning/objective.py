"""The loss and the accuracy of a batch, with its targets in the form that the loss expects."""

import warnings
from collections.abc import Callable
from typing import TypeAlias

import torch
from torch.nn import functional

from dppfl.errors import InputError
from dppfl.learning.user_code import seeded

Loss: TypeAlias = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
"""From a batch's outputs and targets to its mean loss."""

_OF_CLASSES = {"CrossEntropyLoss", "cross_entropy", "NLLLoss", "nll_loss"}
_OF_EACH_VALUE = {
    *("MSELoss", "L1Loss", "SmoothL1Loss", "HuberLoss", "BCELoss", "BCEWithLogitsLoss"),
    *("mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss", "binary_cross_entropy"),
    "binary_cross_entropy_with_logits",
}
_PASS_A_LOSS = "pass a loss to dppfl.train in Python, such as loss=torch.nn.MSELoss()"


class Objective:
    """Cross-entropy, unless the user has a loss. `what` names the data in an error."""

    def __init__(self, loss: Loss | None, dtype: torch.dtype, legacy: bool) -> None:
        self._loss = loss
        self._dtype = dtype
        self._legacy = legacy
        is_torchs = (getattr(loss, "__module__", None) or "").startswith("torch.nn.")
        self._torch_name = getattr(loss, "__name__", type(loss).__name__) if is_torchs else ""
        self._ignored: int = getattr(loss, "ignore_index", -100)
        self.is_sum = getattr(loss, "reduction", None) == "sum"
        self._mispairs: dict[tuple[object, ...], bool] = {}

    def fitted(self, outputs: object, targets: torch.Tensor, what: str) -> torch.Tensor:
        """The targets in the dtype and shape that go with the outputs."""
        if targets.is_floating_point():
            theirs = outputs.dtype if isinstance(outputs, torch.Tensor) else self._dtype
            wider = self._dtype if self._legacy else torch.promote_types(self._dtype, theirs)
            targets = targets.to(wider)
        if self._loss is None or (self._torch_name in _OF_CLASSES and not self._legacy):
            return self._as_classes(outputs, targets, what)
        if self._legacy or not isinstance(outputs, torch.Tensor):
            return targets
        is_column = outputs.shape != targets.shape and _same_but_for_ones(outputs.shape, targets)
        if self._torch_name not in _OF_EACH_VALUE:
            mispairs = is_column and outputs.ndim > 0 and self._would_mispair(outputs, targets)
            return targets.reshape(outputs.shape) if mispairs else targets
        if not is_column and outputs.ndim != targets.ndim:
            raise InputError(f"{_shapes(outputs, targets, what)}, which the loss cannot pair")
        targets = targets if targets.is_floating_point() else targets.to(outputs.dtype)
        return targets.reshape(outputs.shape) if is_column else targets

    def mean_loss(self, outputs: object, targets: torch.Tensor, smoothing: float) -> torch.Tensor:
        """Of targets that were fitted."""
        if self._loss is None:
            assert isinstance(outputs, torch.Tensor)
            return functional.cross_entropy(outputs, targets, label_smoothing=smoothing)
        loss = self._loss(outputs, targets)  # type: ignore[arg-type]
        if not isinstance(loss, torch.Tensor) or loss.numel() != 1:
            raise InputError("the loss must return a tensor of one number, the batch's mean")
        return loss

    def correct(self, outputs: object, targets: torch.Tensor) -> tuple[float, int] | None:
        """How many examples were right, and of how many. One with many targets counts by share."""
        if not isinstance(outputs, torch.Tensor) or targets.is_floating_point() or outputs.ndim < 2:
            return None
        axes = [
            axis
            for axis in dict.fromkeys((1, outputs.ndim - 1))
            if outputs.shape[axis] > 1 and outputs.select(axis, 0).shape == targets.shape
        ]
        if not axes:
            return None
        labels = targets.long()
        if len(axes) > 1 and self._loss is not None and not self._legacy:
            # There are as many positions as classes. The loss knows which axis is which.
            sure = functional.one_hot(labels.clamp(0, outputs.shape[1] - 1), outputs.shape[1])
            axes.sort(
                key=lambda a: self.mean_loss(
                    sure.movedim(-1, a).to(outputs).contiguous(), targets, 0
                ).item()
            )
        hits, counted = outputs.argmax(axes[0]) == labels, labels != self._ignored
        if self._legacy or counted.all():
            return int(hits.sum()) * len(targets) / targets.numel(), len(targets)
        hits, counted = (
            each.reshape(len(targets), -1).sum(1) for each in (hits & counted, counted)
        )
        return float((hits / counted.clamp(min=1)).sum()), int(counted.count_nonzero())

    def _as_classes(self, outputs: object, targets: torch.Tensor, what: str) -> torch.Tensor:
        if not isinstance(outputs, torch.Tensor):
            raise InputError(
                f"the model returns a {type(outputs).__name__}, but cross-entropy needs one tensor "
                "of scores: return that, or pass dppfl.train a loss that picks it out"
            )
        if targets.is_floating_point():
            is_soft = self._loss is not None and targets.ndim > 1 and targets.shape[1] > 1
            if not (is_soft or _are_probabilities(targets)):
                raise InputError(
                    f"the targets of {what} are floats, and no probabilities of classes: make "
                    f"class numbers integers, or for a regression {_PASS_A_LOSS}"
                )
            return targets
        if outputs.ndim == 1 and len(targets) == 1:
            # The model squeezed a batch of one.
            outputs = outputs[None]
        labels, shape = targets.long(), outputs.shape[:1] + outputs.shape[2:]
        if labels.shape == outputs.shape and _are_probabilities(labels):
            labels = labels.argmax(1)
        if outputs.ndim < 2 or not _same_but_for_ones(shape, labels):
            raise InputError(
                f"{_shapes(outputs, targets, what)}. Cross-entropy needs a score for each class "
                f"along axis 1, and one class for each example: otherwise {_PASS_A_LOSS}"
            )
        classes = outputs.shape[1]
        wrong = labels[((labels < 0) | (labels >= classes)) & (labels != self._ignored)]
        if len(wrong):
            raise InputError(
                f"{what} has the label {int(wrong[0])}, but the model has outputs only for the "
                f"labels 0 to {classes - 1}"
            )
        return labels.reshape(shape)

    def _would_mispair(self, outputs: torch.Tensor, targets: torch.Tensor) -> bool:
        """Whether a user's loss, given a column and a row, compares each output with every target.

        Such a loss stays the same when two examples swap their targets.
        """
        key = outputs.shape[1:], targets.shape[1:], targets.dtype
        if key not in self._mispairs and len(targets) == len(outputs) > 1:
            made_up = outputs.new_full((2, *outputs.shape[1:]), 0.25)
            wanted = targets.new_zeros((2, *targets.shape[1:]))
            made_up[1], wanted[1] = 0.75, 1
            as_given, reshaped = wanted, wanted.reshape(made_up.shape)
            self._mispairs[key] = self._pairs(made_up, reshaped) and not self._pairs(
                made_up, as_given
            )
        return self._mispairs.get(key, False)

    def _pairs(self, outputs: torch.Tensor, targets: torch.Tensor) -> bool:
        try:
            with seeded(0, outputs.device), warnings.catch_warnings(action="ignore"):
                first, second = (self.mean_loss(outputs, t, 0) for t in (targets, targets.flip(0)))
        except Exception:
            # A loss may refuse a shape in any way.
            return False
        return not torch.allclose(first, second)


def _same_but_for_ones(shape: torch.Size, targets: torch.Tensor) -> bool:
    return [size for size in shape if size != 1] == [size for size in targets.shape if size != 1]


def _shapes(outputs: torch.Tensor, targets: torch.Tensor, what: str) -> str:
    return (
        f"a batch of {what} has targets shaped {tuple(targets.shape)}, "
        f"and the model's outputs are shaped {tuple(outputs.shape)}"
    )


def _are_probabilities(targets: torch.Tensor) -> bool:
    """Cross-entropy takes any floats for these, and is always 0 over a single class."""
    if targets.ndim < 2 or targets.shape[1] < 2:
        return False
    return bool((targets >= 0).all() and ((targets.sum(1) - 1).abs() < 0.05).all())
