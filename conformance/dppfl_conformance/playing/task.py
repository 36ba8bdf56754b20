"""A task played on the reference, from which cases are taken."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

import numpy as np

from dppfl_conformance import samples
from dppfl_conformance.cases import Case
from dppfl_conformance.comparison.deciding_rules import rule_of_answer
from dppfl_conformance.playing.script import Script
from dppfl_conformance.playing.tampering import Tampering
from dppfl_conformance.reference_answers import case_of
from dppfl_reference import Board, ClientInput, Party, TaskState, client_step, member_step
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
    serialize,
)
from dppfl_spec import operations as ops

_MOST_KEYS = 12
"""A case holds the keys of all its clients up to this many, to tell whose envelope is whose."""


class Position(TypedDict):
    task: bytes
    round: int
    step: int


class _Updates(dict[int, list[float]]):
    """Made when first asked for, since most clients of a large task never upload."""

    def __init__(self, length: int) -> None:
        self._length = length

    def __missing__(self, client: int) -> list[float]:
        return self.setdefault(client, samples.reals(f"update {client}", self._length, 2))


class PlayedTask:
    """Plays every party of one task. Several may write to one `script`, and share credentials.

    The last of the `credentials` is a stranger's, who is not on the roster.
    """

    def __init__(
        self, config: Config, script: Script | None = None, credentials: Sequence[bytes] = ()
    ) -> None:
        self.config = config
        self.id = config.task_id
        self.stranger = len(config.parties)
        own = (samples.noise(f"credential {n}") for n in range(self.stranger + 1))
        self.credentials = tuple(credentials or own)
        self.script = script or Script(self.id)
        self.script.enrol(self.credentials)
        self.model_digest = config.initial_model_digest
        self.updates: dict[int, list[float]] = _Updates(config.parameters)
        self.correct = {c: (7 * c + 3) % (config.validation_size + 1) for c in config.clients}
        self.willingness: dict[int, dict[int, int]] = {}
        self.seeds: dict[int, bytes] = {}
        self._board: tuple[int, Board] = 0, {}

    @property
    def state(self) -> TaskState:
        return self.script.contract.tasks[self.id]

    @property
    def round(self) -> Round:
        return self.state.round(self.state.task.rounds)

    @property
    def position(self) -> Position:
        return Position(task=self.id, round=self.round.number, step=self.round.step)

    def party(self, index: int) -> Party:
        # One seed for all attempts: only the context then keeps their secrets apart.
        seed = self.seeds.get(index) or samples.noise(f"seed {index}")
        accepted = len(self.state.messages)
        if self._board[0] != accepted:
            self._board = accepted, self.state.board(self.round)
        return Party(self.config, self.round, self._board[1], index, seed)

    def honest(self, index: int) -> list[Outgoing]:
        if index in self.config.members:
            return member_step(self.party(index))
        update, row = np.array(self.updates[index]), self.willingness.get(index, {})
        own = ClientInput(self.model_digest, update, self.correct[index], row)
        return client_step(self.party(index), own)

    def send(
        self, sender: int, sent: Outgoing | Message | bytes, payload: bytes = b""
    ) -> ops.StepResult:
        if isinstance(sent, Outgoing):
            payload, sent = sent.payload, sent.message
        data = sent if isinstance(sent, bytes) else serialize(sent)
        return self.script.send(self.credentials[sender], data, payload)

    def note(self, catches: str, *rules: str) -> None:
        self.script.note(catches, *rules)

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
        self.note(catches, rule_of_answer(self.script.steps[-1].message, code), *rules)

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
        if self.id not in self.script.contract.tasks:
            self.accept(self.config.operator, self.creation())
        self.accept(self.config.coordinator, self.opening(invited))

    def speech(self, index: int, tampering: Tampering | None = None) -> Sequence[Outgoing]:
        outgoing = self.honest(index)
        return tampering(self.party(index), outgoing) if tampering and outgoing else outgoing

    def speak(self, index: int, tampering: Tampering | None = None) -> None:
        for item in self.speech(index, tampering):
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
        spoken = {n: self.speech(n, (tampering or {}).get(n)) for n in self.round.expected}
        for index, outgoing in spoken.items():
            for item in outgoing:
                self.accept(index, item)
        self.move_on()

    def until(self, phase: Phase) -> None:
        while self.round.phase is not phase:
            self.turn()

    def contract_case(self, name: str, catches: str, *rules: str) -> Case:
        return self.script.case(name, self.config.profile, catches, *rules)

    def skip_to_round(self, number: int) -> None:
        """For the roles alone, which see one header: no script leads to this state."""
        self.accept(self.config.operator, self.creation())
        self.state.task = self.state.task.model_copy(update={"rounds": number - 1})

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
        included = party.round.included
        if len(included) > _MOST_KEYS:
            included = next((group for group in party.round.groups if index in group), ())
        readers = (*included, *party.round.members) if seals else ()
        keys = {other: self.party(other).secret("attempt key") for other in readers}
        operation = ops.CLIENT if index in self.config.clients else ops.MEMBER
        return case_of(operation, given, name, rules, catches, keys)
