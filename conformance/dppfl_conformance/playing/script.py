"""Transactions put to one ledger of the reference, kept with their answers as a `contract` case."""

from collections.abc import Iterable

from dppfl_conformance.cases import Case, Note
from dppfl_conformance.comparison.deciding_rules import rule_of_answer, rules_of_advance
from dppfl_reference import Contract
from dppfl_reference.v1.operations import attempt, observe
from dppfl_spec import Close, Profile, Round, Task, Transaction
from dppfl_spec import operations as ops
from dppfl_spec.operations.lines import dump


def task_named_in(message: bytes) -> bytes:
    """Every message but `Create` begins with its task's id."""
    return message[2:34]


class Script:
    """The state of the `watched` task is read after every refusal and most changes.

    A long script sets `read_every`, and then reads only one in so many of those.
    """

    def __init__(self, watched: bytes, read_every: int = 1) -> None:
        self.watched = watched
        self.read_every = read_every
        self.contract = Contract()
        self.senders: dict[bytes, int] = {}
        self.steps: list[ops.Step] = []
        self.results: list[ops.StepResult] = []
        self.notes: dict[int, Note] = {}
        self._worth_reading = 0

    def enrol(self, credentials: Iterable[bytes]) -> None:
        for credential in credentials:
            self.senders.setdefault(credential, len(self.senders))

    def _records(self, task: bytes) -> tuple[Task | None, Round | None]:
        state = self.contract.tasks.get(task)
        return (state.task, state.rounds.get(state.task.rounds)) if state else (None, None)

    def send(self, credential: bytes, message: bytes, payload: bytes = b"") -> ops.StepResult:
        addressed = task_named_in(message)
        watched, (_, before) = self._records(self.watched), self._records(addressed)
        result = attempt(self.contract, Transaction(credential, message, payload))
        moved = watched != self._records(self.watched) and message[1] != Close.KIND
        read = result.error is not None or moved
        self._worth_reading += read
        read &= self._worth_reading % self.read_every == 0
        sender = self.senders[credential]
        self.steps.append(ops.Step(sender=sender, message=message, payload=payload, read=read))
        self.results.append(result)
        if read:
            self.read()
        _, after = self._records(addressed)
        if before and after and before.step < after.step:
            self.note("", *rules_of_advance(before, after))
        return result

    def read(self) -> None:
        """Read the state after the last step."""
        state = observe(self.contract, self.watched)
        self.steps[-1] = self.steps[-1].model_copy(update={"read": True})
        self.results[-1] = self.results[-1].model_copy(update={"state": state})

    def note(self, catches: str, *rules: str) -> None:
        """Say what the last step tests. Its rules come before any that it already had."""
        step = len(self.steps) - 1
        known = self.notes[step].rules if step in self.notes else ()
        if not rules and not known:
            rules = (rule_of_answer(self.steps[step].message, self.results[step].error),)
        rules = tuple(dict.fromkeys((*rules, *known)))
        self.notes[step] = Note(step=step, rules=rules, catches=catches)

    def case(self, name: str, profile: Profile | None, catches: str, *rules: str) -> Case:
        self.read()  # So that no change goes unseen.
        noted = (rule for note in self.notes.values() if note.catches for rule in note.rules)
        script = ops.ContractInput(
            task=self.watched, credentials=tuple(self.senders), steps=tuple(self.steps)
        )
        return Case(
            name=f"contract/{name}",
            op="contract",
            profile=profile,
            rules=tuple(dict.fromkeys((*rules, *noted))),
            catches=catches,
            input=dump(script),
            output=dump(ops.ContractOutput(results=tuple(self.results))),
            notes=tuple(self.notes.values()),
        )
