"""The field F_q. The equations on vectors work in any prime field, so proofs can use tiny ones."""

from collections.abc import Iterable
from functools import reduce
from operator import add
from typing import TypeAlias

import galois
import numpy as np

from dppfl_spec.constants import MODULUS
from dppfl_spec.wire import parse_elements

Vector: TypeAlias = galois.FieldArray
Field: type[Vector] = galois.GF(MODULUS, primitive_element=7, verify=False)


def total(vectors: Iterable[Vector]) -> Vector:
    """The sum of one or more vectors."""
    return reduce(add, vectors)


def vector_to_bytes(vector: Vector) -> bytes:
    """WIRE-6."""
    return np.asarray(vector, "<u4").tobytes()


def vector_from_bytes(data: bytes) -> Vector:
    """WIRE-6."""
    return Field(parse_elements(data))
