import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dppfl.kernels import cpu
from dppfl.kernels.backend import Encoding, Q
from dppfl.kernels.keystream import first_elements
from dppfl_spec import Refusal, equations
from dppfl_spec.equations import Field

KEYS = [(14114).to_bytes(32, "big"), bytes(range(32)), bytes(32), b"k" * 32]
elements = st.integers(0, Q - 1) | st.sampled_from([Q // 2, Q // 2 + 1, Q - 1])


@pytest.fixture
def threaded(monkeypatch):
    monkeypatch.setattr(cpu, "_ELEMENTS_PER_THREAD", 1000)
    return cpu.CpuBackend(threads=3)


def test_threads_change_no_byte(threaded):
    length, alone = 100_001, cpu.CpuBackend(threads=1)
    values = np.random.default_rng(0).standard_normal(length)
    for work in (
        lambda backend: backend.mask(values, Encoding(20, 2**21), KEYS[:2], KEYS[2:]),
        lambda backend: backend.commit_and_sum([(key, KEYS[1]) for key in KEYS], length),
        lambda backend: backend.combine([(7, KEYS[:2]), (Q - 1, KEYS[2:])], length),
    ):
        np.testing.assert_equal(work(threaded), work(alone))


def test_a_refusal_in_another_thread_reaches_the_caller(threaded):
    values = np.zeros(100_000)
    values[-1] = np.nan
    with pytest.raises(Refusal):
        threaded.mask(values, Encoding(8, 100), [], [])


def test_a_commitment_covers_the_second_lane():
    expected = equations.commit(KEYS[1], equations.expand(KEYS[0], 60_000))
    assert cpu.CpuBackend().commit(KEYS[0], KEYS[1], 60_000) == expected


def test_the_result_is_the_only_whole_vector():
    length, backend = 1_000_000, cpu.CpuBackend()
    values = np.zeros(length, np.float32)
    tracemalloc.start()
    try:
        backend.mask(values, Encoding(8, 100), KEYS, KEYS)
        backend.commit_and_sum([(key, key) for key in KEYS], length)
        backend.combine([(2, KEYS), (3, KEYS)], length)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 4 * length <= peak < 4.5 * length


@given(st.lists(st.tuples(elements, arrays(np.uint32, 37, elements=elements)), min_size=1))
def test_a_linear_combination_is_the_fields(terms):
    expected = equations.total(Field(coefficient) * Field(vector) for coefficient, vector in terms)
    assert cpu.linear_combination(*zip(*terms, strict=True)).tolist() == expected.tolist()


@given(arrays(np.uint32, st.integers(0, 70), elements=elements))
def test_the_largest_magnitude_counts_the_upper_half_as_negative(vector):
    expected = max((min(value, Q - value) for value in vector.tolist()), default=0)
    assert cpu.largest_magnitude(vector) == expected


def test_the_first_elements_are_the_start_of_the_expansion():
    assert first_elements(KEYS[0], 58_230) == equations.expand(KEYS[0], 58_230).tolist()
