"""Everything about a training run that is a number or a choice."""

from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Literal, get_args, get_origin

from dppfl.errors import InputError

# The protocol's own settings are checked when its task is made.
_LARGE = 10**9
_RANGES: dict[str, tuple[float, float]] = {
    "rounds": (1, _LARGE),
    "seed": (0, 2**53 - 1),
    "batch_size": (1, _LARGE),
    "local_epochs": (0, _LARGE),
    "local_learning_rate": (0, _LARGE),
    "label_smoothing": (0, 1),
    "shift": (0, 10_000),
    "rotate": (0, 180),
    "zoom": (0, 0.9),
    "learning_rate": (0, _LARGE),
    "momentum": (0, 0.9999),
    "weight_decay": (0, _LARGE),
    "warmup_rounds": (0, _LARGE),
    "sample": (2, _LARGE),
    "dropout": (0, 1),
    "reputation_interval": (0, _LARGE),
    "keep_rounds": (0, _LARGE),
    "eval_interval": (1, _LARGE),
    "threads": (1, 1024),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each field is also a flag of `dppfl train`. A wrong value raises `InputError`."""

    rounds: int = 30
    seed: int = 0

    batch_size: int = 20
    local_epochs: int = 1
    """0 sends the gradient of one batch, as in the paper."""
    local_learning_rate: float = 0.2
    label_smoothing: float = 0.1
    shift: float = 0.0
    rotate: float = 0.0
    zoom: float = 0.0

    optimizer: Literal["sgd", "momentum", "adamw"] = "momentum"
    learning_rate: float | None = None
    """None is 0.003 for adamw; else 1 with local epochs; else 0.5 for sgd and 0.1 for momentum."""
    momentum: float = 0.8
    weight_decay: float = 0.0
    schedule: Literal["constant", "linear"] = "constant"
    warmup_rounds: int = 0

    sample: int | None = None
    """How many clients each round invites. None is all."""
    dropout: float = 0.0

    profile: Literal["paper", "summed"] = "paper"
    clip_range: float = 8.0
    min_included: int = 3
    committee_size: int = 5
    threshold: int = 3
    pair_threshold: int = 0
    triple_threshold: int = 6
    reputation_alpha: float = 1.0
    reputation_interval: int = 1
    """0 never scores reputation."""

    aggregation: Literal["secure", "plain"] = "secure"
    ledger: Literal["embedded", "fabric"] = "embedded"
    backend: Literal["auto", "cpu", "cuda"] = "auto"
    device: Literal["cpu", "cuda"] = "cpu"
    threads: int = 1
    """torch's sums depend on this, so it is a setting and not the machine's choice."""
    keep_rounds: int = 3
    eval_interval: int = 1

    def __post_init__(self) -> None:
        for field in fields(self):
            checked = _checked(field.name, field.type, getattr(self, field.name))
            object.__setattr__(self, field.name, checked)
        if self.warmup_rounds > self.rounds:
            raise InputError(f"warmup_rounds is {self.warmup_rounds}, but rounds is {self.rounds}")
        if self.aggregation == "plain" and self.ledger == "fabric":
            raise InputError("plain aggregation uses no ledger, so it cannot run on fabric")


def _checked(name: str, kind: object, value: object) -> object:
    """The value as a built-in type, since numpy's scalars would not go into JSON."""
    options = get_args(kind) or (kind,)
    if get_origin(kind) is Literal:
        if value not in options:
            raise InputError(f"{name} is {value!r}, but must be one of {', '.join(options)}")
        return str(value)
    if value is None and type(None) in options:
        return None
    whole = int in options
    if not isinstance(value, Real) or (whole and not isinstance(value, Integral)):
        raise InputError(f"{name} is {value!r}, but must be a {'whole ' * whole}number")
    number = int(value) if whole and isinstance(value, Integral) else float(value)
    if name in _RANGES and not _RANGES[name][0] <= number <= _RANGES[name][1]:
        low, high = _RANGES[name]
        raise InputError(f"{name} is {number}, but must be from {low} to {high}")
    return number
