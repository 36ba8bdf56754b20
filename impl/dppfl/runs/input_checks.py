"""Checks shared by the library's entry points."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dppfl.errors import InputError
from dppfl_spec import Code, Refusal

Weights: TypeAlias = Sequence[int] | NDArray[np.int32] | NDArray[np.int64]

_LARGEST_WEIGHT = 2**32 - 1


def check_weights(weights: Weights, clients: int) -> tuple[int, ...]:
    if len(weights) != clients:
        raise InputError(f"there are {len(weights)} weights for {clients} clients")
    if not any(weights):
        raise InputError("all weights are zero, so there is no mean")
    checked = []
    for client, weight in enumerate(weights):
        number = float(weight) if isinstance(weight, Real) else 0.0
        if not (1 <= number <= _LARGEST_WEIGHT and number.is_integer()):
            raise InputError(
                f"client {client}'s weight is {weight}, but must be a whole number from 1 to "
                f"{_LARGEST_WEIGHT}, such as its count of examples"
            )
        checked.append(int(number))
    return tuple(checked)


@contextmanager
def refusing_as_input() -> Iterator[None]:
    """A configuration that the protocol refuses is the caller's bad input."""
    try:
        yield
    except Refusal as refusal:
        if refusal.code is not Code.BAD_CONFIG:
            raise
        raise InputError(refusal.detail.replace("max_participants", "sample")) from None
