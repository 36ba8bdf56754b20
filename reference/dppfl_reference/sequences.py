"""Lists of parties and of bytes, as every version handles them."""

from collections.abc import Collection, Sequence


def without(parties: Sequence[int], party: int) -> tuple[int, ...]:
    return tuple(other for other in parties if other != party)


def is_ascending_within(parties: Sequence[int], allowed: Collection[int]) -> bool:
    return list(parties) == sorted(set(parties)) and set(parties) <= set(allowed)


def pieces(data: bytes, size: int) -> list[bytes]:
    return [data[start : start + size] for start in range(0, len(data), size)]
