"""Every operation of the adapter protocol, with the types of its input and its output."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Final, Generic, TypeVar

from dppfl_spec.operations import primitives as p
from dppfl_spec.operations import roles
from dppfl_spec.records import Record

InputT_co = TypeVar("InputT_co", bound=Record, covariant=True)
OutputT_co = TypeVar("OutputT_co", bound=Record, covariant=True)


class Level(StrEnum):
    PRIMITIVES = "primitives"
    WIRE = "wire"
    ROLES = "roles"
    ROUNDS = "rounds"
    """Has no operation of its own: the suite plays whole rounds with those of ROLES."""


@dataclass(frozen=True)
class Operation(Generic[InputT_co, OutputT_co]):
    name: str
    input: type[InputT_co]
    output: type[OutputT_co]
    level: Level = Level.PRIMITIVES


HASH: Final = Operation("hash", p.HashInput, p.DigestOutput)
CONTEXT: Final = Operation("context", p.ContextInput, p.DigestOutput)
DERIVE: Final = Operation("derive", p.DeriveInput, p.DigestOutput)
CHUNK_DIGEST: Final = Operation("chunk_digest", p.ChunkDigestInput, p.DigestOutput)
EXPAND: Final = Operation("expand", p.ExpandInput, p.VectorOutput)
COMMIT: Final = Operation("commit", p.CommitInput, p.DigestOutput)
ENCODE: Final = Operation("encode", p.EncodeInput, p.EncodeOutput)
ENCODE_WEIGHTED: Final = Operation("encode_weighted", p.EncodeWeightedInput, p.EncodeOutput)
DECODE: Final = Operation("decode", p.DecodeInput, p.ValuesOutput)
MEAN: Final = Operation("mean", p.MeanInput, p.MeanOutput)
UPDATE_MODEL: Final = Operation("update_model", p.UpdateModelInput, p.ValuesOutput)
GROUP: Final = Operation("group", p.GroupInput, p.GroupOutput)
REPUTATION: Final = Operation("reputation", p.ReputationInput, p.ReputationOutput)
MASK: Final = Operation("mask", p.MaskInput, p.VectorOutput)
AGGREGATE: Final = Operation("aggregate", p.AggregateInput, p.VectorOutput)
SHAMIR_SHARE: Final = Operation("shamir_share", p.ShamirShareInput, p.ShamirShareOutput)
INTERPOLATE: Final = Operation("interpolate", p.InterpolateInput, p.VectorOutput)
DECODE_SHARES: Final = Operation("decode_shares", p.DecodeSharesInput, p.DecodeSharesOutput)
WITHHELD_SETS: Final = Operation("withheld_sets", p.WithheldSetsInput, p.WithheldSetsOutput)
PUBLIC_KEY: Final = Operation("public_key", p.PublicKeyInput, p.Key)
CHECK_KEY: Final = Operation("check_key", p.Key, p.CheckKeyOutput)
SEAL: Final = Operation("seal", p.SealInput, p.SealOutput)
OPEN: Final = Operation("open", p.OpenInput, p.OpenOutput)
SERIALIZE: Final = Operation("serialize", p.Parsed, p.Serialized, Level.WIRE)
PARSE: Final = Operation("parse", p.Serialized, p.Parsed, Level.WIRE)
PARSE_VECTOR: Final = Operation("parse_vector", p.Serialized, p.ParseVectorOutput, Level.WIRE)
CONFIG: Final = Operation("config", p.Serialized, p.ConfigOutput, Level.WIRE)
CLIENT: Final = Operation("client", roles.ClientInput, roles.RoleOutput, Level.ROLES)
MEMBER: Final = Operation("member", roles.MemberInput, roles.RoleOutput, Level.ROLES)
CONTRACT: Final = Operation("contract", roles.ContractInput, roles.ContractOutput, Level.ROLES)

_IN_ORDER: tuple[Operation[Record, Record], ...] = (
    *(HASH, CONTEXT, DERIVE, CHUNK_DIGEST, EXPAND, COMMIT),
    *(ENCODE, ENCODE_WEIGHTED, DECODE, MEAN, UPDATE_MODEL, GROUP, REPUTATION, MASK, AGGREGATE),
    *(SHAMIR_SHARE, INTERPOLATE, DECODE_SHARES, WITHHELD_SETS, PUBLIC_KEY, CHECK_KEY, SEAL, OPEN),
    *(SERIALIZE, PARSE, PARSE_VECTOR, CONFIG, CLIENT, MEMBER, CONTRACT),
)
OPERATIONS: Final = {operation.name: operation for operation in _IN_ORDER}
"""By name, each after those that it builds on."""
