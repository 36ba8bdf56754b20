"""Inputs of the primitives in which one count is large, and nothing is equal by accident."""

from collections.abc import Callable
from typing import Final

from dppfl_conformance.playing.scattering import awkward_count, awkward_update, scattered_row
from dppfl_conformance.samples import Dice, floats, long_vector, reals, repeated, words
from dppfl_spec import MODULUS, Record
from dppfl_spec import equations as eq
from dppfl_spec import operations as ops
from dppfl_spec.constants import LARGEST_SUM, MAX_ALPHA, MAX_COMMITTEE, REPUTATION_ONE

_PERIOD = 61


def past_a_boundary(dice: Dice) -> int:
    """A count at which a decimal key grows, or a word, a byte, a page or a buffer is full."""
    return dice.pick([10, 16, 32, 64, 100, 128, 256, 512, 1000, 1024]) + dice.below(8)


def _vector(dice: Dice, length: int) -> bytes:
    edges = [0, 1, LARGEST_SUM, LARGEST_SUM + 1, MODULUS - 1, MODULUS - 2]
    elements = (dice.pick([dice.below(MODULUS), dice.pick(edges)]) for _ in range(_PERIOD))
    return repeated(words(elements), 4 * length)


def _floats(dice: Dice, length: int) -> bytes:
    return repeated(floats(reals(dice.bytes32().hex(), _PERIOD, 9)), 8 * length)


def _encode(dice: Dice, length: int) -> ops.EncodeInput:
    bits, bound = dice.below(64), min(awkward_count(dice), LARGEST_SUM)
    values = repeated(floats(awkward_update(dice, _PERIOD, bits, bound)), 8 * length)
    return ops.EncodeInput(values=values, fraction_bits=bits, bound=bound)


def _encode_weighted(dice: Dice, length: int) -> ops.EncodeWeightedInput:
    weight, most = sorted([awkward_count(dice), awkward_count(dice)])
    return ops.EncodeWeightedInput(**dict(_encode(dice, length)), weight=weight, max_weight=most)


def _mean(dice: Dice, size: int) -> ops.MeanInput:
    count, length = dice.shuffled([size, dice.between(2, 30)])
    weights = tuple(awkward_count(dice) for _ in range(count))
    return ops.MeanInput(
        vector=_vector(dice, length),
        fraction_bits=dice.below(64),
        weights=weights,
        max_weight=max(*weights, awkward_count(dice)),
    )


def _update_model(dice: Dice, length: int) -> ops.UpdateModelInput:
    model, mean, rate = (_floats(dice, count) for count in (length, length, 1))
    return ops.UpdateModelInput(model=model, mean=mean, learning_rate=rate[:7] + b"\x3f")


def _ids(dice: Dice, count: int) -> list[int]:
    """Far apart, and some equal in their low 8 or 16 bits."""
    stride = dice.pick([1, 1, 2**7, 2**15, 2**32 // (4 * count)])
    return [stride * n for n in dice.shuffled(dice.some(range(4 * count), count))]


def _reputations(dice: Dice, count: int) -> list[int]:
    """Many ties, and many that a float32 or a signed integer would tie or swap."""
    centres = [2**31, 2**32 - 3, dice.between(2, 2**32 - 3), dice.between(2**31, 2**32 - 3)]
    return [dice.pick(centres) + dice.between(-2, 2) for _ in range(count)]


def _group(dice: Dice, count: int) -> ops.GroupInput:
    ids, row_size = _ids(dice, count + 2), dice.between(1, 8)
    clients = tuple(
        ops.GroupClient(
            id=client,
            reputation=reputation,
            willingness=scattered_row(dice, client, ids[n // 8 * 8 :][:12], row_size),
        )
        for n, (client, reputation) in enumerate(zip(ids, _reputations(dice, count), strict=False))
    )
    return ops.GroupInput(
        clients=clients, pair_threshold=dice.below(5), triple_threshold=dice.below(8)
    )


def _reputation(dice: Dice, count: int) -> ops.ReputationInput:
    size = awkward_count(dice)
    clients = tuple(
        ops.ReputationClient(
            id=client, reputation=dice.below(REPUTATION_ONE), correct=dice.below(size + 1)
        )
        for client in _ids(dice, count)
    )
    alpha = dice.below(dice.pick([2 * REPUTATION_ONE, 40 * REPUTATION_ONE, MAX_ALPHA]))
    return ops.ReputationInput(alpha=alpha, validation_size=size, clients=clients)


def _mask(dice: Dice, length: int) -> ops.MaskInput:
    encoded, mask, *shares = (_vector(dice, length) for _ in range(6))
    sent, received = tuple(shares[:2]), tuple(shares[2:])
    return ops.MaskInput(encoded=encoded, sent=sent, received=received, mask=mask)


def _aggregate(dice: Dice, size: int) -> ops.AggregateInput:
    count, length = dice.shuffled([size, dice.between(2, 9)])
    masks, *kinds = (_vector(dice, length) for _ in range(8))
    uploads = tuple(kinds[n % len(kinds)] for n in range(count))
    return ops.AggregateInput(uploads=uploads, sum_of_masks=masks)


def _shamir_share(dice: Dice, length: int) -> ops.ShamirShareInput:
    count = dice.between(2, MAX_COMMITTEE if length < 2000 else 3)
    secret, *coefficients = (_vector(dice, length) for _ in range(dice.between(2, count)))
    return ops.ShamirShareInput(secret=secret, coefficients=tuple(coefficients), count=count)


def _interpolate(dice: Dice, length: int) -> ops.InterpolateInput:
    count = dice.between(2, MAX_COMMITTEE if length < 2000 else 3)
    points = dice.shuffled(dice.some(range(1, MAX_COMMITTEE + 1), count))
    shares = tuple(ops.Share(point=point, vector=_vector(dice, length)) for point in points)
    return ops.InterpolateInput(shares=shares)


def _decode_shares(dice: Dice, length: int) -> ops.DecodeSharesInput:
    size = dice.between(4, MAX_COMMITTEE if length < 2000 else 5)
    threshold = dice.between(1, min(3, size - 2))
    quorum = (size + threshold + 1) // 2
    secret, *rest = (eq.vector_from_bytes(_vector(dice, length)) for _ in range(threshold))
    shares = eq.shamir_share(secret, rest, size)
    for liar in dice.some(list(shares), size - quorum + dice.one_in(4)):
        shares[liar][dice.pick([length - 1, dice.below(length)])] += eq.Field(1)
    listed = (ops.Share(point=x, vector=eq.vector_to_bytes(shares[x])) for x in shares)
    return ops.DecodeSharesInput(
        shares=tuple(dice.shuffled(listed)), threshold=threshold, quorum=quorum
    )


def _hash(dice: Dice, size: int) -> ops.HashInput:
    count, length = dice.shuffled([size, dice.between(1, 3)])
    fields = tuple(long_vector(f"field {n % 7}", length)[n % 3 : length] for n in range(count))
    return ops.HashInput(purpose="set seed hash", fields=fields)


def _derive(dice: Dice, size: int) -> ops.DeriveInput:
    return ops.DeriveInput(
        purpose="share hash",
        secret=_vector(dice, size)[:size],
        context=dice.bytes32(),
        party=awkward_count(dice),
        index=awkward_count(dice),
    )


WIDE_INPUTS: Final[dict[str, Callable[[Dice, int], Record]]] = {
    "hash": _hash,
    "derive": _derive,
    "chunk_digest": lambda dice, size: ops.ChunkDigestInput(payload=_vector(dice, size)),
    "expand": lambda dice, size: ops.ExpandInput(key=dice.bytes32(), length=size),
    "commit": lambda dice, size: ops.CommitInput(
        key=dice.bytes32(), length=size, commitment_key=dice.bytes32()
    ),
    "encode": _encode,
    "encode_weighted": _encode_weighted,
    "decode": lambda dice, size: ops.DecodeInput(
        vector=_vector(dice, size), fraction_bits=dice.below(64)
    ),
    "mean": _mean,
    "update_model": _update_model,
    "group": _group,
    "reputation": _reputation,
    "mask": _mask,
    "aggregate": _aggregate,
    "shamir_share": _shamir_share,
    "interpolate": _interpolate,
    "decode_shares": _decode_shares,
    "parse_vector": lambda dice, size: ops.Serialized(data=_vector(dice, size)),
}
"""By operation, an input that has one count of the given size."""
