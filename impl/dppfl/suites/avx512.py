"""ChaCha20 (RFC 8439) added to a total while still in registers, sixteen blocks at a time.

With AVX-512 this spares the second pass that OpenSSL's keystream needs. With narrower registers
OpenSSL is quicker. Numba has no vector type, so the batch is written as LLVM instructions.
"""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature
from numba.extending import intrinsic

from dppfl.suites.backend import Elements, Q
from dppfl.suites.jit import READ, WRITTEN, loop

_BLOCKS = 16
_BATCH = 16 * _BLOCKS

_WORD = ir.IntType(32)
_VECTOR = ir.VectorType(_WORD, _BLOCKS)
_CONSTANTS = 0x61707865, 0x3320646E, 0x79622D32, 0x6B206574
_COLUMNS = (0, 4, 8, 12), (1, 5, 9, 13), (2, 6, 10, 14), (3, 7, 11, 15)
_DIAGONALS = (0, 5, 10, 15), (1, 6, 11, 12), (2, 7, 8, 13), (3, 4, 9, 14)


def _repeat(code: ir.IRBuilder, word: ir.Value) -> ir.Value:
    first = code.insert_element(_VECTOR(None), word, _WORD(0))
    return code.shuffle_vector(first, first, _VECTOR(None))


def _call(code: ir.IRBuilder, name: str, *vectors: ir.Value) -> ir.Value:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
    return code.call(code.module.declare_intrinsic(f"llvm.{name}.v16i32", fnty=kind), vectors)


def _chacha(code: ir.IRBuilder, key: Sequence[ir.Value], counter: ir.Value) -> list[ir.Value]:
    """Vector k holds word k of each block."""
    start = [_repeat(code, word) for word in (*map(_WORD, _CONSTANTS), *key)]
    start += [code.add(_repeat(code, counter), _VECTOR(list(range(_BLOCKS))))]
    start += [_VECTOR(None)] * 3
    x = list(start)

    def mix(into: int, added: int, rotated: int, bits: int) -> None:
        x[into] = code.add(x[into], x[added])
        mixed = code.xor(x[rotated], x[into])
        x[rotated] = _call(code, "fshl", mixed, mixed, _VECTOR([bits] * _BLOCKS))

    for quarters in (_COLUMNS, _DIAGONALS) * 10:
        # The four quarter rounds advance together, so neighbouring instructions are independent.
        for first_bits, second_bits in ((16, 12), (8, 7)):
            for a, b, _, d in quarters:
                mix(a, b, d, first_bits)
            for _, b, c, d in quarters:
                mix(c, d, b, second_bits)
    return list(map(code.add, x, start))


def _transposed(code: ir.IRBuilder, vectors: list[ir.Value]) -> list[ir.Value]:
    alternating = [lane + side for lane in range(_BLOCKS) for side in (0, _BLOCKS)]
    halves = _VECTOR(alternating[:_BLOCKS]), _VECTOR(alternating[_BLOCKS:])
    for _ in range(4):
        pairs = zip(vectors[:8], vectors[8:], strict=True)
        vectors = [code.shuffle_vector(*pair, half) for pair in pairs for half in halves]
    return vectors


def _emit_batch(
    context: BaseContext, code: ir.IRBuilder, signature: Signature, arguments: Sequence[ir.Value]
) -> ir.Value:
    total, words, key = (
        context.make_array(kind)(context, code, array).data  # type: ignore[no-untyped-call]
        for kind, array in zip(signature.args[:3], arguments[:3], strict=True)
    )
    offset, counter, flip = arguments[3:]
    key_words = [code.load(code.gep(key, [_WORD(index)]), align=1) for index in range(8)]

    def place(array: ir.Value, block: int) -> ir.Value:
        first = code.bitcast(code.gep(array, [offset]), _VECTOR.as_pointer())
        return code.gep(first, [_WORD(block)])

    q, flips, largest = _VECTOR([Q] * _BLOCKS), _repeat(code, flip), _VECTOR(None)
    for block, drawn in enumerate(_transposed(code, _chacha(code, key_words, counter))):
        candidates = code.and_(drawn, q)
        largest = _call(code, "umax", largest, candidates)
        added = code.add(code.load(place(total, block), align=4), code.xor(candidates, flips))
        # Below q, taking q away wraps round to something larger.
        code.store(_call(code, "umin", added, code.sub(added, q)), place(total, block), align=4)
        code.store(candidates, place(words, block), align=4)
    found = code.bitcast(code.icmp_unsigned("==", largest, q), ir.IntType(_BLOCKS))
    return code.icmp_unsigned("!=", found, found.type(0))


def _type_batch(
    _: object,
    total: types.Type,
    words: types.Type,
    key: types.Type,
    offset: types.Type,
    counter: types.Type,
    flip: types.Type,
) -> tuple[Signature, Callable[..., ir.Value]]:
    return types.boolean(total, words, key, types.int64, types.uint32, types.uint32), _emit_batch


_add_batch = cast(
    Callable[[Elements, Elements, Elements, int, int, int], bool], intrinsic(_type_batch)
)


@loop((WRITTEN, WRITTEN, READ, types.int64, types.uint32))
def _add_stream(total: Elements, words: Elements, key: Elements, start: int, flip: int) -> bool:
    """Write each candidate c to `words`, and add c xor `flip` to the total. c xor q is q − c."""
    found = False
    whole = total.size - total.size % _BATCH
    for offset in range(0, whole, _BATCH):
        found |= _add_batch(total, words, key, offset, (start + offset) // 16, flip)
    if whole < total.size:
        padded_total, padded_words = np.zeros(_BATCH, np.uint32), np.zeros(_BATCH, np.uint32)
        for index in range(total.size - whole):
            padded_total[index] = total[whole + index]
        found |= _add_batch(padded_total, padded_words, key, 0, (start + whole) // 16, flip)
        for index in range(total.size - whole):
            total[whole + index] = padded_total[index]
            words[whole + index] = padded_words[index]
    return found


class Avx512Lane:
    """A `keystream.Lane`."""

    __slots__ = ("_key", "_position")

    def __init__(self, key: bytes, start: int) -> None:
        # The kernel checks no bounds, so the shape refuses a key of any other length.
        self._key = np.frombuffer(key, np.uint32).reshape(8)
        self._position = start

    def read(self, words: Elements) -> bool:
        # The words are stored after the total, so they can stand in for one.
        return self._next(words, words, 0)

    def add_to(self, total: Elements, words: Elements) -> bool:
        return self._next(total, words, 0)

    def subtract_from(self, total: Elements, words: Elements) -> bool:
        return self._next(total, words, Q)

    def _next(self, total: Elements, words: Elements, flip: int) -> bool:
        start, self._position = self._position, self._position + words.size
        return _add_stream(total, words, self._key, start, flip)
