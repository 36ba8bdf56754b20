"""A task's parameters: fixed at creation, and hashed into its id."""

import math
from collections.abc import Sequence
from enum import StrEnum
from typing import Self

from pydantic import ValidationError, model_validator

from dppfl_spec import constants
from dppfl_spec.constants import LARGEST_SUM, MAX_FRACTION_BITS, REPUTATION_ONE
from dppfl_spec.errors import Code, Refusal, require
from dppfl_spec.messages import Role
from dppfl_spec.records import U8, U32, U64, Bytes32, Record
from dppfl_spec.v1 import SUITE
from dppfl_spec.v1.hashing import hash_fields


class Profile(StrEnum):
    PAPER = "paper"
    SUMMED = "summed"


class Config(Record):
    """Always valid: a setting out of range raises `Refusal(BAD_CONFIG)`. See `Config.create`."""

    name: str
    suite: U8
    profile: Profile
    parameters: U32
    chunk_size: U32
    initial_model_digest: Bytes32
    weights: tuple[U32, ...]
    max_participants: U32
    min_included: U32
    committee_size: U32
    threshold: U32
    min_members: U32
    fraction_bits: U32
    bound: U32
    pair_threshold: U32
    triple_threshold: U32
    reputation_alpha: U64
    reputation_interval: U32
    validation_size: U32
    max_attempts: U32
    max_failed_rounds: U32

    @property
    def task_id(self) -> bytes:
        """HASH-2."""
        return hash_fields("task", self.to_bytes())

    @property
    def clients(self) -> range:
        """CONFIG-1: clients come first, then members, the coordinator and the operator."""
        return range(len(self.weights))

    @property
    def members(self) -> range:
        return range(len(self.weights), self.coordinator)

    @property
    def coordinator(self) -> int:
        return len(self.weights) + self.committee_size

    @property
    def operator(self) -> int:
        return self.coordinator + 1

    @property
    def parties(self) -> range:
        return range(self.operator + 1)

    def role(self, party: int) -> Role:
        if party in self.clients:
            return Role.CLIENT
        if party in self.members:
            return Role.MEMBER
        return Role.COORDINATOR if party == self.coordinator else Role.OPERATOR

    def point(self, member: int) -> int:
        """CONFIG-1: a member's place x = 1..h in Shamir sharing."""
        return member - len(self.weights) + 1

    @property
    def quorum(self) -> int:
        return _quorum(self.profile, self.committee_size, self.threshold)

    @property
    def chunk_count(self) -> int:
        return -(-self.parameters // self.chunk_size)

    def chunk(self, index: int) -> slice:
        """WIRE-7: the elements that a chunk holds. Only the last may be short."""
        return slice(index * self.chunk_size, min((index + 1) * self.chunk_size, self.parameters))

    def is_scored(self, round_number: int) -> bool:
        """REP-3: whether clients report a validation count in this round."""
        return self.reputation_interval > 0 and round_number % self.reputation_interval == 0

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        """CONFIG-2, and CONFIG-3 for `bound`."""
        _within("the name's length in bytes", len(self.name.encode()), 1, constants.MAX_NAME_BYTES)
        _within("suite", self.suite, SUITE, SUITE)
        _within("parameters", self.parameters, 1, constants.MAX_PARAMETERS)
        smallest_chunk = -(-self.parameters // constants.MAX_CHUNKS)
        _within("chunk_size", self.chunk_size, smallest_chunk, constants.MAX_CHUNK_SIZE)
        _within("clients", len(self.weights), 2, constants.MAX_CLIENTS)
        _within("each weight", min(self.weights), 1, 2**32 - 1)
        _within("max_participants", self.max_participants, 2, len(self.weights))
        _within("min_included", self.min_included, 2, self.max_participants)
        _within("committee_size", self.committee_size, 1, self._largest_committee())
        _within("threshold", self.threshold, 1, self.committee_size)
        _within("min_members", self.min_members, self.quorum, self.committee_size)
        _within("fraction_bits", self.fraction_bits, 0, MAX_FRACTION_BITS)
        _within("bound", self.bound, 1, LARGEST_SUM // self.max_participants)
        _within("pair_threshold", self.pair_threshold, 0, 5)
        _within("triple_threshold", self.triple_threshold, 0, 9)
        _within("reputation_alpha", self.reputation_alpha, 0, constants.MAX_ALPHA)
        _within(
            "validation_size", self.validation_size, min(self.reputation_interval, 1), 2**32 - 1
        )
        _within("max_attempts", self.max_attempts, 1, constants.MAX_ATTEMPTS)
        _within("max_failed_rounds", self.max_failed_rounds, 1, 2**32 - 1)
        return self

    def _largest_committee(self) -> int:
        if self.profile is Profile.SUMMED:
            return constants.MAX_SUMMED_COMMITTEE
        # One Recover message may have to carry a share of every client for every other member.
        others = constants.MAX_FORWARDED_SHARES // self.max_participants
        return min(constants.MAX_COMMITTEE, others + 1)

    @classmethod
    def create(
        cls,
        *,
        clients: int,
        parameters: int,
        name: str = "task",
        profile: Profile = Profile.PAPER,
        initial_model_digest: bytes = bytes(32),
        weights: Sequence[int] | None = None,
        max_participants: int | None = None,
        min_included: int = 3,
        committee_size: int = 5,
        threshold: int = 3,
        min_members: int | None = None,
        clip_range: float = 8.0,
        fraction_bits: int | None = None,
        pair_threshold: int = 0,
        triple_threshold: int = 6,
        reputation_alpha: float = 1.0,
        reputation_interval: int = 0,
        validation_size: int = 0,
        max_attempts: int = 2,
        max_failed_rounds: int = 10,
        chunk_size: int = constants.MAX_CHUNK_SIZE,
    ) -> Self:
        """A configuration from the settings that people choose, with the most precision that fits.

        Raises `Refusal(BAD_CONFIG)`, naming the setting and the values that work.
        """
        _within("clients", clients, 2, constants.MAX_CLIENTS)
        weights = (1,) * clients if weights is None else tuple(weights)
        _within("the number of weights", len(weights), clients, clients)
        participants = clients if max_participants is None else max_participants
        _within("max_participants", participants, 2, clients)
        require(
            min_included <= participants,
            Code.BAD_CONFIG,
            f"min_included is {min_included}, but a round has only {participants} clients: raise "
            "clients or max_participants, or lower it; of 2 clients each learns the other's update",
        )
        _within("reputation_alpha", reputation_alpha, 0, constants.MAX_ALPHA // REPUTATION_ONE)
        bits = _fraction_bits(clip_range, participants, fraction_bits)
        if min_members is None:
            min_members = _quorum(profile, committee_size, threshold)
        try:
            return cls(
                name=name,
                suite=SUITE,
                profile=profile,
                parameters=parameters,
                chunk_size=chunk_size,
                initial_model_digest=initial_model_digest,
                weights=weights,
                max_participants=participants,
                min_included=min_included,
                committee_size=committee_size,
                threshold=threshold,
                min_members=min_members,
                fraction_bits=bits,
                bound=math.ceil(clip_range * 2**bits),
                pair_threshold=pair_threshold,
                triple_threshold=triple_threshold,
                reputation_alpha=round(reputation_alpha * REPUTATION_ONE),
                reputation_interval=reputation_interval,
                validation_size=validation_size,
                max_attempts=max_attempts,
                max_failed_rounds=max_failed_rounds,
            )
        except ValidationError as error:
            first = error.errors()[0]
            detail = f"{first['loc'][0]} is {first['input']!r}: {first['msg'].lower()}"
            raise Refusal(Code.BAD_CONFIG, detail) from None


def _quorum(profile: Profile, committee_size: int, threshold: int) -> int:
    """CONFIG-4: any two quorums share one member in `paper`, and τ members in `summed`."""
    if profile is Profile.PAPER:
        return max(threshold, committee_size // 2 + 1)
    return (committee_size + threshold + 1) // 2


def _within(setting: str, value: float, low: int, high: int) -> None:
    allowed = f"{low}" if low == high else f"from {low} to {high}"
    require(low <= value <= high, Code.BAD_CONFIG, f"{setting} is {value}, but must be {allowed}")


def _fraction_bits(clip_range: float, participants: int, chosen: int | None) -> int:
    largest_bound = LARGEST_SUM // participants
    require(
        0 < clip_range <= largest_bound,
        Code.BAD_CONFIG,
        f"clip_range is {clip_range}, but must be above 0 and at most {largest_bound}, such as 8",
    )
    most = max(f for f in range(MAX_FRACTION_BITS + 1) if clip_range * 2**f <= largest_bound)
    if chosen is None:
        return most
    setting = f"with {participants} participants and a clip_range of {clip_range}, fraction_bits"
    _within(setting, chosen, 0, most)
    return chosen
