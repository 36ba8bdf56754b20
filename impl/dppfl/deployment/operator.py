"""What the operator does to a task. Each is safe to repeat after an unknown outcome."""

from dppfl.deployment.connection import Link
from dppfl.deployment.taskfile import credentials_of
from dppfl.errors import DppflError, InputError
from dppfl.party.step import log
from dppfl.protocol.interface import TaskView
from dppfl_spec import Abandon, Code, End, Rebind, Refusal, Resume, Role, Status


class Operator(Link):
    def create(self) -> None:
        credentials = credentials_of(self.task, self.path)
        if self.credential != credentials[self.config.operator]:
            raise InputError(f"the task is created with the key of {self.task.operator.name}")
        try:
            self.sender.create(credentials)
        except Refusal as refusal:
            if refusal.code is not Code.CONFLICT:
                raise
            rebind = self.command("rebind", "--party", "NAME", "--credential", "NEW")
            raise DppflError(
                "a task with these settings is already on the ledger, with other credentials: give "
                f"this one another name, or if that task is yours, use {rebind}"
            ) from None
        if self.config.quorum == self.config.committee_size:
            log.warning(
                "warning: this committee can spare no member. If one is lost, rounds fail or wait "
                "for the operator. A task with more members or a lower threshold can spare one"
            )

    def abandon(self, number: int) -> None:
        if not 1 <= number <= self._own_view().task().rounds:
            raise InputError(f"round {number} has not been opened")
        self.sender.send(Abandon(task=self.config.task_id, round=number))

    def resume(self) -> None:
        self.sender.send(Resume(task=self.config.task_id, round=self._own_view().task().rounds))

    def rebind(self, name: str, credential: bytes) -> None:
        view, party = self._own_view(), self.index_of(name)
        if view.credentials_held()[party][-1] != credential:
            task, serial = view.task_id, view.task().rebinds
            self.sender.send(Rebind(task=task, serial=serial, party=party, credential=credential))

    def end(self) -> None:
        if (task := self._own_view().task()).status is Status.RUNNING:
            raise DppflError(
                f"round {task.rounds} is running: stop the coordinator and abandon the round first"
            )
        self.sender.send(End(task=self.config.task_id))

    def _own_view(self) -> TaskView:
        self.index_as(view := self.view(), Role.OPERATOR)
        return view
