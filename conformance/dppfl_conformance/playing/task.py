"""A small task played on the reference, from which cases are taken."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

import numpy as np

from dppfl_conformance import samples
from dppfl_conformance.cases import Case, Note
from dppfl_conformance.comparison.deciding_rules import rule_of_answer, rules_of_advance
from dppfl_conformance.playing.tampering import Tampering
from dppfl_conformance.reference_answers import case_of
from dppfl_reference import ClientInput, Contract, Party, TaskState, client_step, member_step
from dppfl_reference.v1.operations import attempt, observe
from dppfl_spec import (
    Advance,
    Close,
    Code,
    Config,
    Control,
    Create,
    Message,
    OpenRound,
    Outgoing,
    Phase,
    Round,
    Sum,
    Transaction,
    serialize,
)
from dppfl_spec import operations as ops
from dppfl_spec.operations.lines import dump


class Position(TypedDict):
    task: bytes
    round: int
    step: int


class PlayedTask:
    """Records every transaction with the reference's answer, as a script for `contract`."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.id = config.task_id
        self.stranger = len(config.parties)
        self.credentials = tuple(samples.noise(f"credential {n}") for n in range(self.stranger + 1))
        self.contract = Contract()
        self.steps: list[ops.Step] = []
        self.results: list[ops.StepResult] = []
        self.notes: dict[int, Note] = {}
        self.model_digest = config.initial_model_digest
        self.updates = {
            client: samples.reals(f"update {client}", config.parameters, 2)
            for client in config.clients
        }
        self.correct = {c: (7 * c + 3) % (config.validation_size + 1) for c in config.clients}
        self.willingness: dict[int, dict[int, int]] = {}

    @property
    def state(self) -> TaskState:
        return self.contract.tasks[self.id]

    @property
    def round(self) -> Round:
        return self.state.round(self.state.task.rounds)

    @property
    def position(self) -> Position:
        return Position(task=self.id, round=self.round.number, step=self.round.step)

    def party(self, index: int) -> Party:
        # One seed for all attempts: only the context then keeps their secrets apart.
        seed = samples.noise(f"seed {index}")
        return Party(self.config, self.round, self.state.board(self.round), index, seed)

    def honest(self, index: int) -> list[Outgoing]:
        if index in self.config.members:
            return member_step(self.party(index))
        update, row = np.array(self.updates[index]), self.willingness.get(index, {})
        own = ClientInput(self.model_digest, update, self.correct[index], row)
        return client_step(self.party(index), own)

    def send(
        self, sender: int, sent: Outgoing | Message | bytes, payload: bytes = b""
    ) -> ops.StepResult:
        """Record one step. The state is read after every refusal and most changes."""
        if isinstance(sent, Outgoing):
            payload, sent = sent.payload, sent.message
        data = sent if isinstance(sent, bytes) else serialize(sent)
        before = observe(self.contract, self.id)
        result = attempt(self.contract, Transaction(self.credentials[sender], data, payload))
        after = observe(self.contract, self.id)
        moved = (before.task, before.round) != (after.task, after.round)
        read = result.error is not None or (moved and not isinstance(sent, Close))
        self.steps.append(ops.Step(sender=sender, message=data, payload=payload, read=read))
        self.results.append(result.model_copy(update={"state": after if read else None}))
        if before.round and after.round and before.round.step < after.round.step:
            self.note("", *rules_of_advance(before.round, after.round))
        return result

    def note(self, catches: str, *rules: str) -> None:
        """Say what the last step tests. Its rules come before any that it already had."""
        step = len(self.steps) - 1
        known = self.notes[step].rules if step in self.notes else ()
        if not rules and not known:
            rules = (rule_of_answer(self.steps[step].message, self.results[step].error),)
        rules = tuple(dict.fromkeys((*rules, *known)))
        self.notes[step] = Note(step=step, rules=rules, catches=catches)

    def accept(self, sender: int, sent: Outgoing | Message, catches: str = "", *rules: str) -> None:
        result = self.send(sender, sent)
        assert result.error is None, f"the reference refused with {result.error}"
        if catches:
            self.note(catches, *rules)

    def refuse(
        self, code: Code, sender: int, sent: Outgoing | Message | bytes, catches: str, *rules: str
    ) -> None:
        result = self.send(sender, sent)
        assert result.error is code, f"{catches}: the reference answered {result.error}"
        self.note(catches, rule_of_answer(self.steps[-1].message, code), *rules)

    def creation(self) -> Create:
        return Create(config=self.config, credentials=self.credentials[: self.stranger])

    def opening(self, invited: Sequence[int] | None = None) -> OpenRound:
        return OpenRound(
            task=self.id,
            round=self.state.task.rounds + 1,
            model_digest=self.model_digest,
            invited=tuple(invited or self.config.clients[: self.config.max_participants]),
        )

    def start(self, invited: Sequence[int] | None = None) -> None:
        """Open the next round, creating the task first if need be."""
        if self.id not in self.contract.tasks:
            self.accept(self.config.operator, self.creation())
        self.accept(self.config.coordinator, self.opening(invited))

    def speak(self, index: int, tampering: Tampering | None = None) -> None:
        outgoing = self.honest(index)
        for item in tampering(self.party(index), outgoing) if tampering and outgoing else outgoing:
            self.accept(index, item)

    def closing(self) -> list[Control]:
        """The messages that take the round out of its current phase."""
        chunks = self.config.chunk_count if self.round.phase is Phase.RELEASE else 0
        sums = [Sum(**self.position, index=index) for index in range(chunks)]
        return [Close(**self.position), *sums, Advance(**self.position)]

    def move_on(self) -> None:
        for message in self.closing():
            self.accept(self.config.coordinator, message)

    def turn(self, tampering: Mapping[int, Tampering] | None = None) -> None:
        """Everyone who is still due speaks, and the round moves on."""
        for index in self.round.expected:
            self.speak(index, (tampering or {}).get(index))
        self.move_on()

    def until(self, phase: Phase) -> None:
        while self.round.phase is not phase:
            self.turn()

    def contract_case(self, name: str, catches: str, *rules: str) -> Case:
        # A case always ends on a read, so that no change goes unseen.
        steps = [*self.steps[:-1], self.steps[-1].model_copy(update={"read": True})]
        last = self.results[-1].model_copy(update={"state": observe(self.contract, self.id)})
        noted = (rule for note in self.notes.values() if note.catches for rule in note.rules)
        script = ops.ContractInput(task=self.id, credentials=self.credentials, steps=tuple(steps))
        return Case(
            name=f"contract/{name}",
            op="contract",
            profile=self.config.profile,
            rules=tuple(dict.fromkeys((*rules, *noted))),
            catches=catches,
            input=dump(script),
            output=dump(ops.ContractOutput(results=(*self.results[:-1], last))),
            notes=tuple(self.notes.values()),
        )

    def role_case(self, index: int, name: str, catches: str, *rules: str) -> Case:
        """What one party should send now."""
        party = self.party(index)
        board = [ops.Posted(sender=n, message=serialize(m)) for (_, n), m in party.board.items()]
        given = ops.MemberInput(
            config=self.config, round=party.round, board=tuple(board), index=index, seed=party.seed
        )
        if index in self.config.clients:
            given = ops.ClientInput(
                **dict(given),
                model_digest=self.model_digest,
                update=samples.floats(self.updates[index]),
                correct=self.correct[index],
                willingness=self.willingness.get(index, {}),
            )
        seals = party.round.phase in (Phase.DEAL, Phase.OPEN, Phase.RECOVER)
        readers = (*party.round.included, *party.round.members) if seals else ()
        keys = {other: self.party(other).secret("attempt key") for other in readers}
        operation = ops.CLIENT if index in self.config.clients else ops.MEMBER
        return case_of(operation, given, name, rules, catches, keys)
