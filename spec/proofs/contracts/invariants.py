"""What must hold in every state, and across every move. A message starts with the rule's name."""

from dppfl_spec import (
    Abandon,
    Advance,
    Outcome,
    Phase,
    Release,
    ReleaseChunk,
    Resume,
    Status,
    Upload,
)

from ..claims import demand
from .small_task import Move
from .states import State


def check_state(state: State) -> None:
    round, config = state.round, state.scope.config
    demand(round.released or round.phase is not Phase.RELEASE, "one release: it is not recorded")
    if round.released:
        included = round.included
        demand(len(included) >= config.min_included, f"min_included: U = {included} is released")
        uploaded = all(isinstance(state.board.get((Phase.UPLOAD, c)), Upload) for c in included)
        demand(uploaded, f"whole groups: a client of U = {included} has no upload")
    demand(round.outcome is not Outcome.OUT_OF_RANGE, "the sum: honest uploads are out of range")
    is_applied = round.outcome is Outcome.APPLIED
    expected = state.scope.true_sum(round.included) if is_applied else b""
    demand(state.machine.aggregate() == expected, f"the sum: not that over U = {round.included}")


def check_move(state: State, move: Move, following: State) -> None:
    before, after = state.round, following.round
    demand(before.phase is not Phase.DONE, f"one release: {move} came after the round was over")
    if before.released:
        is_same = (after.attempt, after.groups) == (before.attempt, before.groups)
        is_final = is_same and after.released and after.phase in (Phase.RELEASE, Phase.DONE)
        demand(is_final, f"one release: {move} led from RELEASE to {after.phase}")
    else:
        demand(not isinstance(move.message, Release | ReleaseChunk), f"one release: early {move}")
    if before.phase is not Phase.JOIN:
        is_whole = set(after.groups) <= set(before.groups)
        demand(is_whole, f"whole groups: {before.groups} became {after.groups}")
    if before.phase is Phase.RELEASE and isinstance(move.message, Advance):
        _check_tally(following)


def _check_tally(state: State) -> None:
    """A round is applied exactly when a quorum has released honestly, and names just the liars."""
    round = state.round
    releasers = sorted(member for phase, member in state.board if phase is Phase.RELEASE)
    liars = tuple(member for member in releasers if member in state.scope.liars)
    honest = len(releasers) - len(liars)
    is_applied = round.outcome is Outcome.APPLIED
    demand(
        is_applied == (honest >= state.scope.config.quorum),
        f"the quorum: {round.outcome} with {honest} honest and {len(liars)} false releases",
    )
    named = liars if is_applied else ()
    demand(round.dissenters == named, f"the liars: {round.dissenters} named, not {named}")


def abandonment(state: State) -> Move:
    return Move.of(state.scope.config.operator, Abandon(task=state.round.task, round=1))


def check_way_out(state: State) -> None:
    """The operator abandons and resumes as needed, and the next round opens."""
    round, operator = state.round, state.scope.config.operator
    machine = state.machine
    if round.phase is not Phase.DONE:
        abandoned = machine.after(abandonment(state))
        demand(abandoned, f"way out: the round cannot be abandoned in {round.phase}")
        machine = abandoned or machine
        after = machine.round()
        demand(after.released == round.released, "one release: abandoning forgets it")
        demand(not after.aggregate, "the sum: an abandoned round has one")
    if machine.task().status is not Status.READY:
        machine = machine.after(Move.of(operator, Resume(task=round.task, round=1))) or machine
    demand(machine.after(state.scope.opening(2)), f"way out: no round can follow {round.phase}")
