"""Between a learner's named arrays and the flat vectors that the protocol sums."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dppfl.errors import InputError
from dppfl.runs.input_checks import check_count, flat_update
from dppfl.runs.learner import Evaluation, Update
from dppfl.runs.optimizers import Optimizer
from dppfl.runs.scores import CONFUSION, HISTOGRAMS, shapes_for
from dppfl.runs.settings import as_number
from dppfl.runs.state import Layout, ModelState, statistic_scale
from dppfl.runs.tensors import FLOAT_DTYPES, Reals, StoredTensor
from dppfl.runs.user_arrays import as_numbers, is_numbered, is_tensor, labels_of

if TYPE_CHECKING:
    import torch

Vector: TypeAlias = "NDArray[np.float32] | NDArray[np.float64] | torch.Tensor"


class StateView(MutableMapping[str, NDArray[np.generic]]):
    """A state as a learner sees it. Each array is made when first asked for, and is its own."""

    def __init__(self, state: ModelState, names: Iterable[str] | None = None) -> None:
        self.state, self._is_edited = state, False
        self._arrays: dict[str, NDArray[np.generic] | None] = dict.fromkeys(names or state.names)

    def __getitem__(self, name: str) -> NDArray[np.generic]:
        if (array := self._arrays[name]) is None:
            array = self._arrays[name] = self.state.tensor(name).array()
        return array

    def __setitem__(self, name: str, array: NDArray[np.generic]) -> None:
        if array is None:
            raise InputError(f"{name} of the state cannot be None")
        self._arrays[name], self._is_edited = array, True

    def __delitem__(self, name: str) -> None:
        del self._arrays[name]
        self._is_edited = True

    @staticmethod
    def behind(given: object) -> ModelState | None:
        """The state that a view shows, unless an entry of the view was set or deleted."""
        return given.state if isinstance(given, StateView) and not given._is_edited else None

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


def state_from(initial: object, optimizer: Optimizer) -> ModelState:
    """Of what `initial_state` returned. A view brings its statistics and ties with it."""
    if (shown := StateView.behind(initial)) is not None:
        return shown.restarted(optimizer)
    arrays = _named(initial, "initial_state must return")
    tensors = {name: StoredTensor.of(_array(array, name), name) for name, array in arrays.items()}
    floats = tuple(name for name, tensor in tensors.items() if tensor.dtype in FLOAT_DTYPES)
    if not floats:
        raise InputError("the initial state has no array of floats, so nothing could be trained")
    state = ModelState.initial(Layout(floats), tensors, optimizer)
    if name := state.first_not_finite():
        raise InputError(f"{name} of the initial state holds NaN or infinity")
    return state


def check_same_form(own: ModelState, shared: ModelState, whose: str) -> None:
    ours, theirs = own.forms, shared.forms
    for name in sorted(ours.keys() | theirs.keys()):
        if ours.get(name) != theirs.get(name):
            raise InputError(
                f"{name} is {ours.get(name, 'absent')} for {whose}, "
                f"but {theirs.get(name, 'absent')} in the task's initial state"
            )
    if own.layout != shared.layout:
        raise InputError(f"{whose} orders or trains its arrays unlike the task's initial state")


@dataclass(frozen=True)
class FlatUpdate:
    vector: Vector = field(repr=False)
    """What to subtract from the trained values; then the scaled fall of each statistic."""
    loss: float | None = None
    correct: int = 0
    examples: int | None = None


def flattened(
    given: object, state: ModelState, validation_size: int | None, whose: str
) -> FlatUpdate | None:
    """Of what `update` returned. `validation_size` is None in a round that is not scored."""
    try:
        return None if given is None else _flattened(given, state, validation_size)
    except InputError as error:
        raise InputError(f"{whose}: {error}") from None


def _flattened(given: object, state: ModelState, validation_size: int | None) -> FlatUpdate:
    if not isinstance(given, Update):
        given = Update(state=_named(given, "update must return a dppfl.Update, None or"))
    if (given.state is None) == (given.change is None):
        raise InputError("an Update needs either a state or a change")
    vector: Vector
    if is_tensor(given.change) and given.change.shape == state.values.shape:
        # It stays where it lies, so that an update on a GPU leaves it only masked.
        change = given.change.detach().to_dense()
        vector = change if change.is_floating_point() and change.itemsize > 2 else change.double()
    elif given.state is None and not isinstance(given.change, Mapping):
        vector = flat_update(given.change, len(state.values))
    else:
        arrays = given.change if given.state is None else given.state
        vector = _joined(named := _named(arrays, "an Update's state must be"), state)
        _warn_of_fixed(named, state, is_change=given.state is None)
        if given.state is not None:
            vector = state.values - vector
        vector[state.trained_size :] /= statistic_scale(state.values[state.trained_size :])
    return FlatUpdate(
        vector,
        None if given.loss is None else as_number("an update's loss", given.loss, whole=False),
        0 if validation_size is None else check_count(given.correct, validation_size),
        None if given.examples is None else _count(given.examples, "an update's examples"),
    )


def first_not_finite(vector: Vector, state: ModelState) -> str | None:
    """The name of the first tensor that holds NaN or infinity."""
    # A sum is far cheaper than a test of each value, and is finite only if they all are.
    with np.errstate(all="ignore"):
        if np.isfinite(float(vector.sum())):
            return None
    finite = np.isfinite(as_array(vector))
    return None if finite.all() else state.name_at(int(finite.argmin()))


def as_array(vector: Vector) -> NDArray[np.float32] | NDArray[np.float64]:
    return vector if isinstance(vector, np.ndarray) else flat_update(vector, len(vector))


def checked_evaluation(given: object) -> Evaluation | None:
    """Of what `evaluate` returned, with Python's floats and NumPy's integers in it."""
    if given is None:
        return None
    if not isinstance(given, Evaluation):
        kind = type(given).__name__
        raise InputError(f"evaluate must return a dppfl.Evaluation or None, not a {kind}")
    metrics = {
        name: as_number(f"the metric {name}", value, whole=False)
        for name, value in _named(given.metrics, "metrics must be", "numbers").items()
    }
    totals = {}
    for name, value in _named(given.totals, "totals must be").items():
        counts = np.asarray(_array(value, f"the total {name}"))
        if counts.dtype.kind not in "biu" or (counts > np.iinfo(np.int64).max).any():
            raise InputError(f"the total {name} is {counts.dtype}, but must fit in int64")
        totals[name] = counts.astype(np.int64)
    for name in totals.keys() & {CONFUSION, HISTOGRAMS}:
        shape = totals[name].shape
        if not shape or shape != shapes_for(2 if shape[0] == 1 else shape[0])[name]:
            raise InputError(
                f"the total {name} is shaped {shape}, unlike that of Evaluation.of_probabilities: "
                "give it another name"
            )
    examples = _count(given.examples, "an evaluation's examples")
    return Evaluation(examples=examples, metrics=metrics, totals=totals) if examples else None


def pooled(evaluations: Sequence[Evaluation | None]) -> Evaluation | None:
    """Each metric's mean over the examples of the sites that have it, and each total's sum."""
    known = [each for each in evaluations if each is not None]
    metrics, totals = {}, {}
    for name in dict.fromkeys(name for each in known for name in each.metrics):
        parts = [(each.metrics[name], each.examples) for each in known if name in each.metrics]
        metrics[name] = sum(mean * count for mean, count in parts) / sum(n for _, n in parts)
    for name in dict.fromkeys(name for each in known for name in each.totals):
        counts = [each.totals[name] for each in known if name in each.totals]
        if len({each.shape for each in counts}) > 1:
            raise InputError(f"the total {name} differs in shape between sites")
        totals[name] = np.sum(counts, axis=0)
    examples = sum(each.examples for each in known)
    return Evaluation(examples=examples, metrics=metrics, totals=totals) if known else None


def _warn_of_fixed(arrays: Mapping[str, object], state: ModelState, is_change: bool) -> None:
    """A bias that starts as 0, and not as 0.0, would never move. BatchNorm's counter need not."""
    for name in arrays.keys() - state.spans.keys() - state.layout.tied.keys():
        fixed = state.tensor(name)
        is_whole = fixed.dtype[0] in "IU" or fixed.dtype == "BOOL"
        if not is_whole or name.endswith("num_batches_tracked"):
            continue
        before = np.zeros(fixed.shape) if is_change else fixed.array()
        if not np.array_equal(_on_host(arrays[name]), before):
            warnings.warn(
                f"the update changes {name}, but it stays as it is, since it is {fixed.form()} in "
                "the initial state: if it is to be trained, start it as floats, such as 0.0",
                stacklevel=1,
            )


def _joined(arrays: Mapping[str, object], state: ModelState) -> Reals:
    if unknown := arrays.keys() - set(state.names):
        raise InputError(f"the update has {min(unknown)}, which the state lacks")
    vector = np.empty(len(state.values))
    for name, span in state.spans.items():
        if name not in arrays:
            raise InputError(f"the update lacks {name}")
        array, shape = _array(arrays[name], f"{name} of the update"), state.shape_of(name)
        values = _on_host(array)
        if values.shape != shape or values.dtype.kind == "c":
            found = f"{values.dtype} {values.shape}"
            raise InputError(f"{name} of the update is {found}, but must be real and {shape}")
        vector[span] = values.reshape(-1)
    return vector


def _on_host(array: object) -> NDArray[np.generic]:
    return array.double().numpy(force=True) if is_tensor(array) else np.asarray(array)


def _array(value: object, what: str) -> "NDArray[np.generic] | torch.Tensor":
    if not all(map(is_numbered, labels_of(value))):
        raise InputError(
            f"{what} has labels, which each site could order differently: put them in the order "
            "that all sites use, and pass .to_numpy()"
        )
    return as_numbers(value, what)


def _named(given: object, rule: str, kind: str = "arrays") -> Mapping[str, object]:
    if not (isinstance(given, Mapping) and all(isinstance(name, str) for name in given)):
        raise InputError(f"{rule} a dict from names to {kind}, not this {type(given).__name__}")
    return given


def _count(value: object, what: str) -> int:
    if (count := as_number(what, value, whole=True)) < 0:
        raise InputError(f"{what} is {count}, but must be at least 0")
    return int(count)
