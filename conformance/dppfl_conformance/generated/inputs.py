"""A strategy for the input of each primitive and each operation on the wire form."""

from math import inf, nan
from typing import Final

from hypothesis import strategies as st
from hypothesis.strategies import DrawFn, SearchStrategy

from dppfl_conformance.generated.values import (
    ALPHAS,
    U32S,
    WEIGHTS,
    configs,
    damaged,
    keys,
    messages,
    updates,
    vectors,
)
from dppfl_conformance.samples import floats
from dppfl_spec import Config, Record, serialize
from dppfl_spec import equations as eq
from dppfl_spec import operations as ops
from dppfl_spec.constants import LARGEST_SUM, MAX_COMMITTEE, MAX_FRACTION_BITS
from dppfl_spec.operations.wire import show_message

_LENGTHS = st.integers(1, 20)
_BITS = st.integers(0, MAX_FRACTION_BITS)
_VECTORS = _LENGTHS.flatmap(vectors)
_LONG = st.integers(0, 70) | st.integers(0, 20_000)
_PURPOSES = st.text("abcdefghijklmnopqrstuvwxyz ", max_size=20)
_REPUTATIONS = st.integers(2**31 - 1, 2**31 + 1) | st.integers(0, 2**32 - 1)
_ADDRESS: Final = {
    "purpose": st.sampled_from(["share", "escrow", "open", "recover"]),
    "context": keys(),
    "sender": U32S,
    "recipient": U32S,
}


@st.composite
def _encodings(draw: DrawFn) -> ops.EncodeInput:
    bits, bound = draw(_BITS), draw(st.integers(1, 9) | st.integers(1, LARGEST_SUM))
    values = draw(updates(draw(_LENGTHS), bits, bound))
    values += draw(st.sampled_from([*[[]] * 15, [nan], [inf], [-inf]]))
    return ops.EncodeInput(values=floats(values), fraction_bits=bits, bound=bound)


@st.composite
def _weighted_encodings(draw: DrawFn) -> ops.EncodeWeightedInput:
    weight, most = sorted([draw(WEIGHTS), draw(WEIGHTS)])
    return ops.EncodeWeightedInput(**dict(draw(_encodings())), weight=weight, max_weight=most)


@st.composite
def _means(draw: DrawFn) -> ops.MeanInput:
    weights = draw(st.lists(WEIGHTS, min_size=1, max_size=6))
    return ops.MeanInput(
        vector=draw(_VECTORS),
        fraction_bits=draw(_BITS),
        weights=tuple(weights),
        max_weight=max(*weights, draw(WEIGHTS)),
    )


@st.composite
def _model_updates(draw: DrawFn) -> ops.UpdateModelInput:
    real = st.floats(-1e6, 1e6)
    model, mean = zip(*draw(st.lists(st.tuples(real, real), min_size=1, max_size=9)), strict=True)
    rate = floats([draw(st.floats(0, 10))])
    return ops.UpdateModelInput(model=floats(model), mean=floats(mean), learning_rate=rate)


@st.composite
def _groupings(draw: DrawFn) -> ops.GroupInput:
    ids = draw(st.permutations(range(draw(st.integers(1, 12)))))
    clients = []
    for client in ids:
        levels = {other: draw(st.integers(0, 2)) for other in sorted(ids) if other != client}
        row = {other: level for other, level in levels.items() if level}
        clients.append(ops.GroupClient(id=client, reputation=draw(_REPUTATIONS), willingness=row))
    return ops.GroupInput(
        clients=tuple(clients),
        pair_threshold=draw(st.integers(0, 5)),
        triple_threshold=draw(st.integers(0, 9)),
    )


@st.composite
def _scorings(draw: DrawFn) -> ops.ReputationInput:
    size = draw(WEIGHTS)
    pairs = draw(st.lists(st.tuples(_REPUTATIONS, st.integers(0, size)), min_size=1, max_size=9))
    clients = tuple(
        ops.ReputationClient(id=client, reputation=score, correct=count)
        for client, (score, count) in enumerate(pairs)
    )
    return ops.ReputationInput(alpha=draw(ALPHAS), validation_size=size, clients=clients)


def _several(length: int, fewest: int, most: int) -> SearchStrategy[tuple[bytes, ...]]:
    return st.lists(vectors(length), min_size=fewest, max_size=most).map(tuple)


def _maskings(length: int, partners: int) -> SearchStrategy[ops.MaskInput]:
    one, shares = vectors(length), _several(length, partners, partners)
    return st.builds(ops.MaskInput, encoded=one, sent=shares, received=shares, mask=one)


def _sums(length: int) -> SearchStrategy[ops.AggregateInput]:
    uploads = _several(length, 1, 9)
    return st.builds(ops.AggregateInput, uploads=uploads, sum_of_masks=vectors(length))


@st.composite
def _sharings(draw: DrawFn) -> ops.ShamirShareInput:
    length, count = draw(st.integers(1, 4)), draw(st.integers(1, MAX_COMMITTEE))
    secret, *coefficients = draw(_several(length, 1, count))
    return ops.ShamirShareInput(secret=secret, coefficients=tuple(coefficients), count=count)


@st.composite
def _interpolations(draw: DrawFn) -> ops.InterpolateInput:
    points = draw(st.lists(st.integers(1, MAX_COMMITTEE), min_size=1, unique=True))
    values = vectors(draw(st.integers(1, 4)))
    shares = tuple(ops.Share(point=point, vector=draw(values)) for point in points)
    return ops.InterpolateInput(shares=shares)


@st.composite
def _decodings(draw: DrawFn) -> ops.DecodeSharesInput:
    size, length = draw(st.integers(1, 6)), draw(st.integers(1, 3))
    secret, *coefficients = map(eq.vector_from_bytes, draw(_several(length, 1, size)))
    shares = eq.shamir_share(secret, coefficients, size)
    values = {point: eq.vector_to_bytes(share) for point, share in shares.items()}
    values |= draw(st.dictionaries(st.integers(1, size), vectors(length), max_size=2))
    points = draw(st.permutations(range(1, size + 1)))[: size - draw(st.integers(0, size // 2))]
    threshold = len(coefficients) + 1
    return ops.DecodeSharesInput(
        shares=tuple(ops.Share(point=point, vector=values[point]) for point in points),
        threshold=threshold,
        quorum=(size + threshold + 1) // 2,
    )


def _set_listings(size: int) -> SearchStrategy[ops.WithheldSetsInput]:
    thresholds = st.integers(1, size)
    return st.builds(ops.WithheldSetsInput, committee_size=st.just(size), threshold=thresholds)


RECIPIENT_PRIVATE_KEY: Final = bytes(range(32))
"""Opens what `seal` is asked to seal."""

_SEALINGS = st.builds(
    ops.SealInput,
    **_ADDRESS,
    recipient_key=st.just(eq.public_key(RECIPIENT_PRIVATE_KEY)),
    plaintext=st.binary(max_size=200),
    ephemeral_key=keys(),
)


@st.composite
def _openings(draw: DrawFn) -> ops.OpenInput:
    given, private_key = draw(_SEALINGS), draw(keys())
    info = eq.envelope_info(given.purpose, given.context, given.sender, given.recipient)
    envelope = eq.seal(eq.public_key(private_key), info, given.plaintext, given.ephemeral_key)
    address = {name: getattr(given, name) for name in _ADDRESS}
    sent = draw(st.just(envelope) | damaged(st.just(envelope)))
    return ops.OpenInput(**address, private_key=private_key, envelope=sent)


def _serialized(data: SearchStrategy[bytes]) -> SearchStrategy[ops.Serialized]:
    return st.builds(ops.Serialized, data=data | damaged(data))


INPUTS: Final[dict[str, SearchStrategy[Record]]] = {
    "hash": st.builds(
        ops.HashInput, purpose=_PURPOSES, fields=st.lists(st.binary(), max_size=5).map(tuple)
    ),
    "context": st.builds(
        ops.ContextInput, task=keys(), round=U32S, attempt=U32S, model_digest=keys()
    ),
    "derive": st.builds(
        ops.DeriveInput, purpose=_PURPOSES, secret=keys(), context=keys(), party=U32S, index=U32S
    ),
    "chunk_digest": st.builds(ops.ChunkDigestInput, payload=_VECTORS),
    "expand": st.builds(ops.ExpandInput, key=keys(), length=_LONG),
    "commit": st.builds(ops.CommitInput, key=keys(), length=_LONG, commitment_key=keys()),
    "encode": _encodings(),
    "encode_weighted": _weighted_encodings(),
    "decode": st.builds(ops.DecodeInput, vector=_VECTORS, fraction_bits=_BITS),
    "mean": _means(),
    "update_model": _model_updates(),
    "group": _groupings(),
    "reputation": _scorings(),
    "mask": st.tuples(_LENGTHS, st.integers(1, 2)).flatmap(lambda sizes: _maskings(*sizes)),
    "aggregate": _LENGTHS.flatmap(_sums),
    "shamir_share": _sharings(),
    "interpolate": _interpolations(),
    "decode_shares": _decodings(),
    "withheld_sets": st.integers(1, 7).flatmap(_set_listings),
    "public_key": st.builds(ops.PublicKeyInput, private_key=keys()),
    "check_key": st.builds(ops.Key, key=keys()),
    "seal": _SEALINGS,
    "open": _openings(),
    "serialize": messages().map(show_message),
    "parse": _serialized(messages().map(serialize)),
    "parse_vector": _serialized(_VECTORS),
    "config": _serialized(configs().map(Config.to_bytes)),
}
