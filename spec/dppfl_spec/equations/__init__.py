"""Each equation of the protocol as a pure function. Docstrings name the rule that they state."""

from dppfl_spec.equations.encoding import decode, encode
from dppfl_spec.equations.envelopes import is_usable_key, open_envelope, public_key, seal
from dppfl_spec.equations.field import Field, Vector, total, vector_from_bytes, vector_to_bytes
from dppfl_spec.equations.grouping import Candidate, form_groups
from dppfl_spec.equations.model import error_bound, update_model, weighted_mean
from dppfl_spec.equations.randomness import commit, expand
from dppfl_spec.equations.reputation import update_reputations
from dppfl_spec.equations.shamir import (
    decode_shares,
    interpolate,
    set_coefficient,
    shamir_share,
    withheld_sets,
)
from dppfl_spec.equations.sharing import aggregate, hold, mask, split
from dppfl_spec.v1.hashing import derive, envelope_info

__all__ = [
    "Candidate",
    "Field",
    "Vector",
    "aggregate",
    "commit",
    "decode",
    "decode_shares",
    "derive",
    "encode",
    "envelope_info",
    "error_bound",
    "expand",
    "form_groups",
    "hold",
    "interpolate",
    "is_usable_key",
    "mask",
    "open_envelope",
    "public_key",
    "seal",
    "set_coefficient",
    "shamir_share",
    "split",
    "total",
    "update_model",
    "update_reputations",
    "vector_from_bytes",
    "vector_to_bytes",
    "weighted_mean",
    "withheld_sets",
]
