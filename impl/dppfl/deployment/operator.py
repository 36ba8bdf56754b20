"""What the operator does to a task. Each is safe to repeat after an unknown outcome."""

from dppfl.deployment.connection import Link
from dppfl.deployment.taskfile import credentials_of
from dppfl.errors import DppflError, InputError
from dppfl.protocol.interface import TaskView
from dppfl_spec import Abandon, Code, Create, End, Rebind, Refusal, Resume, Role, Status


def create(link: Link) -> None:
    credentials = credentials_of(link.task, link.path)
    if link.credential != credentials[link.config.operator]:
        raise InputError(f"the task is created with the key of {link.task.operator.name}")
    try:
        link.sender.send(Create(config=link.config, credentials=credentials))
    except Refusal as refusal:
        if refusal.code is not Code.CONFLICT:
            raise
        raise DppflError(
            "a task with these settings is already on the ledger, with other credentials: give "
            "this one another name, or if that task is yours, use `dppfl task rebind`"
        ) from None


def abandon(link: Link, number: int) -> None:
    view = _as_operator(link)
    if not 1 <= number <= view.task().rounds:
        raise InputError(f"round {number} has not been opened")
    link.sender.send(Abandon(task=view.task_id, round=number))


def resume(link: Link) -> None:
    view = _as_operator(link)
    link.sender.send(Resume(task=view.task_id, round=view.task().rounds))


def rebind(link: Link, name: str, credential: bytes) -> None:
    view, party = _as_operator(link), link.index_of(name)
    if view.credentials_held()[party][-1] != credential:
        serial = view.task().rebinds
        message = Rebind(task=view.task_id, serial=serial, party=party, credential=credential)
        link.sender.send(message)


def end(link: Link) -> None:
    view = _as_operator(link)
    if (task := view.task()).status is Status.RUNNING:
        raise DppflError(
            f"round {task.rounds} is running: stop the coordinator and abandon the round first"
        )
    link.sender.send(End(task=view.task_id))


def _as_operator(link: Link) -> TaskView:
    view = link.view()
    link.index_as(view, Role.OPERATOR)
    return view
