"""The `paper` profile: members open each mask, check it and sum it in one pass."""

import struct
from operator import mul

from dppfl.protocol.v1.attempt import Board, Secrets
from dppfl.protocol.v1.recovery.interface import Examination
from dppfl.suites import load_suite
from dppfl.suites.backend import Backend
from dppfl.suites.polynomials import evaluate, lagrange_weights
from dppfl_spec import MODULUS, Deal, Open, Phase, Recover, Submission
from dppfl_spec.constants import MASK_SEED_ELEMENTS

_SEED = struct.Struct(f"<{MASK_SEED_ELEMENTS}I")


def _nine(board: Board, key: bytes) -> list[int]:
    return load_suite(board.config.suite).first_elements(key, MASK_SEED_ELEMENTS)


def _mask_seed(board: Board, client: Secrets) -> bytes:
    return _SEED.pack(*_nine(board, client.draw(board, "mask seed")))


def _keys(board: Board, client: int, seed: bytes) -> tuple[bytes, bytes]:
    return board.derive("mask key", seed, client), board.derive("commitment key", seed, client)


def _in_field(data: bytes) -> bool:
    return bool(max(_SEED.unpack(data)) < MODULUS)


class PaperRecovery:
    def __init__(self, committee_size: int, threshold: int) -> None:
        self._points = range(1, committee_size + 1)
        self._threshold = threshold
        self.phase_after_upload = Phase.OPEN
        self.commitment_count = committee_size + 1
        self.escrow_bytes = _SEED.size
        self.release_threshold = 1

    def deal(
        self, board: Board, client: Secrets, backend: Backend
    ) -> tuple[tuple[bytes, ...], list[bytes]]:
        seed = _mask_seed(board, client)
        higher = (
            _nine(board, client.draw(board, "coefficient", k)) for k in range(1, self._threshold)
        )
        polynomials = list(zip(_SEED.unpack(seed), *higher, strict=True))
        shares = {x: _SEED.pack(*(evaluate(p, x) for p in polynomials)) for x in self._points}
        commitments = (
            backend.commit(*_keys(board, client.party, seed), board.config.parameters),
            *(board.derive("share hash", share, client.party, x) for x, share in shares.items()),
        )
        return commitments, [shares[board.config.point(m)] for m in board.round.members]

    def mask_keys(self, board: Board, client: Secrets) -> list[bytes]:
        return [board.derive("mask key", _mask_seed(board, client), client.party)]

    def own_phase(self, board: Board, party: Secrets) -> list[Submission]:
        members = board.round.members
        if board.round.phase is Phase.OPEN:
            seeds = [_mask_seed(board, party)] * len(members)
            return [Open(**board.address, to_members=party.seal(board, "open", members, seeds))]
        others = [member for member in members if member != party.party]
        plaintexts = [_own_shares(board, party)] * len(others)
        return [
            Recover(**board.address, to_members=party.seal(board, "recover", others, plaintexts))
        ]

    def examine(self, board: Board, member: Secrets, backend: Backend) -> Examination:
        round, missing = board.round, set(board.round.missing)
        seeds = self._rebuild(board, member) if missing else {}
        for client in round.included:
            if client not in missing:
                envelopes = board.message(Open, client).to_members
                seed = member.unseal(board, "open", client, round.members, envelopes)
                if seed is not None and _in_field(seed):
                    seeds[client] = seed
        digests, total = backend.commit_and_sum(
            [_keys(board, client, seed) for client, seed in seeds.items()], board.config.parameters
        )
        found = dict(zip(seeds, digests, strict=True))
        named = tuple(
            client
            for client in round.included
            if found.get(client) != board.message(Deal, client).commitments[0]
        )
        return Examination(named, lambda: total)

    def _rebuild(self, board: Board, member: Secrets) -> dict[int, bytes]:
        """The seed of each missing client that has enough valid shares."""
        held = {}
        for holder in board.round.members:
            if holder == member.party:
                held[holder] = _own_shares(board, member)
            elif isinstance(message := board.find(Phase.RECOVER, holder), Recover):
                others = [other for other in board.round.members if other != holder]
                if shares := member.unseal(board, "recover", holder, others, message.to_members):
                    held[holder] = shares

        seeds = {}
        for position, client in enumerate(board.round.missing):
            place = slice(position * _SEED.size, (position + 1) * _SEED.size)
            valid = [h for h in held if _is_valid(board, client, h, held[h][place])]
            chosen = valid[: self._threshold]
            if len(chosen) == self._threshold:
                weights = lagrange_weights(tuple(map(board.config.point, chosen)), 0)
                columns = zip(*(_SEED.unpack(held[h][place]) for h in chosen), strict=True)
                seeds[client] = _SEED.pack(*(sum(map(mul, weights, c)) % MODULUS for c in columns))
        return seeds


def _is_valid(board: Board, client: int, holder: int, share: bytes) -> bool:
    x = board.config.point(holder)
    recorded = board.message(Deal, client).commitments[x]
    return board.derive("share hash", share, client, x) == recorded and _in_field(share)


def _own_shares(board: Board, member: Secrets) -> bytes:
    """The member's share of each missing seed, with zeros in place of a bad one."""
    shares = []
    for client in board.round.missing:
        envelopes = board.message(Deal, client).to_members
        share = member.unseal(board, "escrow", client, board.round.members, envelopes)
        if share is None or not _is_valid(board, client, member.party, share):
            share = bytes(_SEED.size)
        shares.append(share)
    return b"".join(shares)
