"""Asking z3 whether a statement holds for all values."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

import z3

from .claims import Refuted

_STEP_LIMIT = 50_000_000
"""In z3's own count of work, so that a loaded machine gives the same answer."""


def prove(what: str, premises: list[z3.BoolRef], conclusion: z3.BoolRef) -> None:
    solver = z3.Solver()
    solver.set("rlimit", _STEP_LIMIT)
    solver.add(*premises)
    if solver.check() != z3.sat:
        raise RuntimeError(f"{what}: z3 found no value that meets the premises")
    solver.add(z3.Not(conclusion))
    answer = solver.check()
    if answer == z3.sat:
        model = solver.model()
        values = sorted(f"{name} = {model[name]}" for name in model if name.arity() == 0)
        raise Refuted(f"{what} fails at {', '.join(values)}")
    if answer != z3.unsat:
        raise RuntimeError(f"{what}: z3 gave up ({solver.reason_unknown()})")


def on_symbols(function: Callable[..., object], **stand_ins: object) -> Callable[..., Any]:
    """The function's own code, with some of its global names bound to stand-ins."""
    assert isinstance(function, FunctionType)
    names = {**function.__globals__, **stand_ins}
    return FunctionType(function.__code__, names, function.__name__, function.__defaults__)


def unchanged(value: object, *_: object) -> object:
    """Stands in for a conversion that loses nothing."""
    return value
