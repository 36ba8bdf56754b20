"""The operator's messages, and the opening of a round."""

from dppfl.protocol.v1.contract import transitions
from dppfl.protocol.v1.contract.call import Call
from dppfl.protocol.v1.contract.submissions import ascends
from dppfl.protocol.v1.view import UNBOUND
from dppfl_spec import (
    Abandon,
    Code,
    Create,
    Message,
    OpenRound,
    Outcome,
    Phase,
    Rebind,
    Refusal,
    Resume,
    Status,
    Task,
)


def apply(call: Call, message: Message) -> None:
    if isinstance(message, Create):
        return _create(call, message)
    task = call.view.task()
    if isinstance(message, Abandon):
        return _abandon(call, task, message)
    if task.status is Status.ENDED:
        raise Refusal(Code.TASK_ENDED, "the task has ended")
    if isinstance(message, OpenRound):
        return _open_round(call, task, message)
    if isinstance(message, Resume):
        return _resume(call, task, message)
    if isinstance(message, Rebind):
        return _rebind(call, task, message)
    _refuse_if_running(task)
    return call.publish_task(task.model_copy(update={"status": Status.ENDED}))


def _create(call: Call, message: Create) -> None:
    call.writes[call.view.keys.config] = message.config.to_bytes()
    for party, credential in enumerate(message.credentials):
        _bind(call, party, credential)
    call.publish_task(transitions.new_task(message.config))


def _bind(call: Call, party: int, credential: bytes) -> None:
    call.writes[call.view.keys.party(credential)] = str(party).encode()
    call.writes[call.view.keys.credential(party)] = credential


def _refuse_if_running(task: Task) -> None:
    if task.status is Status.RUNNING:
        raise Refusal(Code.ROUND_RUNNING, f"round {task.rounds} is still running")


def _open_round(call: Call, task: Task, message: OpenRound) -> None:
    config, invited = call.view.config, message.invited
    transitions.refuse_if_halted(task)
    _refuse_if_running(task)
    if message.round != task.rounds + 1:
        raise Refusal(Code.WRONG_ROUND, f"the next round is {task.rounds + 1}")
    if task.rounds == 0 and message.model_digest != config.initial_model_digest:
        raise Refusal(Code.WRONG_MODEL, "round 1 starts from the task's initial model")
    fewest, most = config.min_included, config.max_participants
    if not (fewest <= len(invited) <= most and ascends(invited) and invited[-1] in config.clients):
        raise Refusal(Code.BAD_SAMPLE, f"invite {fewest} to {most} clients, in ascending order")
    call.publish_task(task.model_copy(update={"status": Status.RUNNING, "rounds": message.round}))
    call.publish_round(transitions.new_round(config, message))


def _abandon(call: Call, task: Task, message: Abandon) -> None:
    round = call.view.round(message.round)
    if round.phase is Phase.DONE:
        raise Refusal(Code.WRONG_PHASE, f"round {round.number} is over")
    call.publish_task(transitions.settle(call.view.config, task, Outcome.ABANDONED))
    call.publish_round(transitions.finish(round, Outcome.ABANDONED))


def _resume(call: Call, task: Task, message: Resume) -> None:
    if task.status in (Status.READY, Status.RUNNING):
        raise Refusal(Code.NOT_HALTED, "the task is not halted")
    if message.round != task.rounds:
        raise Refusal(Code.WRONG_ROUND, f"the task halted in round {task.rounds}")
    call.publish_task(task.model_copy(update={"status": Status.READY, "failed_in_a_row": 0}))


def _rebind(call: Call, task: Task, message: Rebind) -> None:
    view = call.view
    if message.serial != task.rebinds:
        raise Refusal(Code.WRONG_SERIAL, f"the next serial is {task.rebinds}")
    if message.party not in view.config.parties:
        raise Refusal(Code.BAD_ROSTER, f"the task has no party {message.party}")
    if view.party(message.credential) is not None:
        raise Refusal(Code.BAD_ROSTER, "the credential is already on the roster")
    call.writes[view.keys.party(view.credential(message.party))] = UNBOUND
    _bind(call, message.party, message.credential)
    call.publish_task(task.model_copy(update={"rebinds": task.rebinds + 1}))
