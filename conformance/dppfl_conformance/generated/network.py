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
from dppfl_conformance.generated.rounds import Plot, plots
from dppfl_conformance.tampering import edited, shifts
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

    def __init__(self, plot: Plot) -> None:
        self.stage = plot.staged()
        self.config = plot.config
        self.in_flight: list[tuple[int, Outgoing]] = []

    def _send(self, party: int, sent: Outgoing | Message) -> None:
        stage = self.stage
        credential = stage.state.credentials[party]
        is_known = credential in stage.credentials  # A corrupted Rebind can name anyone.
        stage.send(stage.credentials.index(credential) if is_known else stage.stranger, sent)

    def _next(self) -> list[tuple[int, Outgoing]]:
        """What honest parties would send now."""
        stage, coordinator = self.stage, self.config.coordinator
        if stage.round.phase is Phase.DONE:
            return [(coordinator, Outgoing(stage.opening()))]
        stage.model_digest = stage.round.model_digest  # A corrupted OpenRound can name any.
        spoken = [(party, item) for party in stage.round.expected for item in stage.honest(party)]
        return spoken + [(coordinator, Outgoing(message)) for message in stage.closing()]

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
        step = self.stage.steps[-1 - choice % len(self.stage.steps)]
        self.stage.send(step.sender, step.message, step.payload)

    def impersonate(self, choice: int, other: int) -> None:
        self.stage.send(other % len(self.stage.credentials), self._pending(choice)[1])

    def corrupt_bit(self, choice: int, other: int) -> None:
        party, item = self._pending(choice)
        data, length = bytearray(serialize(item.message) + item.payload), len(item.payload)
        data[other // 8 % len(data)] ^= 1 << other % 8
        self.stage.send(party, bytes(data[: len(data) - length]), bytes(data[len(data) - length :]))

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
        stage, round = self.stage, self.stage.round
        if round.phase in (Phase.UPLOAD, Phase.RELEASE):
            party = round.expected[choice % len(round.expected)]
            if len(outgoing := stage.honest(party)) > 1:
                for item in shifts(1 << other % 31)(stage.party(party), outgoing):
                    self._send(party, item)

    def operate(self, choice: int, other: int) -> None:
        stage, task = self.stage, self.stage.state.task
        party, spare = other % len(stage.credentials), stage.credentials[stage.stranger]
        messages = [
            Abandon(task=stage.id, round=task.rounds),
            Resume(task=stage.id, round=task.rounds),
            Rebind(task=stage.id, serial=task.rebinds, party=party, credential=spare),
            End(task=stage.id),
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
    plot: Plot
    events: Sequence[Event]

    def case(self, name: str) -> Case:
        network = Network(self.plot)
        for event, choice, other in self.events:
            event(network, choice, other)
        return network.stage.contract_case(name, "")


@st.composite
def histories(draw: DrawFn, profile: Profile) -> History:
    event = st.tuples(st.sampled_from(_KINDS), st.integers(0, 63), st.integers(0, 4095))
    # Hypothesis's lists are mostly short, and a round takes six events to reach its end.
    fewest = draw(st.integers(0, _MOST_EVENTS))
    events = draw(st.lists(event, min_size=fewest, max_size=_MOST_EVENTS))
    return History(draw(plots(profile)), events)
