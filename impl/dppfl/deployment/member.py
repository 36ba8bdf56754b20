"""One committee member. It holds no model and no data."""

from collections.abc import Iterator

from dppfl.deployment.runner import Speaker
from dppfl.protocol.v1.attempt import Board
from dppfl.protocol.v1.member import Member
from dppfl.suites.cpu import CpuBackend
from dppfl_spec import Outcome, Outgoing, Role


class MemberRunner(Speaker):
    """A member of a deployed task's committee. Use it in a `with` block, from one thread."""

    _ROLE = Role.MEMBER

    def rounds(self, start: int | None = None) -> Iterator[int]:
        """With nothing to catch up on, a member starts at the latest round."""
        latest = min(self._view.task().rounds, self._link.task.rounds)
        return super().rounds(max(latest, 1) if start is None else start)

    def play(self, number: int) -> Outcome:
        """Serve in a round until it is over."""
        # An attempt keeps its role, which has summed the masks for RELEASE while verifying them.
        roles: dict[bytes, Member] = {}

        def compose(board: Board, seed: bytes) -> list[Outgoing]:
            if seed not in roles:
                roles.clear()
                roles[seed] = Member(self._index, seed, CpuBackend())
            return roles[seed].step(board)

        return self._follow(number, compose, None).outcome
