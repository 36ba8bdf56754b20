"""The operator's messages, and the opening of a round."""

from dppfl.protocol.v1.contract import transitions
from dppfl.protocol.v1.contract.call import Call
from dppfl.protocol.v1.contract.submissions import ascends
from dppfl.protocol.v1.view import UNBOUND
from dppfl_spec import Code, Outcome, Phase, Refusal, Status, Task
from dppfl_spec.v1.messages import Abandon, Create, OpenRound, Rebind, Resume


def create(call: Call, message: Create) -> None:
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


def _unended(call: Call) -> Task:
    task = call.view.task()
    if task.status is Status.ENDED:
        raise Refusal(Code.TASK_ENDED, "the task has ended")
    return task


def end(call: Call) -> None:
    _refuse_if_running(task := _unended(call))
    call.publish_task(task.model_copy(update={"status": Status.ENDED}))


def open_round(call: Call, message: OpenRound) -> None:
    config, task, invited = call.view.config, _unended(call), message.invited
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


def abandon(call: Call, message: Abandon) -> None:
    task, round = call.view.task(), call.view.round(message.round)
    if round.phase is Phase.DONE:
        raise Refusal(Code.WRONG_PHASE, f"round {round.number} is over")
    call.publish_task(transitions.settle(call.view.config, task, Outcome.ABANDONED))
    call.publish_round(transitions.finish(round, Outcome.ABANDONED))


def resume(call: Call, message: Resume) -> None:
    task = _unended(call)
    if task.status in (Status.READY, Status.RUNNING):
        raise Refusal(Code.NOT_HALTED, "the task is not halted")
    if message.round != task.rounds:
        raise Refusal(Code.WRONG_ROUND, f"the task halted in round {task.rounds}")
    call.publish_task(task.model_copy(update={"status": Status.READY, "failed_in_a_row": 0}))


def rebind(call: Call, message: Rebind) -> None:
    view, task = call.view, _unended(call)
    if message.serial != task.rebinds:
        raise Refusal(Code.WRONG_SERIAL, f"the next serial is {task.rebinds}")
    if message.party not in view.config.parties:
        raise Refusal(Code.BAD_ROSTER, f"the task has no party {message.party}")
    if view.party(message.credential) is not None:
        raise Refusal(Code.BAD_ROSTER, "the credential is already on the roster")
    call.writes[view.keys.party(view.credential(message.party))] = UNBOUND
    _bind(call, message.party, message.credential)
    call.publish_task(task.model_copy(update={"rebinds": task.rebinds + 1}))
