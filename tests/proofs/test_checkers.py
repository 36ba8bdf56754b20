"""The tools that the proofs stand on. `make proofs` runs the proofs themselves."""

import numpy as np
import pytest
import z3

from dppfl_spec import MODULUS
from dppfl_spec.equations import encode
from proofs.claims import Claim, Control, Refuted, demand, judge
from proofs.privacy.linear_forms import Span
from proofs.privacy.security_table import CHAPTER, read_table
from proofs.solver import on_symbols, prove, unchanged
from proofs.symbolic_arrays import NUMPY, Number, SymbolicField, term
from proofs.symbolic_words import UINT32, Word


def holds():
    return "one case"


def falls():
    demand(False, "a rule: broken")


@pytest.mark.parametrize(
    ("check", "controls", "passes"),
    [
        (holds, [Control("planted", falls, "a rule:")], True),
        (falls, [Control("planted", falls)], False),
        (holds, [], False),
        (holds, [Control("planted", falls), Control("harmless", holds)], False),
        (holds, [Control("planted", falls, "another rule:")], False),
    ],
)
def test_a_claim_passes_only_if_it_holds_and_each_control_falls_to_its_rule(
    check, controls, passes
):
    assert judge(Claim("name", "covers", check, controls)) is passes


def test_contradictory_premises_prove_nothing():
    x = z3.Int("x")
    with pytest.raises(RuntimeError, match="premises"):
        prove("anything", [x > 0, x < 0], x == 5)


def test_a_word_that_overflows_on_the_way_does_not_fit():
    word = Word(z3.IntVal(2**32 - 1), UINT32)
    assert z3.is_true(z3.simplify((word - 1 + 1).fits))
    assert z3.is_false(z3.simplify((word + 1 - 1).fits))


@pytest.mark.parametrize("bound", [6, 7])
def test_the_symbolic_encoding_agrees_with_numpy_at_ties_and_bounds(bound):
    symbolic = on_symbols(encode, np=NUMPY, int=unchanged)
    for value in (np.arange(-36, 37) / 16).tolist():
        found = symbolic(Number(term(value)), 2, Number(term(bound)), field=SymbolicField())
        vector, clipped = encode(np.array([value]), 2, bound)
        assert [z3.simplify(each.value).as_long() for each in found] == [int(vector[0]), clipped]


def test_a_combination_is_learnt_only_if_its_randomness_cancels():
    span = Span([{0: 1, 3: 2}, {1: 1, 3: MODULUS - 2}, {2: 1, 4: 1}])
    assert span.below(3).equals(Span([{0: 5, 1: 5}]))
    assert not span.below(3).equals(Span([{0: 1, 1: 2}]))


def test_a_row_that_cannot_be_checked_is_refused():
    chapter = CHAPTER.read_text(encoding="utf-8")
    assert len(read_table(chapter)) == 6
    with pytest.raises(Refuted, match="cannot be checked"):
        read_table(chapter.replace("| The sum over U |", "| Very little |"))
