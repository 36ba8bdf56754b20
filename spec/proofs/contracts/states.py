"""A state of the search: a contract, and what has been sent to it so far."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from dppfl_reference.v1.party import Board
from dppfl_spec import Advance, Chunk, Close, Control, Phase, Round, Submission, Sum

from ..claims import demand
from .machines import Machine, creation
from .small_task import Move, Scope


@dataclass(frozen=True)
class State:
    scope: Scope
    machine: Machine
    accepted: tuple[Move, ...] = ()
    offered: tuple[Move, ...] = ()
    """Every unsteady message so far. None is ever withdrawn, so each may come late, or again."""

    @classmethod
    def first(cls, scope: Scope, kind: type[Machine]) -> Self:
        created = kind(scope.config).after(creation(scope.config))
        opened = created and created.after(scope.opening(1))
        assert opened is not None
        return cls(scope, opened)._entering_phase()

    @cached_property
    def round(self) -> Round:
        return self.machine.round()

    @cached_property
    def board(self) -> Board:
        return {
            (move.message.PHASE, move.sender): move.message
            for move in self._this_attempt()
            if isinstance(move.message, Submission) and not isinstance(move.message, Chunk)
        }

    @cached_property
    def key(self) -> Hashable:
        """States are merged if they differ only in the step's number or in an earlier attempt."""
        header = self.round.model_copy(update={"step": 0, "losses": (), "aborts": ()})
        summed = frozenset(
            move.message.index
            for move in self.accepted
            if isinstance(move.message, Sum) and move.message.step == self.round.step
        )
        return header, summed, frozenset(self._this_attempt())

    def _this_attempt(self) -> list[Move]:
        return [
            move
            for move in self.accepted
            if isinstance(move.message, Submission) and move.message.attempt == self.round.attempt
        ]

    def moves(self) -> list[Move]:
        """What was offered, the controls of this step, and again those of the step before."""
        config, round = self.scope.config, self.round
        task, step = round.task, round.step
        controls = [
            Close(task=task, round=1, step=step),
            *(Sum(task=task, round=1, step=step, index=k) for k in range(config.chunk_count)),
            Advance(task=task, round=1, step=step),
        ]
        earlier = [
            move
            for move in self.accepted
            if isinstance(move.message, Control) and move.message.step == step - 1
        ]
        return [*self.offered, *(Move.of(config.coordinator, each) for each in controls), *earlier]

    def after(self, move: Move) -> Self | None:
        machine = self.machine.after(move)
        if machine is None:
            return None
        return replace(self, machine=machine, accepted=(*self.accepted, move))

    def settled(self) -> Self:
        """After an advance, the steady parties speak, and the others' messages are on offer."""
        has_advanced = isinstance(self.accepted[-1].message, Advance)
        return self._entering_phase() if has_advanced else self

    def _entering_phase(self) -> Self:
        round, scope, state = self.round, self.scope, self
        if round.phase is Phase.RELEASE and round.tallied:
            return self  # It has reopened, and the releases are already on offer.
        offered = list(self.offered)
        for party in round.expected:
            for move in scope.moves(round, self.board, party):
                if not scope.is_steady(move, round.phase):
                    offered.append(move)
                    continue
                following = state.after(move)
                demand(following, f"dead end: an honest {move} was refused")
                state = following or state
        return replace(state, offered=tuple(offered))
