"""Machine words as z3 integers, for products, on which bit-vectors time out."""

from dataclasses import dataclass
from typing import Self

import z3

INT64 = range(-(2**63), 2**63)
UINT32 = range(2**32)
UINT64 = range(2**64)


@dataclass(frozen=True)
class Word:
    """Arithmetic is exact. `fits` says that no step so far left its type, so none wrapped."""

    value: z3.ArithRef
    kind: range
    fits: z3.BoolRef = True

    def to(self, kind: range) -> Self:
        inside = z3.And(self.fits, kind.start <= self.value, self.value < kind.stop)
        return type(self)(self.value, kind, inside)

    def _result(self, value: z3.ArithRef, other: "Word | int") -> Self:
        if isinstance(other, int):
            return type(self)(value, self.kind, self.fits).to(self.kind)
        assert other.kind == self.kind, "promotion between types is not modelled"
        return type(self)(value, self.kind, z3.And(self.fits, other.fits)).to(self.kind)

    def __add__(self, other: "Word | int") -> Self:
        return self._result(self.value + _value(other), other)

    def __sub__(self, other: "Word | int") -> Self:
        return self._result(self.value - _value(other), other)

    def __rsub__(self, other: int) -> Self:
        return self._result(other - self.value, other)

    def __mul__(self, other: "Word | int") -> Self:
        return self._result(self.value * _value(other), other)

    def __rshift__(self, bits: int) -> Self:
        # With a positive divisor z3 rounds down, as an arithmetic shift does.
        return self._result(self.value / 2**bits, bits)

    def __and__(self, mask: int) -> Self:
        assert mask & (mask + 1) == 0, "only a mask of low bits is a remainder"
        return self._result(self.value % (mask + 1), mask)

    __rand__ = __and__


def _value(operand: Word | int) -> z3.ArithRef:
    return operand if isinstance(operand, int) else operand.value
