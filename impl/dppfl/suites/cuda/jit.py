"""Triton's decorator with types, and the two names that every kernel file needs."""

import inspect
from collections.abc import Callable
from typing import TypeAlias, TypeVar, cast

import triton
import triton.language as tl

from dppfl.suites import backend

Q = tl.constexpr(backend.Q)

Words: TypeAlias = tl.tuple
"""Tensors of unsigned words. Each holds one word of every thread, so all stay in registers."""

_Function = TypeVar("_Function", bound=Callable[..., object])


def inlined(function: _Function) -> _Function:
    """A function that kernels call."""
    return cast(_Function, triton.jit(function))


def kernel(function: Callable[..., None]) -> triton.JITFunction:
    """A function that the host launches.

    Left alone, Triton turns an argument that equals 1 into a constant, and compiles again for each
    alignment. Without that, the code that the tests compile is the code that every call runs.
    """
    parameters = inspect.signature(function).parameters.values()
    varying = [each.name for each in parameters if each.annotation is not tl.constexpr]
    return triton.jit(function, do_not_specialize=varying, do_not_specialize_on_alignment=varying)
