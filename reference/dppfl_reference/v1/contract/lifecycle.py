"""A task's life, from its creation to its end."""

from dppfl_reference.sequences import is_ascending_within
from dppfl_reference.v1.contract.state import Changes, TaskState
from dppfl_spec import (
    Abandon,
    Code,
    Create,
    OpenRound,
    Outcome,
    Phase,
    Rebind,
    Resume,
    Round,
    Status,
    Task,
)
from dppfl_spec.constants import REPUTATION_ONE
from dppfl_spec.errors import require

HALTED = (Status.HALTED_OUT_OF_RANGE, Status.HALTED_FAILED_ROUNDS)


def create(message: Create) -> TaskState:
    """TASK-1."""
    config, credentials = message.config, message.credentials
    one_each = len(credentials) == len(set(credentials)) == len(config.parties)
    require(one_each, Code.BAD_ROSTER, "each party needs a credential of its own")
    reputations = (REPUTATION_ONE // 2,) * len(config.clients)
    task = Task(
        status=Status.READY, rounds=0, failed_in_a_row=0, rebinds=0, reputations=reputations
    )
    return TaskState(config, credentials, task)


def open_round(state: TaskState, message: OpenRound) -> Changes:
    """TASK-2."""
    config, task = state.config, state.task
    _require_not_ended(task)
    require(task.status not in HALTED, Code.TASK_HALTED, task.status)
    _require_no_round(task)
    require(message.round == task.rounds + 1, Code.WRONG_ROUND, f"the next is {task.rounds + 1}")
    starts_right = message.round > 1 or message.model_digest == config.initial_model_digest
    require(starts_right, Code.WRONG_MODEL, "round 1 starts from the initial model")
    require(
        is_ascending_within(message.invited, config.clients)
        and config.min_included <= len(message.invited) <= config.max_participants,
        Code.BAD_SAMPLE,
        "invite from min_included to max_participants clients, in ascending order",
    )
    state.rounds[message.round] = Round(
        task=message.task,
        number=message.round,
        model_digest=message.model_digest,
        invited=message.invited,
        attempt=1,
        step=0,
        phase=Phase.JOIN,
        closed=False,
        expected=(*message.invited, *config.members),
    )
    return *_change(state, status=Status.RUNNING, rounds=message.round), state.round(message.round)


def abandon(state: TaskState, message: Abandon) -> Changes:
    """TASK-3."""
    round = state.round(message.round)
    require(round.phase is not Phase.DONE, Code.WRONG_PHASE, "the round is over")
    return record(state, finished(round, Outcome.ABANDONED))


def finished(round: Round, outcome: Outcome) -> Round:
    """TASK-4."""
    update = {"phase": Phase.DONE, "closed": False, "expected": (), "outcome": outcome}
    return round.model_copy(update=update)


def record(state: TaskState, round: Round) -> Changes:
    """Store a round's header and, if the round is over, settle the task (TASK-4)."""
    state.rounds[round.number] = round
    if round.phase is not Phase.DONE:
        return (round,)
    failed = 0 if round.outcome is Outcome.APPLIED else state.task.failed_in_a_row + 1
    if round.outcome is Outcome.OUT_OF_RANGE:
        status = Status.HALTED_OUT_OF_RANGE
    elif failed >= state.config.max_failed_rounds:
        status = Status.HALTED_FAILED_ROUNDS
    else:
        status = Status.READY
    return *_change(state, status=status, failed_in_a_row=failed), round


def resume(state: TaskState, message: Resume) -> Changes:
    """TASK-5."""
    task = state.task
    _require_not_ended(task)
    require(task.status in HALTED, Code.NOT_HALTED, "the task is not halted")
    require(message.round == task.rounds, Code.WRONG_ROUND, f"it halted in round {task.rounds}")
    return _change(state, status=Status.READY, failed_in_a_row=0)


def rebind(state: TaskState, message: Rebind) -> Changes:
    """TASK-6."""
    task = state.task
    _require_not_ended(task)
    require(message.serial == task.rebinds, Code.WRONG_SERIAL, f"the next is {task.rebinds}")
    require(
        message.party in state.config.parties and message.credential not in state.credentials,
        Code.BAD_ROSTER,
        "no such party, or the credential is in use",
    )
    credentials = list(state.credentials)
    credentials[message.party] = message.credential
    state.credentials = tuple(credentials)
    return _change(state, rebinds=task.rebinds + 1)


def end(state: TaskState) -> Changes:
    """TASK-7."""
    _require_no_round(state.task)
    return _change(state, status=Status.ENDED)


def _require_not_ended(task: Task) -> None:
    require(task.status is not Status.ENDED, Code.TASK_ENDED, "the task has ended")


def _require_no_round(task: Task) -> None:
    require(
        task.status is not Status.RUNNING, Code.ROUND_RUNNING, f"round {task.rounds} is running"
    )


def _change(state: TaskState, **fields: int | Status) -> Changes:
    state.task = state.task.model_copy(update=fields)
    return (state.task,)
