"""Large and untidy inputs for the primitives."""

from collections.abc import Iterator
from itertools import combinations, product
from math import inf, nan

from dppfl_conformance.authoring import arithmetic, hashing
from dppfl_conformance.authoring.common import case
from dppfl_conformance.authoring.depth.odd_envelopes import ODD_KEYS, sealed_under
from dppfl_conformance.authoring.depth.rare_seeds import KEY_EVENTS, RARE_KEYS, WINDOW, Rarity
from dppfl_conformance.authoring.hashing import CONTEXT, KEY
from dppfl_conformance.cases import Case
from dppfl_conformance.playing.wide_inputs import WIDE_INPUTS
from dppfl_conformance.reference_answers import case_of
from dppfl_conformance.samples import Dice, floats, long_vector, noise, repeated, words
from dppfl_spec import MODULUS, Profile
from dppfl_spec import equations as eq
from dppfl_spec import operations as ops
from dppfl_spec.constants import MAX_SUMMED_COMMITTEE
from dppfl_spec.constants import REPUTATION_ONE as ONE
from dppfl_spec.operations.lines import load
from dppfl_spec.operations.primitives import MAX_VECTOR_LENGTH

_TOO_SMALL = "a counter, a buffer or a fast path that is right only for small inputs"
_SIZES = (11, 67, 259, 1031)
_LONG = (*_SIZES, 4099, 65_539)
_WIDE: dict[str, tuple[str, tuple[int, ...]]] = {
    "hash": ("HASH-1", (*_SIZES, 4099, 16_387, 65_539)),
    "derive": ("HASH-4", (0, 33, *_LONG)),
    "chunk_digest": ("HASH-5", (0, 16, 17, 256, 512, 768, 1024, 1280, 4096, *_LONG)),
    "expand": ("EXPAND-1", (63, 64, 65, 128, 256, 1024, 4096, 16_387, MAX_VECTOR_LENGTH)),
    "commit": ("PAPER-2", (0, 16, 256, 512, 768, 1024, 4096, 65_536, *_LONG, MAX_VECTOR_LENGTH)),
    "encode": ("ENCODE-1 ENCODE-2", (*_LONG, 2**18 + 3)),
    "encode_weighted": ("ENCODE-4 ENCODE-1", _LONG),
    "decode": ("ENCODE-5", (0, *_LONG)),
    "mean": ("MODEL-1 MODEL-2", (*range(3, 11), *_SIZES, 4099, 20_000)),
    "update_model": ("MODEL-3", (0, *_LONG)),
    "group": ("GROUP-3 GROUP-1 GROUP-4", (*range(5, 21), 33, 34, 35, 67, 130, 259, 1031)),
    "reputation": ("REP-1 REP-2", (*range(1, 9), *_SIZES, 4099)),
    "mask": ("MASK-1 SHARE-1 SHARE-2", (0, *_LONG)),
    "aggregate": ("MASK-2", (*_SIZES, 4099, 20_000)),
    "shamir_share": ("SHAMIR-1", (0, *_LONG)),
    "interpolate": ("SHAMIR-2", (0, 2, 3, 5, *_LONG)),
    "decode_shares": ("SHAMIR-3", (*range(1, 9), *_LONG)),
    "parse_vector": ("WIRE-6", _LONG),
}


def cases() -> Iterator[Case]:
    for op, (rules, sizes) in _WIDE.items():
        for size in sizes:
            given = WIDE_INPUTS[op](Dice(f"{op} {size}"), size)
            yield case(ops.OPERATIONS[op], f"size/{size}", rules, _TOO_SMALL, given)
    for part in (_rare_words, _every_lane, _model, _sums, _grouping, _scores, _shares, _envelopes):
        yield from part()


def _rare_words() -> Iterator[Case]:
    short = Rarity(Profile.PAPER, "mask seed")
    task = short.task()
    early = short.key(task.seeds[0], task.round.context)
    keys = {f"rejected-in-the-first-block-of-{n}": (early, n) for n in (9, 16, 1031)}
    for name, (start, _) in KEY_EVENTS.items():
        keys[name] = RARE_KEYS[name].to_bytes(32, "little"), start + WINDOW
    catches = "looking for q in the wrong way, or taking the next lane's word from the wrong place"
    for name, (key, length) in keys.items():
        given = ops.CommitInput(key=key, length=length, commitment_key=CONTEXT)
        expansion = ops.ExpandInput(key=key, length=length)
        yield case(ops.EXPAND, f"coincidence/{name}", "EXPAND-2", catches, expansion)
        yield case(ops.COMMIT, f"coincidence/{name}", "EXPAND-2 PAPER-2", catches, given)


def _every_lane() -> Iterator[Case]:
    catches = "a vector loop that rounds, clamps or checks in another way than its scalar tail"
    for edge in (*arithmetic.encodings(), *arithmetic.weighted_encodings()):
        values = bytes.fromhex(str(edge.input["values"]))
        if edge.output and values:
            odd = values if len(values) // 8 % 2 else values + floats([0])
            given = edge.input | {"values": repeated(odd, 8 * 259).hex()}
            operation = ops.OPERATIONS[edge.op]
            name, rules = edge.name.partition("/")[2], " ".join(edge.rules)
            yield case(operation, f"size/{name}", rules, catches, load(operation.input, given))
    for length, position, value in [
        (259, 5, nan),
        (259, 131, inf),
        (259, 258, nan),
        (65_539, 65_537, -inf),
    ]:
        values = floats([0.25] * position + [value] + [0.25] * (length - position - 1))
        plain = ops.EncodeInput(values=values, fraction_bits=3, bound=9)
        weighted = ops.EncodeWeightedInput(**dict(plain), weight=1, max_weight=3)
        yield case(ops.ENCODE, f"size/not-finite-at-{position}", "ENCODE-3", catches, plain)
        yield case(
            ops.ENCODE_WEIGHTED, f"size/not-finite-at-{position}", "ENCODE-3", catches, weighted
        )
    for position, word in [(5, MODULUS), (130, 2**32 - 1), (258, MODULUS), (65_537, 2**31)]:
        data = words([7] * position + [word] + [7] * (258 - position))
        name = f"size/outside-at-{position}"
        yield case(ops.PARSE_VECTOR, name, "WIRE-6", catches, ops.Serialized(data=data))
    clipped = ops.EncodeInput(values=floats([9.0] * 65_539), fraction_bits=0, bound=8)
    yield case(ops.ENCODE, "size/all-clipped", "ENCODE-2", "a count in 16 bits", clipped)
    long = ops.HashInput(purpose="a long purpose " * 20, fields=(b"",) * 3)
    yield case(ops.HASH, "size/long-purpose", "HASH-1", _TOO_SMALL, long)
    for number, attempt in [(257, 10), (65_537, 11), (2**24 + 1, 2), (2**31, 9)]:
        context = ops.ContextInput(task=KEY, round=number, attempt=attempt, model_digest=CONTEXT)
        yield case(ops.CONTEXT, f"size/round-{number}", "HASH-3", _TOO_SMALL, context)


def _model() -> Iterator[Case]:
    pairs = list(product([0.0, -0.0, 5e-324, 1e300, 1.0], [0.0, -0.0, 3e-308, -1e300, 2.0]))
    model, mean = map(floats, zip(*pairs, strict=True))
    catches = "losing a zero's sign, flushing what is tiny, or skipping a step of zero"
    for name, rate in [("zeros-and-extremes", 0.5), ("rate-of-zero", 0.0), ("rate-of-one", 1.0)]:
        given = ops.UpdateModelInput(model=model, mean=mean, learning_rate=floats([rate]))
        yield case(ops.UPDATE_MODEL, f"coincidence/{name}", "MODEL-3", catches, given)
    for bits in (0, 31, 32, 63):
        weights = (2**24 + 1, *[2**32 - 1] * 299)
        summed = ops.MeanInput(
            vector=long_vector("mean", 17),
            fraction_bits=bits,
            weights=weights,
            max_weight=2**32 - 1,
        )
        catches = "2^(f + 1) as an integer shift, or the weights summed as quotients"
        yield case(ops.MEAN, f"size/{bits}-bits", "MODEL-2 MODEL-1", catches, summed)


def _sums() -> Iterator[Case]:
    for count, length in [(20_000, 1), (259, 67), (3, 65_539)]:
        uploads = (words([MODULUS - 1]) * length,) * count
        masks = repeated(words([MODULUS - count, 0, MODULUS - 1]), 4 * length)
        given = ops.AggregateInput(uploads=uploads, sum_of_masks=masks)
        name = f"size/{count}-largest-of-{length}"
        yield case(ops.AGGREGATE, name, "MASK-2", "reducing too late, or leaving q for 0", given)


def _grouping() -> Iterator[Case]:
    for count, pair, triple in [(259, 0, 6), (259, 5, 0), (260, 5, 9), (261, 0, 0), (70, 1, 9)]:
        ids = Dice(f"ties {count}").shuffled(range(5, 5 + count))
        clients = (ops.GroupClient(id=n, reputation=2**31 + n % 2, willingness={}) for n in ids)
        given = ops.GroupInput(clients=tuple(clients), pair_threshold=pair, triple_threshold=triple)
        name = f"coincidence/{count}-tied-{pair}-{triple}"
        yield case(
            ops.GROUP, name, "GROUP-1 GROUP-5", "a sort that is stable only when short", given
        )
    dice, ids = Dice("full rows"), list(range(70))
    rows = {n: {m: dice.below(3) for m in dice.shuffled(ids) if m != n} for n in ids}
    for name, level in [("size/full-rows", 2), ("size/last-level-255", 255)]:
        rows[69][68] = level
        clients = (ops.GroupClient(id=n, reputation=n % 9, willingness=rows[n]) for n in ids)
        given = ops.GroupInput(clients=tuple(clients), pair_threshold=4, triple_threshold=8)
        yield case(ops.GROUP, name, "GROUP-2 GROUP-4", "reading only the start of a row", given)


def _scores() -> Iterator[Case]:
    most = 2**32 - 1
    table = {
        "size/counts-past-32-bits": (
            256 * ONE,
            most,
            [(n + 1 << 20, most - n) for n in range(300)],
        ),
        "size/last-count-too-high": (ONE, 2**31, [(9, 5)] * 299 + [(9, 2**31 + 1)]),
        "coincidence/whole-range": (33 * ONE, 1, [(n * (most // 999), 1) for n in range(1000)]),
        "coincidence/alone-and-large": (256 * ONE, 3, [(most // 15, 0)]),
        "coincidence/smallest": (1, 3, [(0, 3), (1, 2), (most, 0), (most, 3)]),
        "size/no-clients": (ONE, 3, []),
    }
    for name, (alpha, size, pairs) in table.items():
        clients = tuple(
            ops.ReputationClient(id=n, reputation=score, correct=count)
            for n, (score, count) in enumerate(pairs)
        )
        given = ops.ReputationInput(alpha=alpha, validation_size=size, clients=clients)
        catches = "floats, or integers too narrow for a sum or a product"
        yield case(ops.REPUTATION, name, "REP-1 REP-2", catches, given)


def _shares() -> Iterator[Case]:
    for size in range(2, MAX_SUMMED_COMMITTEE + 1):
        for threshold in range(1, size + 1):
            sets = ops.WithheldSetsInput(committee_size=size, threshold=threshold)
            name, catches = f"size/{threshold}-of-{size}", "a table for the usual committees only"
            yield case(ops.WITHHELD_SETS, name, "SUMMED-1 SUMMED-3", catches, sets)
    none, up, cancelling = [0, 0, 0], [0, 1, 0], [1, 0, MODULUS - 1]
    table: list[tuple[str, int, int, int, dict[int, list[int]]]] = [
        ("errors-that-cancel", 5, 3, 4, {2: cancelling}),
        ("copies-that-cancel", 3, 1, 2, {1: cancelling}),
        ("first-two-lie-alike", 7, 2, 5, {1: up, 2: up}),
        ("three-lie-on-a-line", 7, 2, 5, dict.fromkeys([1, 2, 3], up)),
        ("every-window-holds-a-liar", 7, 3, 5, {3: up, 5: cancelling}),
        ("seven-of-sixteen-lie-alike", 16, 1, 9, dict.fromkeys([1, 2, 3, 9, 10, 11, 16], up)),
        ("eight-against-eight", 16, 1, 9, dict.fromkeys(range(1, 9), up)),
        ("most-common-is-no-quorum", 7, 1, 4, {1: up, 2: up, 3: cancelling, 4: [5, 0, 0]}),
        ("twelve-of-sixteen", 16, 12, 14, {12: up}),
        ("all-sixteen", 16, 16, 16, {}),
        ("fewer-than-the-threshold", 2, 3, 3, {}),
    ]
    for size, threshold, quorum in [(5, 3, 4), (6, 2, 4), (7, 3, 5)]:
        for liars in combinations(range(1, size + 1), size - quorum):
            name = f"liars-at-{''.join(map(str, liars))}-of-{size}"
            table.append((name, size, threshold, quorum, dict.fromkeys(liars, up)))
    for size, threshold, quorum in [(9, 3, 6), (12, 4, 8), (16, 4, 10), (16, 5, 11)]:
        spread = [1 + n * size // (size - quorum) for n in range(size - quorum)]
        name = f"liars-spread-over-{threshold}-of-{size}"
        table.append((name, size, threshold, quorum, dict.fromkeys(spread, up)))
    for name, size, threshold, quorum, lies in table:
        secret, *rest = (eq.vector_from_bytes(long_vector(f"a{k}", 3)) for k in range(threshold))
        shares = [
            ops.Share(point=x, vector=eq.vector_to_bytes(share + eq.Field(lies.get(x, none))))
            for x, share in eq.shamir_share(secret, rest, size).items()
        ]
        listed = tuple(Dice(name).shuffled(shares))
        given = ops.DecodeSharesInput(shares=listed, threshold=threshold, quorum=quorum)
        catches = "trying only some sets of shares, or comparing them by a checksum"
        yield case(ops.DECODE_SHARES, f"choice/{name}", "SHAMIR-3", catches, given)


def _envelopes() -> Iterator[Case]:
    sender, recipient = 65_537, 2**31 + 257
    address = ops.OpenInput(
        purpose="recover",
        context=CONTEXT,
        sender=sender,
        recipient=recipient,
        private_key=KEY,
        envelope=b"",
    )
    info = eq.envelope_info("recover", CONTEXT, sender, recipient)
    sealing = ops.SealInput(
        **{name: value for name, value in address if name not in ("private_key", "envelope")},
        recipient_key=eq.public_key(KEY),
        plaintext=b"",
        ephemeral_key=noise("ephemeral"),
    )
    for length in (0, 65, 259, 4099, 65_539):
        plaintext, name = long_vector("plaintext", length)[:length], f"size/{length}"
        given = sealing.model_copy(update={"plaintext": plaintext})
        rules = ["ENVELOPE-1", "ENVELOPE-2"]
        yield case_of(ops.SEAL, given, name, rules, _TOO_SMALL, {recipient: KEY})
        envelope = eq.seal(given.recipient_key, info, plaintext, given.ephemeral_key)
        opening = address.model_copy(update={"envelope": envelope})
        yield case(ops.OPEN, name, "ENVELOPE-1 ENVELOPE-2", _TOO_SMALL, opening)
    for name, key in ODD_KEYS.items():
        opening = address.model_copy(update={"envelope": sealed_under(key, KEY, info, b"hi")})
        catches = "not checking for an exchange of zeros, or checking the encapsulated key itself"
        yield case(ops.OPEN, f"coincidence/{name}", "ENVELOPE-3", catches, opening)
    for edge in hashing.public_keys():
        if edge.output == {"usable": False}:
            given = sealing.model_copy(update={"recipient_key": load(ops.Key, edge.input).key})
            name = f"fusion/{edge.name.partition('/')[2]}"
            yield case(ops.SEAL, name, "ENVELOPE-4", "leaving the check to a library", given)
    for number, usable in [
        (2**255 - 19, False),
        (2**255 - 1, False),
        (2**255 - 275, True),
        (2**248, True),
    ]:
        public = ops.Key(key=number.to_bytes(32, "little"))
        name, catches = f"coincidence/{number:x}", "comparing only some bytes with the prime"
        made = case(ops.CHECK_KEY, name[:14] + name[-4:], "ENVELOPE-4", catches, public)
        assert made.output == {"usable": usable}
        yield made
