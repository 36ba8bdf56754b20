"""Inputs and outputs of the operations on primitives and on the wire form."""

from typing import Annotated, Self, TypeAlias

from pydantic import AfterValidator, Field, JsonValue, model_validator

from dppfl_spec import constants
from dppfl_spec.records import U8, U32, Bytes32, Record

MAX_VECTOR_LENGTH = 2**20

JsonObject: TypeAlias = dict[str, JsonValue]


def _whole_floats(data: bytes) -> bytes:
    if len(data) % 8:
        raise ValueError("float64s are 8 bytes each")
    return data


Floats = Annotated[bytes, AfterValidator(_whole_floats)]
Float = Annotated[bytes, Field(min_length=8, max_length=8)]
Positive = Annotated[int, Field(ge=1, lt=2**32)]
Reputation = Annotated[int, Field(ge=0, le=constants.REPUTATION_ONE)]
FractionBits = Annotated[int, Field(ge=0, le=constants.MAX_FRACTION_BITS)]
Point = Annotated[int, Field(ge=1, le=constants.MAX_COMMITTEE)]


def _check_same_length(*vectors: bytes) -> None:
    if len(set(map(len, vectors))) > 1:
        raise ValueError("the vectors differ in length")


def _check_distinct(name: str, values: list[int]) -> None:
    if len(set(values)) < len(values):
        raise ValueError(f"the {name} are not distinct")


class VectorOutput(Record):
    vector: bytes


class ValuesOutput(Record):
    values: Floats


class DigestOutput(Record):
    digest: Bytes32


class HashInput(Record):
    purpose: str
    fields: tuple[bytes, ...]


class ContextInput(Record):
    task: Bytes32
    round: U32
    attempt: U32
    model_digest: Bytes32


class DeriveInput(Record):
    purpose: str
    secret: bytes
    context: Bytes32
    party: U32
    index: U32


class ChunkDigestInput(Record):
    payload: bytes


class ExpandInput(Record):
    key: Bytes32
    length: Annotated[int, Field(ge=0, le=MAX_VECTOR_LENGTH)]


class CommitInput(ExpandInput):
    commitment_key: Bytes32


class EncodeInput(Record):
    values: Floats
    fraction_bits: FractionBits
    bound: Annotated[int, Field(ge=1, le=constants.LARGEST_SUM)]


class EncodeWeightedInput(EncodeInput):
    weight: Positive
    max_weight: Positive

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.weight > self.max_weight:
            raise ValueError("weight is above max_weight")
        return self


class EncodeOutput(VectorOutput):
    clipped: U32


class DecodeInput(Record):
    vector: bytes
    fraction_bits: FractionBits


class MeanInput(DecodeInput):
    weights: Annotated[tuple[Positive, ...], Field(min_length=1)]
    max_weight: Positive


class MeanOutput(ValuesOutput):
    error_bound: Float


class UpdateModelInput(Record):
    model: Floats
    mean: Floats
    learning_rate: Float

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_same_length(self.model, self.mean)
        return self


class GroupClient(Record):
    id: U32
    reputation: Reputation
    willingness: dict[int, U8]


class GroupInput(Record):
    clients: Annotated[tuple[GroupClient, ...], Field(max_length=constants.MAX_CLIENTS)]
    pair_threshold: Annotated[int, Field(ge=0, le=5)]
    triple_threshold: Annotated[int, Field(ge=0, le=9)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_distinct("ids", [client.id for client in self.clients])
        return self


class GroupOutput(Record):
    groups: tuple[tuple[U32, ...], ...]


class ReputationClient(Record):
    id: U32
    reputation: Reputation
    correct: U32


class ReputationInput(Record):
    alpha: Annotated[int, Field(ge=0, le=constants.MAX_ALPHA)]
    validation_size: Positive
    clients: Annotated[tuple[ReputationClient, ...], Field(max_length=constants.MAX_CLIENTS)]


class ReputationOutput(Record):
    reputations: tuple[U32, ...]


class MaskInput(Record):
    encoded: bytes
    sent: Annotated[tuple[bytes, ...], Field(min_length=1)]
    received: Annotated[tuple[bytes, ...], Field(min_length=1)]
    mask: bytes

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_same_length(self.encoded, self.mask, *self.sent, *self.received)
        return self


class AggregateInput(Record):
    uploads: Annotated[tuple[bytes, ...], Field(min_length=1)]
    sum_of_masks: bytes

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_same_length(self.sum_of_masks, *self.uploads)
        return self


class ShamirShareInput(Record):
    secret: bytes
    coefficients: Annotated[tuple[bytes, ...], Field(max_length=constants.MAX_COMMITTEE - 1)]
    count: Point

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_same_length(self.secret, *self.coefficients)
        return self


class ShamirShareOutput(Record):
    shares: tuple[bytes, ...]


class Share(Record):
    point: Point
    vector: bytes


class InterpolateInput(Record):
    shares: Annotated[tuple[Share, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_same_length(*(share.vector for share in self.shares))
        _check_distinct("points", [share.point for share in self.shares])
        return self


class DecodeSharesInput(InterpolateInput):
    threshold: Point
    quorum: Point


class DecodeSharesOutput(Record):
    secret: bytes | None
    wrong: tuple[Point, ...]


class WithheldSetsInput(Record):
    committee_size: Annotated[int, Field(ge=1, le=constants.MAX_SUMMED_COMMITTEE)]
    threshold: Point


class WithheldSetsOutput(Record):
    sets: tuple[tuple[Point, ...], ...]
    coefficients: tuple[tuple[U32, ...], ...]


class PublicKeyInput(Record):
    private_key: Bytes32


class Key(Record):
    key: Bytes32


class CheckKeyOutput(Record):
    usable: bool


class Addressed(Record):
    purpose: str
    context: Bytes32
    sender: U32
    recipient: U32


class SealInput(Addressed):
    recipient_key: Bytes32
    plaintext: bytes
    ephemeral_key: Bytes32


class SealOutput(Record):
    envelope: bytes


class OpenInput(Addressed):
    private_key: Bytes32
    envelope: bytes


class OpenOutput(Record):
    plaintext: bytes


class Serialized(Record):
    data: bytes


class Parsed(Record):
    kind: str
    fields: JsonObject


class ParseVectorOutput(Record):
    elements: tuple[U32, ...]


class ConfigOutput(Record):
    task: Bytes32
    quorum: U32
    chunk_count: U32
    coordinator: U32
    operator: U32
