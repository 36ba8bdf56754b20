"""One task, with the program as one party. A scenario moves it on, step by step.

A wait for what the party owes ends in a failure only after the whole timeout. A wait for it to do
nothing may end too soon, which can miss a fault but never invents one.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import MappingProxyType

from dppfl_conformance.errors import Breakdown
from dppfl_conformance.live.parties.binding import Request
from dppfl_conformance.live.parties.conduct import Ban, Conduct
from dppfl_conformance.live.parties.loop import Loop
from dppfl_conformance.live.parties.network import Network
from dppfl_conformance.live.parties.owner import WILLINGNESS, Owner
from dppfl_conformance.live.program import read_as, reason_of
from dppfl_conformance.live.session import Session
from dppfl_conformance.live.task import Task
from dppfl_conformance.live.violations import Silence, Violation, require
from dppfl_conformance.playing.tampering import Tampering
from dppfl_spec import Message, Phase, Round, live
from dppfl_spec.live import LiveRole

NO_TIMER = 3_600_000
"""A `phase_ms` that never runs out."""

_GRACE_SECONDS = 0.1
_NOBODY: Mapping[int, Tampering] = MappingProxyType({})
_LINES: Mapping[LiveRole, Sequence[type[live.Line]]] = {
    LiveRole.CLIENT: (live.Train, live.Finished, live.Done, live.Stopped),
    LiveRole.MEMBER: (live.Done, live.Stopped),
    LiveRole.COORDINATOR: (live.Finished, live.Done, live.Stopped),
}


class Play:
    def __init__(
        self,
        session: Session,
        task: Task,
        folder: Path,
        rounds: int,
        fresh_batches: bool,
        phase_ms: int,
    ) -> None:
        self._session, self._rounds, self._phase_ms = session, rounds, phase_ms
        self.task, self.folder, self.role, config = task, folder, session.role, task.config
        seats = {LiveRole.CLIENT: config.clients[1], LiveRole.MEMBER: config.members[1]}
        self.index = seats.get(self.role, config.coordinator)
        self.coordinates = self.role is LiveRole.COORDINATOR
        self.roster = task.credentials
        """What the party is told to expect."""
        self.loop, self.owner = Loop(), Owner(task, fresh_batches)
        self.conduct = Conduct(task, self.index, self.owner, rounds, phase_ms)
        credential = task.credentials[self.index]
        self.network = Network(self.loop, task.ledger, credential, self.conduct, self.note)
        self._ending: live.Done | live.Stopped | None = None
        self._may_stop = False

    @property
    def header(self) -> Round:
        return self.task.header

    def note(self, event: str) -> None:
        place = "before round 1"
        if self.task.state.task.rounds:
            round = self.header
            place = f"round {round.number}, attempt {round.attempt}, {round.phase}"
        self._session.events.append(f"{place}: {event}")

    # The process.

    def start(self) -> None:
        self._session.program.start()
        self.note("the party is told to play")
        self._tell(
            live.Play(
                ledger=self.network.url,
                folder=str(self.folder),
                private_key=self.task.keys[self.index].private_bytes_raw(),
                index=self.index,
                task=self.task.id,
                config=self.task.config,
                roster=self.roster,
                rounds=self._rounds,
                willingness=WILLINGNESS if self.role is LiveRole.CLIENT else {},
                fresh_batches=self.owner.fresh_batches,
                phase_ms=self._phase_ms,
            )
        )

    def kill(self) -> None:
        self.note("the party is killed")
        self._session.program.kill()
        self.conduct.restarts += 1
        self.network.hang_up()

    def _tell(self, line: live.Line) -> None:
        life = self.conduct.restarts

        def hear(said: bytes | Breakdown) -> None:
            if life != self.conduct.restarts:
                return
            if isinstance(said, Breakdown):
                raise said
            self._answer(read_as(said, *_LINES[self.role]))

        self._session.program.tell(line, lambda said: self.loop.post(partial(hear, said)))

    def _answer(self, line: live.Line) -> None:
        match line:
            case live.Train():
                self.note(f"the party asks for an update for round {line.round}")
                self._tell(self.owner.train(line))
            case live.Finished():
                self.note(f"the party reports round {line.round}")
                self._tell(self.owner.finished(line))
            case live.Done():
                self.note("the party is done")
                self.owner.check_done(self._rounds, reports=self.role is not LiveRole.MEMBER)
                self._ending = line
            case live.Stopped():
                said = f"it stopped: {reason_of(line)}"
                require(self._may_stop, "a party that carries on", said)
                self._ending = line

    # Waiting.

    def until(self, condition: Callable[[], object], owed: str) -> None:
        self.network.announce()
        if not self.loop.run(condition, self._session.timeout):
            raise Silence(owed, f"nothing within {self._session.timeout:g} s")

    def settle(self, key: str | None = None) -> None:
        """Give the party its chance to act on the header, or on another key."""
        watched = key or self.task.ledger.keys.round(self.header.number)
        self.network.announce()
        is_idle = partial(self.network.is_idle_on, watched)
        self.loop.run(lambda: self._ending or is_idle(), self._session.timeout)
        self.pause(_GRACE_SECONDS)

    def pause(self, seconds: float) -> None:
        self.network.announce()
        self.loop.run(lambda: False, seconds)

    def intercept(self, kind: type[Message], skip: int = 0) -> Request:
        """The party's next message of this kind, after `skip` of them, before it takes effect."""
        caught: list[Request] = []
        usual, number = self.network.interfere, max(self.task.state.task.rounds, 1)

        def catch(request: Request) -> None:
            if isinstance(request.message, kind) and self._is_current(request.message, number):
                caught.append(request)
                if len(caught) > skip:
                    return
            usual(request)

        self.network.interfere = catch
        self.until(lambda: len(caught) > skip, f"its {kind.__name__}")
        self.network.interfere = usual
        return caught[-1]

    def _is_current(self, message: Message, number: int) -> bool:
        """False for a late repeat, which a party may send at any time."""
        place = {"round": number}
        if self.task.state.task.rounds:
            place |= {"attempt": self.header.attempt, "step": self.header.step}
        return all(getattr(message, name, value) == value for name, value in place.items())

    # The round.

    def open(self, uninvited: Collection[int] = ()) -> None:
        if self.coordinates:
            before = self.task.state.task.rounds
            self.until(lambda: self.task.state.task.rounds > before, f"OpenRound {before + 1}")
        else:
            self.task.open_round(uninvited)

    def ban(self, reason: str, rule: str) -> None:
        """The party must be silent for the rest of the round that is open."""
        self.conduct.bans[self.header.number] = Ban(reason, rule)

    def others_speak(self, tamperings: Mapping[int, Tampering] = _NOBODY) -> None:
        self.task.speak(tamperings, without=self.index)
        self.conduct.check_peers(self.header)

    def hear_party(self) -> None:
        """Wait for the client or member to say what it owes in this phase."""
        round = self.header
        if self.index not in self.task.unheard():
            return
        if round.number in self.conduct.bans:
            self.settle()
        else:
            owed = f"its message in {round.phase}"
            self.until(lambda: self.header != round or self.index not in self.task.unheard(), owed)

    def step(self, tamperings: Mapping[int, Tampering] = _NOBODY) -> None:
        """Play the rest of the current phase."""
        round = self.header
        self.others_speak(tamperings)
        if self.coordinates:
            self.until(lambda: self.header.step != round.step, f"the end of {round.phase}")
        else:
            self.hear_party()
            if self.header.step == round.step:  # Any party may close a phase that is complete.
                self.task.advance()
        if self.header.phase is Phase.DONE:
            self.conduct.check_result(self.header)

    def reach(self, phase: Phase) -> None:
        while self.header.phase is not phase:
            if self.header.phase is Phase.DONE:
                raise Violation(
                    f"a round that reaches {phase}", f"one that is {self.header.outcome}"
                )
            self.step()

    def finish_round(self) -> None:
        self.reach(Phase.DONE)

    def whole_round(self) -> None:
        self.open()
        self.finish_round()

    def skip_round(self, phase: Phase = Phase.DONE) -> None:
        """The others play up to this phase, and do not wait for the party."""
        while self.header.phase is not phase:
            self.others_speak()
            self.task.advance()

    def expect_done(self) -> None:
        self.until(lambda: self._ending, "done")

    def expect_stop(self, reason: str) -> None:
        self._may_stop = True
        self.until(lambda: self._ending, f"stopped, because {reason}")
        require(isinstance(self._ending, live.Stopped), f"stopped, because {reason}", "done")
