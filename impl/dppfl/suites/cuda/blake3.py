"""Keyed BLAKE3 of many keys' vectors at once, with no vector ever written to memory.

A ChaCha20 block and a BLAKE3 block are both 64 bytes, so one thread expands and hashes one
1 KiB chunk. Each later launch joins pairs of nodes, until one is left for each key.
"""

import triton.language as tl

from dppfl.suites.cuda.chacha import expand, load_eight
from dppfl.suites.cuda.jit import Words, inlined, kernel

CHUNK_START = tl.constexpr(1)
CHUNK_END = tl.constexpr(2)
PARENT = tl.constexpr(4)
ROOT = tl.constexpr(8)
KEYED_HASH = tl.constexpr(16)


@inlined
def _mix(
    a: tl.tensor, b: tl.tensor, c: tl.tensor, d: tl.tensor, first: tl.tensor, second: tl.tensor
) -> Words:
    a += b + first
    d ^= a
    d = (d >> 16) | (d << 16)
    c += d
    b ^= c
    b = (b >> 12) | (b << 20)
    a += b + second
    d ^= a
    d = (d >> 8) | (d << 24)
    c += d
    b ^= c
    b = (b >> 7) | (b << 25)
    return a, b, c, d


@inlined
def _compress(
    chaining: Words, message: Words, counter: tl.tensor, size: tl.tensor, flags: tl.tensor
) -> Words:
    v0, v1, v2, v3, v4, v5, v6, v7 = chaining
    m0, m1, m2, m3, m4, m5, m6, m7, m8, m9, m10, m11, m12, m13, m14, m15 = message
    zero = tl.zeros_like(v0)
    v8, v9, v10, v11 = zero + 0x6A09E667, zero + 0xBB67AE85, zero + 0x3C6EF372, zero + 0xA54FF53A
    v12, v13, v14, v15 = counter.to(tl.uint32), zero, size.to(tl.uint32), flags.to(tl.uint32)
    for _ in range(7):
        v0, v4, v8, v12 = _mix(v0, v4, v8, v12, m0, m1)
        v1, v5, v9, v13 = _mix(v1, v5, v9, v13, m2, m3)
        v2, v6, v10, v14 = _mix(v2, v6, v10, v14, m4, m5)
        v3, v7, v11, v15 = _mix(v3, v7, v11, v15, m6, m7)
        v0, v5, v10, v15 = _mix(v0, v5, v10, v15, m8, m9)
        v1, v6, v11, v12 = _mix(v1, v6, v11, v12, m10, m11)
        v2, v7, v8, v13 = _mix(v2, v7, v8, v13, m12, m13)
        v3, v4, v9, v14 = _mix(v3, v4, v9, v14, m14, m15)
        permuted = (m2, m6, m3, m10, m7, m0, m4, m13, m1, m11, m12, m5, m9, m14, m15, m8)
        m0, m1, m2, m3, m4, m5, m6, m7, m8, m9, m10, m11, m12, m13, m14, m15 = permuted
    return v0 ^ v8, v1 ^ v9, v2 ^ v10, v3 ^ v11, v4 ^ v12, v5 ^ v13, v6 ^ v14, v7 ^ v15


@inlined
def _choose(condition: tl.tensor, chosen: Words, other: Words) -> Words:
    words: Words = ()
    for index in tl.static_range(8):
        words += (tl.where(condition, chosen[index], other[index]),)
    return words


@inlined
def _place(count: tl.tensor, threads: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """Each thread's node, and whether it exists. Spare threads repeat the last, to read safely."""
    place = tl.program_id(0).to(tl.int64) * threads + tl.arange(0, threads)
    return tl.minimum(place, count - 1), place < count


@inlined
def _store_eight(pointer: tl.tensor, words: Words, exists: tl.tensor) -> None:
    for index in tl.static_range(8):
        tl.store(pointer + index, words[index].to(tl.int32, bitcast=True), mask=exists)


@kernel
def hash_chunks(
    nodes: tl.tensor,
    keys: tl.tensor,
    hash_keys: tl.tensor,
    key_count: tl.int64,
    chunks: tl.int64,
    length: tl.int64,
    threads: tl.constexpr,
) -> None:
    """nodes[key, chunk] becomes the chunk's chaining value, or the digest if it is the only one."""
    place, exists = _place(key_count * chunks, threads)
    owner, chunk = place // chunks, place % chunks
    key = load_eight(keys + 8 * owner)
    chaining = load_eight(hash_keys + 8 * owner)
    in_chunk = tl.minimum(length - 256 * chunk, 256).to(tl.int32)
    last_flags = tl.where(chunks == 1, CHUNK_END | ROOT, CHUNK_END)

    block = tl.full((), 0, tl.int32)
    # Even an empty vector has one block.
    while (block == 0) | (16 * block < tl.minimum(length, 256)):
        left = in_chunk - 16 * block
        elements = expand(key, (16 * chunk + block).to(tl.uint32))
        message: Words = ()
        for index in tl.static_range(16):
            message += (tl.where(index < left, elements[index], 0),)
        flags = tl.where(left <= 16, last_flags, 0) | tl.where(block == 0, CHUNK_START, 0)
        size = 4 * tl.minimum(left, 16)
        compressed = _compress(chaining, message, chunk, size, flags | KEYED_HASH)
        chaining = _choose((left > 0) | (block == 0), compressed, chaining)
        block += 1
    _store_eight(nodes + 8 * place, chaining, exists)


@kernel
def hash_parents(
    parents: tl.tensor,
    children: tl.tensor,
    hash_keys: tl.tensor,
    key_count: tl.int64,
    child_count: tl.int64,
    threads: tl.constexpr,
) -> None:
    """Join each key's nodes in pairs. An odd one moves up as it is, which gives BLAKE3's tree."""
    parent_count = (child_count + 1) // 2
    place, exists = _place(key_count * parent_count, threads)
    owner, first = place // parent_count, 2 * (place % parent_count)
    paired = first + 1 < child_count
    pointer = children + 8 * (owner * child_count + first)
    left = load_eight(pointer)
    right = load_eight(pointer + tl.where(paired, 8, 0))

    zero = tl.zeros_like(left[0])
    flags = zero + tl.where(child_count == 2, KEYED_HASH | PARENT | ROOT, KEYED_HASH | PARENT)
    joined = _compress(load_eight(hash_keys + 8 * owner), left + right, zero, zero + 64, flags)
    _store_eight(parents + 8 * place, _choose(paired, joined, left), exists)
