"""S = Z − R, one chunk at a time."""

import numpy as np

from dppfl_reference.v1.contract.state import TaskState
from dppfl_reference.v1.recovery import recovery_for
from dppfl_spec import Finding, Phase, Release, Round, Submission, Tally, Upload, chunk_digest
from dppfl_spec import equations as eq
from dppfl_spec.equations.encoding import signed


def tally_chunk(state: TaskState, round: Round, index: int) -> Tally:
    """ROUND-8. A sound chunk of S is stored under its digest."""
    config = state.config

    def chunk(message: Submission) -> eq.Vector:
        assert isinstance(message, Upload | Release)
        return eq.vector_from_bytes(state.payloads[message.manifest[index]])

    releases = state.submitted(round, Phase.RELEASE)
    shares = {config.point(member): chunk(release) for member, release in releases.items()}
    decoded = eq.decode_shares(shares, recovery_for(config).release_threshold, config.quorum)
    if decoded is None:
        return Tally(finding=Finding.INCONSISTENT)
    sum_of_masks, wrong_points = decoded
    dissenters = tuple(member for member in releases if config.point(member) in wrong_points)

    uploads = state.submitted(round, Phase.UPLOAD)
    aggregate = eq.aggregate([chunk(uploads[client]) for client in round.included], sum_of_masks)
    if np.abs(signed(aggregate)).max() > len(round.included) * config.bound:
        return Tally(finding=Finding.OUT_OF_RANGE, dissenters=dissenters)
    payload = eq.vector_to_bytes(aggregate)
    state.payloads[chunk_digest(payload)] = payload
    return Tally(finding=Finding.SOUND, dissenters=dissenters, digest=chunk_digest(payload))
