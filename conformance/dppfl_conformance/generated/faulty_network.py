"""The stateful test: a task's life over a network that drops, delays, repeats and corrupts.

Events are drawn first and then played on the reference, which is the model. The script that results
is an ordinary case of `contract`, with the state read after every refusal.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from hypothesis import strategies as st
from hypothesis.strategies import DrawFn

from dppfl_conformance.cases import Case
from dppfl_conformance.generated.rounds import RoundPlan, round_plans
from dppfl_conformance.playing.tampering import edited, shifts
from dppfl_spec import (
    Abandon,
    End,
    Message,
    Outgoing,
    Phase,
    Profile,
    Rebind,
    Resume,
    serialize,
)

_MOST_EVENTS = 30


class Network:
    """Each event takes two numbers, which choose among whatever there is to choose from."""

    def __init__(self, plan: RoundPlan) -> None:
        self.task = plan.started()
        self.config = plan.config
        self.in_flight: list[tuple[int, Outgoing]] = []

    def _send(self, party: int, sent: Outgoing | Message) -> None:
        task = self.task
        credential = task.state.credentials[party]
        is_known = credential in task.credentials  # A corrupted Rebind can name anyone.
        task.send(task.credentials.index(credential) if is_known else task.stranger, sent)

    def _next(self) -> list[tuple[int, Outgoing]]:
        """What honest parties would send now."""
        task, coordinator = self.task, self.config.coordinator
        if task.round.phase is Phase.DONE:
            return [(coordinator, Outgoing(task.opening()))]
        task.model_digest = task.round.model_digest  # A corrupted OpenRound can name any.
        spoken = [(party, item) for party in task.round.expected for item in task.honest(party)]
        return spoken + [(coordinator, Outgoing(message)) for message in task.closing()]

    def _pending(self, choice: int) -> tuple[int, Outgoing]:
        candidates = self._next()
        return candidates[choice % len(candidates)]

    def turn(self, choice: int, other: int) -> None:
        for party, item in self._next():
            self._send(party, item)

    def drop(self, choice: int, other: int) -> None:
        """A turn without one message."""
        messages = self._next()
        del messages[choice % len(messages)]
        for party, item in messages:
            self._send(party, item)

    def delay(self, choice: int, other: int) -> None:
        """A turn in which one message is held back."""
        self.in_flight.append(self._pending(choice))
        self.drop(choice, other)

    def deliver(self, choice: int, other: int) -> None:
        if self.in_flight:
            self._send(*self.in_flight.pop(choice % len(self.in_flight)))

    def reorder(self, choice: int, other: int) -> None:
        """One message overtakes all before it."""
        self._send(*self._pending(choice))

    def repeat(self, choice: int, other: int) -> None:
        step = self.task.script.steps[-1 - choice % len(self.task.script.steps)]
        self.task.send(step.sender, step.message, step.payload)

    def impersonate(self, choice: int, other: int) -> None:
        self.task.send(other % len(self.task.credentials), self._pending(choice)[1])

    def corrupt_bit(self, choice: int, other: int) -> None:
        party, item = self._pending(choice)
        data, length = bytearray(serialize(item.message) + item.payload), len(item.payload)
        data[other // 8 % len(data)] ^= 1 << other % 8
        self.task.send(party, bytes(data[: len(data) - length]), bytes(data[len(data) - length :]))

    def corrupt_field(self, choice: int, other: int) -> None:
        """An integer is off by one, or a list is one item short or long."""
        party, item = self._pending(choice)
        variants: list[dict[str, object]] = []
        for name, value in item.message:
            if isinstance(value, int):
                variants += [{name: value + 1}, {name: max(value - 1, 0)}]
            elif isinstance(value, tuple):
                variants += [{name: value[1:]}, {name: value + value[:1]}]
        self._send(party, edited(item, **variants[other % len(variants)]))

    def corrupt_vector(self, choice: int, other: int) -> None:
        """A well-formed vector with a wrong element."""
        task, round = self.task, self.task.round
        if round.phase in (Phase.UPLOAD, Phase.RELEASE):
            party = round.expected[choice % len(round.expected)]
            if len(outgoing := task.honest(party)) > 1:
                for item in shifts(1 << other % 31)(task.party(party), outgoing):
                    self._send(party, item)

    def operate(self, choice: int, other: int) -> None:
        task, record = self.task, self.task.state.task
        party, spare = other % len(task.credentials), task.credentials[task.stranger]
        messages = [
            Abandon(task=task.id, round=record.rounds),
            Resume(task=task.id, round=record.rounds),
            Rebind(task=task.id, serial=record.rebinds, party=party, credential=spare),
            End(task=task.id),
        ]
        self._send(self.config.operator, messages[choice % len(messages)])


Event: TypeAlias = tuple[Callable[[Network, int, int], None], int, int]
_KINDS = (
    *(Network.turn, Network.turn, Network.turn, Network.drop, Network.delay, Network.deliver),
    *(Network.reorder, Network.repeat, Network.impersonate, Network.operate),
    *(Network.corrupt_bit, Network.corrupt_field, Network.corrupt_vector),
)


@dataclass(frozen=True)
class History:
    plan: RoundPlan
    events: Sequence[Event]

    def case(self, name: str) -> Case:
        network = Network(self.plan)
        for event, choice, other in self.events:
            event(network, choice, other)
        return network.task.contract_case(name, "")


@st.composite
def histories(draw: DrawFn, profile: Profile) -> History:
    event = st.tuples(st.sampled_from(_KINDS), st.integers(0, 63), st.integers(0, 4095))
    # Hypothesis's lists are mostly short, and a round takes six events to reach its end.
    fewest = draw(st.integers(0, _MOST_EVENTS))
    events = draw(st.lists(event, min_size=fewest, max_size=_MOST_EVENTS))
    return History(draw(round_plans(profile)), events)
