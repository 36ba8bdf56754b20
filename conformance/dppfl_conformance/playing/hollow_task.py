"""A task whose messages are only as real as the contract can tell.

The contract opens no envelope and checks no commitment, so here both are zeros. That makes a large
script quick to write and small to store, and lets a case choose its uploads and their sum.
"""

from collections.abc import Sequence
from math import comb
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dppfl_conformance.playing.script import Script
from dppfl_conformance.playing.task import PlayedTask
from dppfl_conformance.samples import words
from dppfl_reference.v1.party import Address
from dppfl_spec import (
    MODULUS,
    Chunk,
    ClientJoin,
    Config,
    Deal,
    MemberJoin,
    Open,
    Outgoing,
    Phase,
    Preference,
    Profile,
    Recover,
    Release,
    ReleaseChunk,
    Submission,
    Upload,
    UploadChunk,
    Verdict,
    chunk_digest,
    parse_elements,
)
from dppfl_spec.constants import ELEMENT_BYTES, ENVELOPE_OVERHEAD, MASK_SEED_ELEMENTS, SEED_BYTES

Integers: TypeAlias = NDArray[np.int64]

_KEY = words([9, *[0] * 7])
_SHARE_BYTES = MASK_SEED_ELEMENTS * ELEMENT_BYTES
_PERIOD = 61


def _envelopes(count: int, size: int) -> tuple[bytes, ...]:
    return (bytes(size + ENVELOPE_OVERHEAD),) * count


class HollowTask(PlayedTask):
    """`uploads` may give a client's z_i, and `sums` the signed S. Each repeats to fill a vector."""

    def __init__(
        self, config: Config, script: Script | None = None, credentials: Sequence[bytes] = ()
    ) -> None:
        super().__init__(config, script, credentials)
        self.uploads: dict[int, Sequence[int]] = {}
        self.sums: Sequence[int] = ()

    @property
    def address(self) -> Address:
        return Address(task=self.id, round=self.round.number, attempt=self.round.attempt)

    def honest(self, index: int) -> list[Outgoing]:
        round = self.round
        has_spoken = (round.number, round.attempt, round.phase, index) in self.state.messages
        if has_spoken or round.closed or index not in round.expected:
            return []
        if round.phase is Phase.UPLOAD:
            chunks, manifest = self._chunks(UploadChunk, self._upload(index))
            correct = self.correct[index] if self.config.is_scored(round.number) else 0
            return [*chunks, Outgoing(Upload(**self.address, manifest=manifest, correct=correct))]
        if round.phase is Phase.RELEASE:
            chunks, manifest = self._chunks(ReleaseChunk, self._release(index))
            return [*chunks, Outgoing(Release(**self.address, manifest=manifest))]
        return [Outgoing(self._message(index))]

    def _message(self, index: int) -> Submission:
        members = len(self.round.members)
        match self.round.phase:
            case Phase.JOIN if index in self.config.members:
                return MemberJoin(**self.address, key=_KEY)
            case Phase.JOIN:
                entries = sorted(self.willingness.get(index, {}).items())
                row = tuple(Preference(client=other, level=level) for other, level in entries)
                return ClientJoin(**self.address, key=_KEY, willingness=row)
            case Phase.DEAL:
                return self._deal(index)
            case Phase.OPEN:
                return Open(**self.address, to_members=_envelopes(members, _SHARE_BYTES))
            case Phase.RECOVER:
                size = _SHARE_BYTES * len(self.round.missing)
                return Recover(**self.address, to_members=_envelopes(members - 1, size))
            case _:
                return Verdict(**self.address, named=())

    def _deal(self, client: int) -> Deal:
        size, left_out = self.config.committee_size, self.config.threshold - 1
        commitments, escrow = 1 + size, _SHARE_BYTES
        if self.config.profile is Profile.SUMMED:
            commitments, escrow = comb(size, left_out), SEED_BYTES * comb(size - 1, left_out)
        (group,) = (group for group in self.round.groups if client in group)
        return Deal(
            **self.address,
            commitments=(bytes(32),) * commitments,
            to_partners=_envelopes(len(group) - 1, SEED_BYTES),
            to_members=_envelopes(len(self.round.members), escrow),
        )

    def _filled(self, values: Sequence[int] | Integers) -> Integers:
        return np.resize(np.array(values, np.int64), self.config.parameters)

    def _pattern(self, variant: int) -> Integers:
        """Large elements, so that any accumulator that can overflow does."""
        start = 1009 * variant + 31 * self.round.number + self.round.attempt + self.id[0]
        return self._filled(MODULUS - 1 - (start + np.arange(_PERIOD) * 7_654_321) % 2**29)

    def _upload(self, client: int) -> Integers:
        chosen = self.uploads.get(client)
        return self._filled(chosen) if chosen else self._pattern(client % _PERIOD)

    def _release(self, member: int) -> Integers:
        limit = len(self.round.included) * self.config.bound
        sums = self._filled(self.sums) if self.sums else self._pattern(99) % (2 * limit) - limit
        uploads = self.state.submitted(self.round, Phase.UPLOAD)
        share = -sums
        for client in self.round.included:
            payloads = map(self.state.payloads.__getitem__, dict(uploads[client])["manifest"])
            share += parse_elements(b"".join(payloads))
        if self.config.profile is Profile.SUMMED:
            for power in range(1, self.config.threshold):
                share += self._pattern(100 + power) * self.config.point(member) ** power
        return share % MODULUS

    def _chunks(
        self, kind: type[Chunk], vector: Integers
    ) -> tuple[list[Outgoing], tuple[bytes, ...]]:
        address, elements = self.address, vector.astype("<u4")
        spans = map(self.config.chunk, range(self.config.chunk_count))
        payloads = [elements[span].tobytes() for span in spans]
        manifest = tuple(map(chunk_digest, payloads))
        chunks = (kind(**address, index=n, digest=digest) for n, digest in enumerate(manifest))
        return list(map(Outgoing, chunks, payloads)), manifest
