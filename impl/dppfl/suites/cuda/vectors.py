"""The kernels that write vectors: masking, sums of keys' vectors, and sums of stored ones.

A table of terms has nine words a row: a key, then the coefficient of its vector.
"""

import triton.language as tl

from dppfl.suites.cuda.chacha import expand, load_eight, sixteen
from dppfl.suites.cuda.jit import Q, Words, inlined, kernel


@inlined
def _reduce_once(value: tl.tensor) -> tl.tensor:
    """For unsigned 0 ≤ value < 2q: value mod q."""
    return (value + ((value + 1) >> 31)) & Q


@inlined
def _multiply_add(element: tl.tensor, coefficient: tl.tensor, other: tl.tensor) -> tl.tensor:
    """For three unsigned values in 0..q−1: (element + coefficient · other) mod q."""
    wide = element.to(tl.uint64) + coefficient.to(tl.uint64) * other.to(tl.uint64)
    return _reduce_once(((wide & Q) + (wide >> 31)).to(tl.uint32))


@inlined
def _in_order(words: Words, threads: tl.constexpr) -> tl.tensor:
    """One flat tensor, each thread's 16 words together, so that memory is touched in order."""
    # A join adds the fastest-changing axis, so the words furthest apart are joined first.
    for level in tl.static_range(4):
        joined: Words = ()
        for index in tl.static_range(8 >> level):
            joined += (tl.join(words[index], words[index + (8 >> level)]),)
        words = joined
    return tl.reshape(words[0], (16 * threads,))


@inlined
def _sum_terms(
    terms: tl.tensor, row: tl.tensor, step: tl.tensor, count: tl.tensor, threads: tl.constexpr
) -> tl.tensor:
    """This program's part of Σ coefficient · vector, over every `step`-th term from `row`."""
    counter = (tl.program_id(0).to(tl.int64) * threads + tl.arange(0, threads)).to(tl.uint32)
    total = sixteen(tl.zeros_like(counter))
    while row < count:
        elements = expand(load_eight(terms + 9 * row), counter)
        coefficient = tl.load(terms + 9 * row + 8).to(tl.uint32, bitcast=True)
        added: Words = ()
        for index in tl.static_range(16):
            added += (_multiply_add(total[index], coefficient, elements[index]),)
        total = added
        row += step
    return _in_order(total, threads)


@inlined
def _offsets(threads: tl.constexpr) -> tl.tensor:
    return tl.program_id(0).to(tl.int64) * (16 * threads) + tl.arange(0, 16 * threads)


@inlined
def _round_half_even(value: tl.tensor) -> tl.tensor:
    """For |value| < 2³⁰. Nothing is added to `value`, so no multiply-add can be fused."""
    floor = tl.floor(value)
    whole, half = floor.to(tl.int32), floor + 0.5
    return whole + ((value > half) | ((value == half) & ((whole & 1) == 1))).to(tl.int32)


@kernel
def mask(
    masked: tl.tensor,
    counts: tl.tensor,
    update: tl.tensor,
    reals: tl.tensor,
    terms: tl.tensor,
    term_count: tl.int64,
    length: tl.int64,
    threads: tl.constexpr,
) -> None:
    """Encode, share and mask in one pass, and add to `counts` the clipped and the not finite.

    `reals` is `Encoding.reals()`, in memory because Triton narrows a float argument to 32 bits.
    """
    noise = _sum_terms(terms, tl.full((), 0, tl.int64), 1, term_count, threads)
    offsets = _offsets(threads)
    value = tl.load(update + offsets, mask=offsets < length, other=0.0).to(tl.float64)
    finite = tl.abs(value) < float("inf")
    scaled = tl.where(finite, value, 0.0) * tl.load(reals)
    bound = tl.load(reals + 1)
    integer = _round_half_even(tl.minimum(tl.maximum(scaled, -bound), bound) * tl.load(reals + 2))
    encoded = _reduce_once(integer.to(tl.uint32, bitcast=True) + Q)
    result = _reduce_once(encoded + noise).to(tl.int32, bitcast=True)
    tl.store(masked + offsets, result, mask=offsets < length)

    clipped = tl.sum((tl.abs(scaled) >= tl.load(reals + 3)).to(tl.int32)).to(tl.int64)
    not_finite = tl.sum(tl.where(finite, 0, 1)).to(tl.int64)
    tl.atomic_add(counts, clipped, sem="relaxed")
    tl.atomic_add(counts + 1, not_finite, sem="relaxed")


@kernel
def combine(
    rows: tl.tensor, terms: tl.tensor, term_count: tl.int64, length: tl.int64, threads: tl.constexpr
) -> None:
    """Share the terms out along the grid's second axis, and write each share's sum to its row."""
    row = tl.program_id(1).to(tl.int64)
    total = _sum_terms(terms, row, tl.num_programs(1), term_count, threads)
    offsets = _offsets(threads)
    tl.store(rows + row * length + offsets, total.to(tl.int32, bitcast=True), mask=offsets < length)


@kernel
def add_rows(
    total: tl.tensor, rows: tl.tensor, row_count: tl.int64, length: tl.int64, threads: tl.constexpr
) -> None:
    offsets = _offsets(threads)
    inside = offsets < length
    running = tl.load(total + offsets, mask=inside, other=0).to(tl.uint32, bitcast=True)
    row = tl.full((), 0, tl.int64)
    while row < row_count:
        loaded = tl.load(rows + row * length + offsets, mask=inside, other=0)
        running = _reduce_once(running + loaded.to(tl.uint32, bitcast=True))
        row += 1
    tl.store(total + offsets, running.to(tl.int32, bitcast=True), mask=inside)
