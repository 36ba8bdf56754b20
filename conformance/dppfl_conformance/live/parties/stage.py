"""What a scenario is handed: a way to set up plays."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from dppfl_conformance.live.parties import stores
from dppfl_conformance.live.parties.play import NO_TIMER, Play
from dppfl_conformance.live.session import Session
from dppfl_conformance.live.task import Task
from dppfl_spec import Profile


@dataclass(frozen=True)
class Stage:
    session: Session
    label: str
    profile: Profile
    opened: ExitStack

    def prepare(
        self,
        rounds: int,
        *,
        folder: Path | None = None,
        fresh_batches: bool = True,
        phase_ms: int = NO_TIMER,
        **settings: int,
    ) -> Play:
        """A play that the party has not been told of. All of a stage's have the same task id."""
        task = Task(self.label, self.profile, **settings)
        folder = folder or self.session.new_folder()
        play = Play(self.session, task, folder, rounds, fresh_batches, phase_ms)
        self.opened.callback(play.network.close)
        return play

    def start(
        self, rounds: int, *, fresh_batches: bool = True, phase_ms: int = NO_TIMER, **settings: int
    ) -> Play:
        play = self.prepare(
            rounds, folder=None, fresh_batches=fresh_batches, phase_ms=phase_ms, **settings
        )
        play.start()
        return play

    def copy_of(self, folder: Path) -> Path:
        stores.copy(folder, target := self.session.new_folder())
        return target
