"""Fixed point, for all values: z3 is given the spec's own `encode`, `decode` and range checks."""

from functools import partial

import z3

from dppfl_spec import MODULUS, Config, Profile
from dppfl_spec.constants import LARGEST_SUM, MAX_CLIENTS, MAX_FRACTION_BITS
from dppfl_spec.equations import encoding

from .claims import Claim, Control, demand
from .solver import on_symbols, prove, unchanged
from .symbolic_arrays import NUMPY, Number, Operand, SymbolicField, term

_encode = partial(on_symbols(encoding.encode, np=NUMPY, int=unchanged), field=SymbolicField())
_signed = on_symbols(encoding.signed, np=NUMPY)
_decode = on_symbols(encoding.decode, np=NUMPY, signed=_signed)

_BOUND, _PARTICIPANTS = z3.Ints("bound max_participants")
_VALUE = z3.Real("x")


def _accepted(bound: z3.ArithRef) -> list[z3.BoolRef]:
    """CONFIG-2 and CONFIG-3: what the spec demands of a task with this bound."""
    demands = []

    def within(_: str, value: Operand, low: Operand, high: Operand) -> None:
        demands.append(z3.And(term(low) <= term(value), term(value) <= term(high)))

    # The profile and the roster are those that allow the most participants.
    widest = Config.create(
        clients=MAX_CLIENTS, parameters=1, min_included=2, profile=Profile.SUMMED
    )
    unknowns = {"bound": Number(bound), "max_participants": Number(_PARTICIPANTS)}
    on_symbols(vars(Config)["_check_ranges"], _within=within)(widest.model_copy(update=unknowns))
    return demands


def _no_wrap_around(excess: int = 0) -> str:
    task = _accepted(_BOUND - excess)
    count, total, added = z3.Ints("count total added")
    bounded = z3.Abs(total) <= count * _BOUND
    prove(
        "one more term",
        [*task, count >= 0, bounded, z3.Abs(added) <= _BOUND],
        z3.And(
            z3.Abs(total + added) <= (count + 1) * _BOUND,
            (total % MODULUS + added % MODULUS) % MODULUS == (total + added) % MODULUS,
        ),
    )
    prove(
        "decoding the sum",
        [*task, count >= 0, count <= _PARTICIPANTS, bounded],
        _signed(Number(total % MODULUS)).value == total,
    )
    return "the step of the induction, and the decoding of its result"


def _stays_in_bound(heaviest: int = 1) -> str:
    scale = z3.Real("scale")
    premises = [*_accepted(_BOUND), scale > 0, scale <= heaviest]
    # x is any real, so x·2^f is too, and one f stands for all.
    element, _ = _encode(Number(_VALUE), 0, Number(_BOUND), Number(scale), 1)
    is_element = z3.And(element.value >= 0, element.value < MODULUS)
    prove("the bound", premises, z3.And(is_element, z3.Abs(_signed(element).value) <= _BOUND))
    return "the result is a field element, and stands for an integer within ±bound"


def _round_trip(steps: float = 0.5) -> str:
    """In two halves that meet at an integer, since z3 stalls on rounding and mod q together."""
    plain_bound = z3.And(_BOUND >= 1, _BOUND <= LARGEST_SUM)
    prove("the bound's range", _accepted(_BOUND), plain_bound)
    in_steps, integer = z3.Real("x/step"), z3.Int("integer")
    for bits in range(MAX_FRACTION_BITS + 1):
        step = term(2.0**-bits)
        element, clipped = _encode(Number(in_steps * step), bits, Number(_BOUND))
        rounded = element.value.arg(0)
        demand(element.value.eq(rounded % MODULUS), "encoding does not end by reducing mod q")
        prove(
            f"encoding with {bits} fraction bits",
            [plain_bound, z3.Or(z3.Abs(in_steps) <= _BOUND, clipped.value == 0)],
            z3.And(
                clipped.value == 0,
                z3.Abs(rounded) <= _BOUND,
                z3.Abs(rounded - in_steps) <= term(steps),
            ),
        )
        prove(
            f"decoding with {bits} fraction bits",
            [plain_bound, z3.Abs(integer) <= _BOUND],
            _decode(Number(integer % MODULUS), bits).value / step == integer,
        )
    return f"each fraction_bits from 0 to {MAX_FRACTION_BITS}"


CLAIMS = (
    Claim(
        "An encoded value stays within the task's bound",
        "Every real value, every bound that a task may have, and every weight ratio in (0, 1]. "
        "The product with the ratio is taken as exact; float64 rounding is monotone, so it cannot "
        "carry a product past the bound, which is itself a float64.",
        _stays_in_bound,
        [Control("a weight above the largest", partial(_stays_in_bound, heaviest=2))],
    ),
    Claim(
        "The sum never wraps around",
        "Every bound and max_participants that the spec accepts, and any number of encoded values "
        "up to max_participants, by induction: their sum in the field decodes to their true sum.",
        _no_wrap_around,
        [Control("a bound one above the limit", partial(_no_wrap_around, excess=1))],
    ),
    Claim(
        "Decoding inverts encoding within half a step",
        "Every bound that a task may have, and every real value that is within range or is not "
        "counted as clipped, at equal weights. There each float64 operation is a scaling by a "
        "power of two or a rounding to an integer, and so is taken as exact.",
        _round_trip,
        [Control("within 0.499 of a step", partial(_round_trip, steps=0.499))],
    ),
)
