"""Closing a phase, and what follows from the messages that it received."""

from collections import Counter
from collections.abc import Iterable, Mapping

from dppfl_reference.v1.contract.lifecycle import finished, record
from dppfl_reference.v1.contract.state import Changes, TaskState
from dppfl_reference.v1.recovery import recovery_for
from dppfl_spec import (
    AbortReason,
    Advance,
    ClientJoin,
    Close,
    Code,
    Config,
    Control,
    Finding,
    Loss,
    LossReason,
    Outcome,
    Phase,
    Round,
    Submission,
    Sum,
    Upload,
    Verdict,
)
from dppfl_spec.equations import Candidate, form_groups, update_reputations
from dppfl_spec.errors import require

BLAMELESS = (LossReason.NO_JOIN, LossReason.DECLINED, LossReason.PARTNER_LOST)


def _round_at_step(state: TaskState, message: Control) -> Round:
    """ROUND-1."""
    round = state.round(message.round)
    require(round.phase is not Phase.DONE, Code.WRONG_PHASE, "the round is over")
    require(message.step == round.step, Code.WRONG_STEP, f"the round is at step {round.step}")
    closed_enough = round.closed or isinstance(message, Close)
    require(closed_enough, Code.PHASE_OPEN, f"{round.phase} is still open")
    return round


def close(state: TaskState, message: Close, sender: int) -> Changes:
    """ROUND-2."""
    round = _round_at_step(state, message)
    received = state.submitted(round, round.phase)
    awaited = [party for party in round.expected if party not in received]
    if round.phase is Phase.RELEASE:
        needed = max(state.config.quorum, round.tallied + 1)
        require(len(received) >= needed, Code.NO_QUORUM, f"waiting for members {awaited}")
    may_close = sender == state.config.coordinator or not awaited
    require(may_close, Code.STILL_WAITING, f"{len(awaited)} messages are still expected")
    return record(state, _with(round, closed=True))


def round_to_sum(state: TaskState, message: Sum) -> Round:
    """ROUND-8."""
    round = _round_at_step(state, message)
    require(round.phase is Phase.RELEASE, Code.WRONG_PHASE, f"the round is in {round.phase}")
    require(message.index < state.config.chunk_count, Code.BAD_CHUNK, "no such chunk")
    return round


def advance(state: TaskState, message: Advance) -> Changes:
    """ROUND-1: the next step of a round whose phase is closed."""
    config, round = state.config, _round_at_step(state, message)
    received = state.submitted(round, round.phase)
    match round.phase:
        case Phase.JOIN:
            after = _after_join(state, round, received)
        case Phase.DEAL:
            lost = {c: LossReason.NO_DEAL for c in round.expected if c not in received}
            after = _drop_groups(config, round, lost, Phase.UPLOAD)
        case Phase.UPLOAD:
            lost = {
                client: LossReason.DECLINED if client in received else LossReason.NO_UPLOAD
                for client in round.expected
                if not isinstance(received.get(client), Upload)
            }
            after = _drop_groups(config, round, lost, recovery_for(config).phase_after_upload)
        case Phase.OPEN:  # ROUND-5
            missing = tuple(client for client in round.expected if client not in received)
            after = _lose(round, ((client, LossReason.NO_OPEN, client) for client in missing))
            after = _enter(
                _with(after, missing=missing), Phase.RECOVER if missing else Phase.VERIFY
            )
        case Phase.RECOVER:
            after = _enter(round, Phase.VERIFY)
        case Phase.VERIFY:
            after = _after_verify(config, round, received)
        case _:
            after = _after_release(state, round, len(received))
    return record(state, _with(after, step=round.step + 1, closed=False))


def _after_join(state: TaskState, round: Round, received: Mapping[int, Submission]) -> Round:
    """ROUND-3."""
    config = state.config
    joins = {client: join for client, join in received.items() if isinstance(join, ClientJoin)}
    members = tuple(party for party in received if party in config.members)
    absent = [c for c in round.expected if c in config.clients and c not in joins]
    round = _lose(round, ((client, LossReason.NO_JOIN, client) for client in absent))
    if len(joins) < config.min_included:
        return _abort(config, round, AbortReason.TOO_FEW_CLIENTS)
    if len(members) < config.min_members:
        return _abort(config, round, AbortReason.TOO_FEW_MEMBERS)
    candidates = [
        Candidate(c, state.task.reputations[c], {p.client: p.level for p in join.willingness})
        for c, join in joins.items()
    ]
    groups = form_groups(candidates, config.pair_threshold, config.triple_threshold)
    max_weight = max(config.weights[client] for client in joins)
    return _enter(_with(round, members=members, groups=groups, max_weight=max_weight), Phase.DEAL)


def _drop_groups(
    config: Config, round: Round, lost: Mapping[int, LossReason], then: Phase
) -> Round:
    """ROUND-4: without one client's share, the rest of its group is noise."""
    broken = [group for group in round.groups if lost.keys() & group]
    round = _lose(
        _with(round, groups=tuple(group for group in round.groups if group not in broken)),
        (
            (client, lost[client], client)
            if client in lost
            else (client, LossReason.PARTNER_LOST, min(lost.keys() & group))
            for group in broken
            for client in group
        ),
    )
    if len(round.included) < config.min_included:
        return _abort(config, round, AbortReason.TOO_FEW_CLIENTS)
    return _enter(round, then)


def _after_verify(config: Config, round: Round, received: Mapping[int, Submission]) -> Round:
    """ROUND-6."""
    named_by = {m: verdict.named for m, verdict in received.items() if isinstance(verdict, Verdict)}
    if sum(not named for named in named_by.values()) >= config.quorum:
        releasers = tuple(member for member in round.members if not named_by.get(member))
        return _with(round, phase=Phase.RELEASE, expected=releasers, released=True)
    votes = Counter(client for named in named_by.values() for client in named)
    tolerated = config.committee_size - config.quorum
    round = _lose(
        round,
        (
            (client, LossReason.FAULTY if count > tolerated else LossReason.DISPUTED, client)
            for client, count in votes.items()
        ),
    )
    reason = AbortReason.BAD_CONTRIBUTION if votes else AbortReason.TOO_FEW_MEMBERS
    return _abort(config, round, reason)


def _after_release(state: TaskState, round: Round, releases: int) -> Round:
    """ROUND-9. No path leads from here to another attempt: an update is released once."""
    keys = [(round.number, round.step, index) for index in range(state.config.chunk_count)]
    require(all(key in state.tallies for key in keys), Code.INCOMPLETE, "a chunk is not summed")
    tallies = [state.tallies[key] for key in keys]
    findings = {tally.finding for tally in tallies}
    dissenters = tuple(sorted({member for tally in tallies for member in tally.dissenters}))
    if Finding.INCONSISTENT in findings or releases - len(dissenters) < state.config.quorum:
        return _with(round, tallied=releases)
    round = _with(round, dissenters=dissenters)
    if Finding.OUT_OF_RANGE in findings:
        return finished(round, Outcome.OUT_OF_RANGE)
    if state.config.is_scored(round.number):
        _score(state, round)
    return finished(_with(round, aggregate=tuple(t.digest for t in tallies)), Outcome.APPLIED)


def _score(state: TaskState, round: Round) -> None:
    """REP-3: only the clients of U get a new reputation."""
    config, scores = state.config, dict(enumerate(state.task.reputations))
    counts = {
        client: upload.correct
        for client, upload in state.submitted(round, Phase.UPLOAD).items()
        if isinstance(upload, Upload) and client in round.included
    }
    updated = update_reputations(
        [scores[client] for client in counts],
        list(counts.values()),
        config.reputation_alpha,
        config.validation_size,
    )
    scores.update(zip(counts, updated, strict=True))
    state.task = state.task.model_copy(update={"reputations": tuple(scores.values())})


def _abort(config: Config, round: Round, reason: AbortReason) -> Round:
    """ROUND-7."""
    round = _with(
        round, aborts=(*round.aborts, reason), members=(), groups=(), max_weight=0, missing=()
    )
    if round.attempt == config.max_attempts:
        return finished(round, Outcome.FAILED)
    excluded = {loss.client for loss in round.losses if loss.reason not in BLAMELESS}
    expected = (*(client for client in round.invited if client not in excluded), *config.members)
    return _with(round, attempt=round.attempt + 1, phase=Phase.JOIN, expected=expected)


def _enter(round: Round, phase: Phase) -> Round:
    is_for_members = phase in (Phase.RECOVER, Phase.VERIFY)
    return _with(round, phase=phase, expected=round.members if is_for_members else round.included)


def _lose(round: Round, losses: Iterable[tuple[int, LossReason, int]]) -> Round:
    added = [
        Loss(attempt=round.attempt, client=client, reason=reason, cause=cause)
        for client, reason, cause in sorted(losses)
    ]
    return _with(round, losses=(*round.losses, *added))


def _with(round: Round, **fields: object) -> Round:
    return round.model_copy(update=fields)
