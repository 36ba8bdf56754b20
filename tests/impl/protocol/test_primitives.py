"""The implementation's scalar primitives, held equal to the spec's."""

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st

from dppfl.protocol.grouping import form_groups
from dppfl.protocol.reputation import next_reputations
from dppfl.protocol.results import decode_mean, error_bound
from dppfl.suites import envelopes
from dppfl.suites.polynomials import evaluate, lagrange_weights
from dppfl_spec import MODULUS, Code, Config, Phase, Refusal, Round
from dppfl_spec import equations as eq

elements = st.integers(0, MODULUS - 1)
keys = st.binary(min_size=32, max_size=32)
CURVE_PRIME = 2**255 - 19


@settings(max_examples=600)
@given(st.sets(st.integers(0, 15), min_size=2), st.integers(0, 5), st.integers(0, 9), st.randoms())
def test_grouping_equals_the_spec(ids, pair_threshold, triple_threshold, random):
    density = random.random()
    reputations = {client: random.randrange(3) for client in ids}
    rows = {
        i: {j: random.randrange(3) for j in range(16) if j != i and random.random() < density}
        for i in ids
    }
    candidates = [eq.Candidate(i, reputations[i], rows[i]) for i in ids]
    expected = eq.form_groups(candidates, pair_threshold, triple_threshold)
    assert form_groups(reputations, rows, pair_threshold, triple_threshold) == expected


@given(st.integers(0, 2**40), st.integers(1, 10_000), st.data())
def test_reputation_equals_the_spec(alpha, size, data):
    pairs = st.tuples(st.integers(0, 2**32 - 1), st.integers(0, size))
    scores, counts = zip(*data.draw(st.lists(pairs, min_size=1, max_size=8)), strict=True)
    expected = eq.update_reputations(scores, counts, alpha, size)
    assert tuple(next_reputations(scores, counts, alpha, size)) == expected


@given(st.lists(elements, min_size=1, max_size=6), st.permutations(range(1, 17)))
def test_shamir_equals_the_spec(coefficients, order):
    secret, *higher = (eq.Field([c]) for c in coefficients)
    shares = {x: int(share[0]) for x, share in eq.shamir_share(secret, higher, 16).items()}
    assert {x: evaluate(coefficients, x) for x in shares} == shares
    points = tuple(order[: len(coefficients)])
    weighted = zip(lagrange_weights(points, 0), points, strict=True)
    assert sum(weight * shares[x] for weight, x in weighted) % MODULUS == coefficients[0]


@given(keys, keys, st.binary(), st.binary())
def test_envelopes_open_across_the_spec_and_the_library(private, ephemeral, info, plaintext):
    public, key = eq.public_key(private), X25519PrivateKey.from_private_bytes(private)
    assert eq.open_envelope(private, info, envelopes.seal(public, info, plaintext)) == plaintext
    sealed = eq.seal(public, info, plaintext, ephemeral)
    assert envelopes.unseal(key, info, sealed) == plaintext
    assert envelopes.unseal(key, info + b"x", sealed) is None
    assert envelopes.unseal(key, info, bytes(32) + sealed[32:]) is None


@pytest.mark.parametrize("u", [*envelopes._SMALL_ORDER, CURVE_PRIME, CURVE_PRIME + 9, 2**255 + 9])
def test_both_refuse_a_key_of_small_order_or_not_canonical(u):
    key = u.to_bytes(32, "little")
    assert not eq.is_usable_key(key)
    with pytest.raises(Refusal) as refused:
        envelopes.check_key(key)
    assert refused.value.code is Code.BAD_KEY


@given(
    st.lists(elements, min_size=1, max_size=7),
    st.lists(st.integers(1, 2**32 - 1), min_size=3, max_size=3),
    st.floats(1e-9, 1e6),
)
def test_the_mean_and_its_error_bound_equal_the_spec(values, weights, clip_range):
    config = Config.create(
        clients=3, parameters=len(values), weights=weights, clip_range=clip_range, chunk_size=3
    )
    round = Round(
        task=config.task_id,
        number=1,
        model_digest=bytes(32),
        invited=(0, 1, 2),
        attempt=1,
        step=6,
        phase=Phase.DONE,
        closed=False,
        expected=(),
        groups=((0, 1),),
        max_weight=max(weights),
    )
    scale = config.fraction_bits, weights[:2], max(weights)
    mean = decode_mean(config, round, lambda i: np.array(values, np.uint32)[config.chunk(i)])
    assert mean.tobytes() == eq.weighted_mean(eq.Field(values), *scale).tobytes()
    assert error_bound(config, round) == eq.error_bound(*scale)
