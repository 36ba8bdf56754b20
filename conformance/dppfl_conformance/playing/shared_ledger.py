"""A ledger's long life: several tasks in step, with shared parties, mishaps and stray messages."""

from collections.abc import Sequence

from dppfl_conformance.playing.hollow_task import HollowTask
from dppfl_conformance.playing.scattering import scatter_inputs, scattered_config
from dppfl_conformance.playing.script import Script
from dppfl_conformance.playing.strays import stray
from dppfl_conformance.playing.tampering import (
    Tampering,
    declines,
    sets,
    shifts,
    silent,
    unfinished,
)
from dppfl_conformance.samples import Dice, noise
from dppfl_spec import (
    MODULUS,
    Abandon,
    End,
    Message,
    Outgoing,
    Phase,
    Profile,
    Rebind,
    Resume,
    Status,
    serialize,
)

_REGULARS = 15


class SharedLedger:
    def __init__(self, name: str, profile: Profile, tasks: int, most_clients: int) -> None:
        self.dice = dice = Dice(name)
        extra = max(most_clients - 14, 0)
        configs = [
            scattered_config(
                dice, f"{name} {n}", profile, dice.between(6, 14) + (0 if n else extra)
            )
            for n in range(tasks)
        ]
        self.script = Script(configs[0].task_id, read_every=7)
        self.pool = [noise(f"party {n}") for n in range(max(len(c.parties) for c in configs) + 2)]
        self.script.enrol(self.pool)
        self.tasks: list[HollowTask] = []
        self.regulars: dict[bytes, Sequence[int]] = {}
        for config in configs:
            credentials = dice.shuffled(self.pool[: len(config.parties) + 1])
            task = HollowTask(config, self.script, credentials)
            task.accept(config.operator, task.creation())
            self.tasks.append(task)
            self.regulars[task.id] = dice.some(config.clients, _REGULARS)

    def play(self, steps: int) -> Script:
        while len(self.script.steps) < steps:
            self._turn()
        for task in self.tasks:
            self._send(task, task.config.operator, End(task=task.id))
        for _ in range(steps // 50):
            stray(self.dice, self.script, self.dice.pick(self.tasks))
        return self.script

    def _send(self, task: HollowTask, party: int, sent: Outgoing | Message) -> bool:
        sent = sent if isinstance(sent, Outgoing) else Outgoing(sent)
        if self.dice.one_in(12):
            stray(self.dice, self.script, task, (party, sent))
        credential = task.state.credentials[party]
        return not self.script.send(credential, serialize(sent.message), sent.payload).error

    def _turn(self) -> None:
        """One phase of each task. Parties speak, and their chunks come, in any order."""
        dice, chunks, others = self.dice, [], []
        for task in self.tasks:
            self._operate(task)
        running = [task for task in self.tasks if task.state.task.status is Status.RUNNING]
        for task in running:
            odds = dice.pick([1000, 1000, 12, 7, 4])
            for party in task.round.expected:
                mishap = self._mishap(task) if dice.one_in(odds) else None
                if outgoing := task.speech(party, mishap):
                    chunks += [(task, party, item) for item in outgoing[:-1]]
                    others.append((task, party, outgoing[-1]))
        for task, party, item in (*dice.shuffled(chunks), *dice.shuffled(others)):
            self._send(task, party, item)
        for task in running:
            self._move_on(task)

    def _mishap(self, task: HollowTask) -> Tampering:
        dice, round = self.dice, task.round
        match round.phase:
            case Phase.UPLOAD:
                return dice.pick([silent, unfinished, declines])
            case Phase.VERIFY:
                named = dice.some(round.included[::2], dice.between(1, 3))
                return dice.pick([silent, sets(named=named), sets(named=named)])
            case Phase.RELEASE:
                by, chunk = dice.pick([1, 1, MODULUS - 1]), dice.below(task.config.chunk_count)
                return dice.pick([silent, unfinished, shifts(by, chunk), shifts(by, chunk, 0)])
            case _:
                return silent

    def _move_on(self, task: HollowTask) -> None:
        dice, config = self.dice, task.config
        close, *sums, advance = task.closing()
        self._send(task, dice.pick(config.parties), close)
        if self._send(task, config.coordinator, close):
            for message in (*dice.shuffled(sums), advance):
                self._send(task, dice.pick(config.parties), message)
        elif dice.one_in(2):
            self._send(task, config.operator, Abandon(task=task.id, round=task.round.number))

    def _operate(self, task: HollowTask) -> None:
        dice, config, record = self.dice, task.config, task.state.task
        if dice.one_in(12):
            free = [other for other in self.pool if other not in task.state.credentials]
            party = dice.pick([*self.regulars[task.id], *config.parties[config.members[0] :]])
            credential = dice.pick(free)
            rebind = Rebind(task=task.id, serial=record.rebinds, party=party, credential=credential)
            self._send(task, config.operator, rebind)
        if record.status is Status.READY:
            limit = config.bound * dice.between(2, config.max_participants)
            task.sums = dice.pick([*[()] * 6, (0, limit), (1, -limit)])
            invited = scatter_inputs(dice, task, self.regulars[task.id])
            self._send(task, config.coordinator, task.opening(invited))
        elif record.status is not Status.RUNNING:
            self._send(task, config.operator, Resume(task=task.id, round=record.rounds))
        elif dice.one_in(60):
            self._send(task, config.operator, Abandon(task=task.id, round=record.rounds))
