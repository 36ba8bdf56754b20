"""Vectors for fixed point, the model's update, sharing and reputation."""

from collections.abc import Iterator, Mapping, Sequence
from math import inf, nan

from dppfl_conformance.authoring.common import case
from dppfl_conformance.cases import Case
from dppfl_conformance.samples import floats, integers, reals, vector, words
from dppfl_spec import MODULUS
from dppfl_spec import equations as eq
from dppfl_spec import operations as ops
from dppfl_spec.constants import LARGEST_SUM, MAX_ALPHA
from dppfl_spec.constants import REPUTATION_ONE as ONE

_TOP = words([MODULUS - 1] * 3)


def cases() -> Iterator[Case]:
    for part in (
        encodings,
        weighted_encodings,
        _decodings,
        _sums,
        _shamir,
        _decoded_shares,
        _reputations,
    ):
        yield from part()


def encodings() -> Iterator[Case]:
    near = [0.49999999999999994, 0.5000000000000001, 1.4999999999999998, -2.5000000000000004]
    table: list[tuple[str, str, Sequence[float], int, int, str]] = [
        ("exact", "1", [0, 1, 0.25, 7.75], 2, 100, "scaling by anything but 2^f"),
        ("negative", "1", [-1, -0.25, -0.0, -0.1], 2, 100, "two's complement, or q for zero"),
        ("nearest", "1", [0.4, 0.6, 1.9, -0.4, -0.6, -1.9], 0, 9, "truncating, or flooring"),
        ("halves", "1", [0.5, 1.5, 2.5, -0.5, -1.5, -2.5], 0, 9, "halves rounded up or outward"),
        ("near-halves", "1", near, 0, 9, "floor(x + 0.5), or arithmetic in float32"),
        ("clipped", "1 2", [9, 90, 900, -9, -900, 1], 16, 8 << 16, "wrapping, or not counting"),
        ("at-the-bound", "2", [8, -8, -8, 7.99], 16, 8 << 16, "counting ±K itself as clipped"),
        ("even-bound", "2", [4.4, 4.5, 4.6, -4.5], 0, 4, "counting before rounding"),
        ("odd-bound", "2", [5.4, 5.5, -5.5], 0, 5, "counting from K + 1, unrounded"),
        ("huge", "1 2", [1e308, -1e308, 2**31, 2**63], 63, 9, "casting before clamping"),
        ("tiny", "1", [5e-324, 2**-63, 2**-40], 63, 2**29, "2^f as a 32-bit or signed shift"),
        ("largest-bound", "1 2", [2**30, -(2**30), 2**30 - 2], 0, LARGEST_SUM, "a float32 bound"),
        ("many", "1 2", reals("many", 67, 9), 24, 8 << 24, "a vector loop's last elements"),
        ("empty", "1", [], 8, 100, "failing on an empty vector"),
        ("nan", "3", [1, nan], 8, 100, "encoding NaN as zero"),
        ("infinity", "3", [inf], 8, 100, "clamping an infinity"),
        ("minus-infinity", "3", [0] * 16 + [-inf], 8, 100, "checking only some values"),
    ]
    for name, numbers, values, bits, bound, catches in table:
        rules = " ".join(f"ENCODE-{number}" for number in numbers.split())
        given = ops.EncodeInput(values=floats(values), fraction_bits=bits, bound=bound)
        yield case(ops.ENCODE, name, rules, catches, given)


def weighted_encodings() -> Iterator[Case]:
    table: list[tuple[str, Sequence[float], int, int, str]] = [
        ("equal", [1.5, -2.5, 70_000], 60_000, 60_000, "multiplying by the weight itself"),
        ("clip-first", [100_000, -100_000], 1, 2, "scaling before clamping"),
        ("round-last", [1.4, 2.6, 3, 5, -3], 1, 2, "rounding before scaling"),
        ("ratio-first", [45, 85, 165, 175, 325], 7, 10, "(x·w)/w_max instead of x·(w/w_max)"),
        ("light", [30_000, 30_001, -50_000], 1, 60_000, "an integer division of the weights"),
        ("heaviest", reals("heavy", 9, 65_000), 2**32 - 2, 2**32 - 1, "signed weights"),
        ("nan", [nan], 1, 2, "encoding NaN as zero"),
    ]
    for name, values, weight, most, catches in table:
        given = ops.EncodeWeightedInput(
            values=floats(values), fraction_bits=0, bound=2**16, weight=weight, max_weight=most
        )
        rules = "ENCODE-3" if name == "nan" else "ENCODE-4 ENCODE-1"
        yield case(ops.ENCODE_WEIGHTED, name, rules, catches, given)


def _decodings() -> Iterator[Case]:
    for name, elements, bits, catches in [
        ("signs", [0, 1, MODULUS - 1, MODULUS - 6], 2, "subtracting 2³¹ or 2³² instead of q"),
        ("middle", [LARGEST_SUM, LARGEST_SUM + 1], 0, "the sign changing one element off"),
        ("most-bits", [1, 2**29 + 1, MODULUS - 1], 63, "float32, or 2^f as an integer shift"),
    ]:
        given = ops.DecodeInput(vector=words(elements), fraction_bits=bits)
        yield case(ops.DECODE, name, "ENCODE-5", catches, given)
    for name, weights, most, catches in [
        ("equal-weights", (5, 5, 5), 5, "multiplying by 1/n, which rounds differently"),
        ("unequal-weights", (1, 2, 7), 7, "dividing by the number of clients"),
        ("heaviest-lost", (1, 3, 3), 60_000, "taking w_max from U, not from those who joined"),
        ("large-weights", (2**32 - 1, 2**32 - 2, 9), 2**32 - 1, "a sum of weights in 32 bits"),
    ]:
        mean = ops.MeanInput(
            vector=vector("mean", 12), fraction_bits=20, weights=weights, max_weight=most
        )
        yield case(ops.MEAN, name, "MODEL-1 MODEL-2", catches, mean)
    for name, model, step, rate, catches in [
        ("exact", [1.0, -2.0], [4.0, -1.0], 0.5, "adding the step"),
        ("not-fused", reals("model", 24), reals("step", 24), 0.7, "a fused multiply-add"),
    ]:
        update = ops.UpdateModelInput(
            model=floats(model), mean=floats(step), learning_rate=floats([rate])
        )
        yield case(ops.UPDATE_MODEL, name, "MODEL-3", catches, update)


def _sums() -> Iterator[Case]:
    a, b, c, d, e, f = (vector(label, 3) for label in "abcdef")
    zero = bytes(12)
    for name, encoded, sent, received, mask, rules, catches in [
        ("remainder", a, (b,), (zero,), zero, "SHARE-1", "adding the dealt shares"),
        ("held", a, (zero,), (c,), zero, "SHARE-2", "leaving out the partner's share"),
        ("masked", a, (zero,), (zero,), d, "MASK-1", "a mask left out, subtracted or XORed"),
        ("triple", a, (b, c), (d, e), f, "SHARE-1 SHARE-2", "handling one partner only"),
        ("overflow", _TOP, (zero, zero), (_TOP, _TOP), _TOP, "SHARE-2 MASK-1", "a 32-bit sum"),
        ("underflow", zero, (_TOP, _TOP), (zero, zero), zero, "SHARE-1", "a negative remainder"),
    ]:
        given = ops.MaskInput(encoded=encoded, sent=sent, received=received, mask=mask)
        yield case(ops.MASK, name, rules, catches, given)
    for name, uploads, masks, catches in [
        ("three", (a, b, c), d, "adding R, or reducing modulo 2³¹"),
        ("exactly-q", (_TOP, words([1, 1, 2])), zero, "q left where 0 is due"),
        ("many-largest", (_TOP,) * 40, _TOP, "an accumulator that overflows"),
    ]:
        summed = ops.AggregateInput(uploads=uploads, sum_of_masks=masks)
        yield case(ops.AGGREGATE, name, "MASK-2", catches, summed)


def _shares(
    threshold: int, points: Sequence[int], lies: Mapping[int, int] | None = None
) -> tuple[ops.Share, ...]:
    """`lies` maps a point to the element of its share that is off by one."""
    secret, *rest = (eq.vector_from_bytes(vector(f"a{k}", 3)) for k in range(threshold))
    shares = eq.shamir_share(secret, rest, 16)
    for point, element in (lies or {}).items():
        shares[point] = shares[point] + eq.Field([int(k == element) for k in range(3)])
    return tuple(ops.Share(point=x, vector=eq.vector_to_bytes(shares[x])) for x in points)


def _shamir() -> Iterator[Case]:
    for name, coefficients, count, catches in [
        ("threshold-one", (), 2, "failing without coefficients"),
        ("three-of-five", (vector("a1", 3), vector("a2", 3)), 5, "x from 0, or a₁ and a₂ swapped"),
        ("largest", (_TOP,) * 15, 16, "powers or products that overflow"),
    ]:
        given = ops.ShamirShareInput(secret=vector("a0", 3), coefficients=coefficients, count=count)
        yield case(ops.SHAMIR_SHARE, name, "SHAMIR-1", catches, given)
    for name, points, catches in [
        ("one", [4], "failing on a single share"),
        ("two", [1, 2], "a sign error, which an odd number of shares hides"),
        ("scattered", [5, 2, 4], "taking positions for points, or integer division"),
        ("sixteen", list(range(1, 17)), "products that overflow"),
    ]:
        shares = ops.InterpolateInput(shares=_shares(len(points), points))
        yield case(ops.INTERPOLATE, name, "SHAMIR-2", catches, shares)
    for size, threshold, catches in [
        (1, 1, "no set at all, where there is one empty set"),
        (3, 2, "sets of τ points, or points from 0"),
        (5, 3, "sets in the order of their bit masks"),
        (4, 4, "x − j for j − x"),
        (7, 4, "integer division in f_T"),
    ]:
        sets = ops.WithheldSetsInput(committee_size=size, threshold=threshold)
        yield case(ops.WITHHELD_SETS, f"{threshold}-of-{size}", "SUMMED-1 SUMMED-3", catches, sets)


def _decoded_shares() -> Iterator[Case]:
    five = [1, 2, 3, 4, 5]
    table: list[tuple[str, int, int, list[int], dict[int, int], str]] = [
        ("all-agree", 3, 4, five, {}, "naming an honest point"),
        ("bare-quorum", 3, 4, [5, 1, 4, 2], {}, "demanding more than a quorum"),
        ("below-quorum", 3, 4, [1, 2, 3], {}, "trusting τ shares, which always agree"),
        ("first-lies", 3, 4, five, {1: 0}, "trusting the first τ shares"),
        ("last-lies-late", 3, 4, five, {5: 2}, "comparing only the first element"),
        ("detected", 3, 4, [1, 2, 4, 5], {2: 1}, "correcting without a quorum"),
        ("two-lie-apart", 3, 4, five, {1: 0, 2: 1}, "decoding each element on its own"),
        ("two-of-seven", 3, 5, [7, 6, *five], {6: 0, 2: 1}, "correcting one liar at most"),
        ("liars-backward", 1, 3, five[::-1], {2: 0, 5: 1}, "listing the wrong points as given"),
        ("majority", 1, 3, five, {1: 0, 4: 0}, "taking the first copy for the truth"),
        ("no-majority", 1, 3, [1, 2, 3, 4], {1: 0, 4: 0}, "taking a tie for a quorum"),
    ]
    for name, threshold, quorum, points, lies, catches in table:
        shares = _shares(threshold, points, lies)
        given = ops.DecodeSharesInput(shares=shares, threshold=threshold, quorum=quorum)
        yield case(ops.DECODE_SHARES, name, "SHAMIR-3", catches, given)


def _reputations() -> Iterator[Case]:
    half, most = ONE // 2, 2**32 - 1
    crowd = list(zip(integers("scores", 40, ONE), integers("counts", 40, 998), strict=True))
    for name, rules, alpha, size, clients, catches in [
        ("equal", "REP-2 REP-1", ONE, 10, [(half, 7)] * 3, "a wrong series or scale"),
        ("unequal", "REP-1", ONE, 10, [(half, 9), (half, 2), (most, 5)], "n for n − 1"),
        ("alone", "REP-1", 3 * half, 10, [(half + 1, 3)], "dividing by n − 1 = 0"),
        ("extremes", "REP-1", ONE, 10, [(half, 0), (half, 10)], "refusing a perfect count"),
        ("alpha-zero", "REP-1", 0, 10, [(half, 1), (most, 9)], "ignoring α"),
        ("saturated", "REP-1 REP-2", MAX_ALPHA, 1, [(most, 1), (ONE // 8, 1)], "no cap on x"),
        ("steep", "REP-2", 20 * ONE, 7, [(most, 3), (half, 4), (9, 5)], "too few terms"),
        ("wide", "REP-1", ONE + 1, most, [(most, most), (most - 1, 1)], "64-bit products"),
        ("crowd", "REP-1 REP-2", 5 * half + 1, 997, crowd, "rounding, or dividing in steps"),
        ("count-too-high", "REP-1", ONE, 10, [(half, 11), (half, 0)], "trusting the count"),
    ]:
        listed = tuple(
            ops.ReputationClient(id=100 - position, reputation=score, correct=count)
            for position, (score, count) in enumerate(clients)
        )
        given = ops.ReputationInput(alpha=alpha, validation_size=size, clients=listed)
        yield case(ops.REPUTATION, name, rules, catches, given)
