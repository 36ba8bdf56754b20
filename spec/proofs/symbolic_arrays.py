"""One element of a numpy array as an exact z3 number, so that the spec's encoding runs on it."""

from contextlib import nullcontext
from dataclasses import dataclass
from fractions import Fraction
from types import SimpleNamespace
from typing import ClassVar, TypeAlias

import z3

from dppfl_spec import MODULUS

from .solver import unchanged

Operand: TypeAlias = "Number | float"


def term(operand: Operand) -> z3.ArithRef:
    if isinstance(operand, Number):
        return operand.value
    # z3 would read a float by its printed digits, which are not its value.
    return z3.IntVal(operand) if isinstance(operand, int) else z3.RealVal(Fraction(operand))


@dataclass(frozen=True)
class Number:
    value: z3.ArithRef
    order: ClassVar[int] = MODULUS

    def astype(self, kind: z3.SortRef) -> "Number":
        assert self.value.is_int(), "only whole numbers are converted without loss"
        return Number(kind.cast(self.value))

    def __neg__(self) -> "Number":
        return Number(-self.value)

    def __sub__(self, other: Operand) -> "Number":
        return Number(self.value - term(other))

    def __mul__(self, other: Operand) -> "Number":
        return Number(self.value * term(other))

    def __truediv__(self, other: Operand) -> "Number":
        return Number(z3.RealSort().cast(self.value) / term(other))

    def __rfloordiv__(self, other: int) -> "Number":
        return Number(other / self.value)

    def __mod__(self, other: int) -> "Number":
        return Number(self.value % other)

    def __gt__(self, other: Operand) -> z3.BoolRef:
        return self.value > term(other)


def _rint(number: Number) -> Number:
    up = z3.ToInt(number.value + term(0.5))
    is_tie = z3.ToReal(up) == number.value + term(0.5)
    return Number(z3.If(z3.And(is_tie, up % 2 == 1), up - 1, up))


def _where(condition: z3.BoolRef, then: Operand, otherwise: Operand) -> Number:
    return Number(z3.If(condition, term(then), term(otherwise)))


def _clip(number: Number, low: Number, high: Number) -> Number:
    return _where(number > high, high, _where(low > number, low, number))


NUMPY = SimpleNamespace(
    float64=z3.RealSort(),
    int64=z3.IntSort(),
    asarray=unchanged,
    errstate=lambda over: nullcontext(),
    isfinite=lambda number: SimpleNamespace(all=lambda: True),
    abs=lambda number: Number(z3.Abs(number.value)),
    count_nonzero=lambda condition: _where(condition, 1, 0),
    rint=_rint,
    where=_where,
    clip=_clip,
)


class SymbolicField:
    order = MODULUS

    def __call__(self, number: Number) -> Number:
        return number
