"""What a client's or a member's message must satisfy."""

from collections.abc import Sequence
from typing import assert_never

from dppfl_reference.sequences import is_ascending_within, without
from dppfl_reference.v1.contract.state import TaskState
from dppfl_reference.v1.party import partners
from dppfl_reference.v1.recovery import recovery_for
from dppfl_spec import (
    Chunk,
    ClientJoin,
    Code,
    Deal,
    Decline,
    MemberJoin,
    Open,
    Recover,
    Release,
    Upload,
    Verdict,
)
from dppfl_spec.constants import ENVELOPE_OVERHEAD, SEED_BYTES
from dppfl_spec.equations import is_usable_key
from dppfl_spec.errors import require
from dppfl_spec.v1.messages import AnySubmission


def check_submission(state: TaskState, message: AnySubmission, sender: int) -> None:
    round = state.round(message.round)  # SUBMIT-1
    require(message.attempt == round.attempt, Code.WRONG_ATTEMPT, f"it is attempt {round.attempt}")
    require(round.phase is message.PHASE, Code.WRONG_PHASE, f"the round is in {round.phase}")
    require(not round.closed, Code.PHASE_CLOSED, f"{round.phase} is closed")
    require(sender in round.expected, Code.NOT_EXPECTED, f"{round.phase} has no part for {sender}")

    config, recovery = state.config, recovery_for(state.config)
    match message:
        case MemberJoin():  # SUBMIT-2
            _check_key(message.key)
        case ClientJoin():
            _check_key(message.key)
            named = [entry.client for entry in message.willingness]
            require(
                is_ascending_within(named, without(config.clients, sender))
                and all(entry.level <= 2 for entry in message.willingness),
                Code.BAD_WILLINGNESS,
                "name other clients in ascending order, each with 0, 1 or 2",
            )
        case Deal():  # SUBMIT-3
            count = recovery.commitment_count
            require(len(message.commitments) == count, Code.BAD_SHAPE, f"not {count} commitments")
            _check_envelopes(message.to_partners, partners(round, sender), SEED_BYTES)
            _check_envelopes(message.to_members, round.members, recovery.escrow_bytes)
        case Open():
            _check_envelopes(message.to_members, round.members, recovery.escrow_bytes)
        case Recover():
            size = recovery.escrow_bytes * len(round.missing)
            _check_envelopes(message.to_members, without(round.members, sender), size)
        case Upload():
            _check_manifest(state, message, sender)
            most = config.validation_size if config.is_scored(round.number) else 0  # SUBMIT-5
            require(message.correct <= most, Code.BAD_COUNT, f"the count is above {most}")
        case Release():
            _check_manifest(state, message, sender)
        case Verdict():  # SUBMIT-6
            valid = is_ascending_within(message.named, round.included)
            require(valid, Code.BAD_VERDICT, "name clients of U, in ascending order")
        case Chunk() | Decline():  # TX-4 has checked a chunk, and a Decline holds nothing.
            pass
        case _:
            assert_never(message)


def _check_key(key: bytes) -> None:
    require(is_usable_key(key), Code.BAD_KEY, "the attempt key is not usable")


def _check_envelopes(envelopes: Sequence[bytes], recipients: Sequence[int], size: int) -> None:
    sizes = [size + ENVELOPE_OVERHEAD] * len(recipients)
    require(list(map(len, envelopes)) == sizes, Code.BAD_SHAPE, "wrong envelope count or length")


def _check_manifest(state: TaskState, message: Upload | Release, sender: int) -> None:
    """SUBMIT-4: a vector counts only once all of it is on the ledger."""
    count = state.config.chunk_count
    require(len(message.manifest) == count, Code.BAD_SHAPE, f"a vector has {count} chunks")
    for index, digest in enumerate(message.manifest):
        chunk = state.messages.get((message.round, message.attempt, message.PHASE, sender, index))
        is_there = isinstance(chunk, Chunk) and chunk.digest == digest
        require(is_there, Code.INCOMPLETE, f"chunk {index} is missing or differs")
