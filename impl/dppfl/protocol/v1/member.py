"""The committee member."""

from dppfl.protocol.v1.attempt import Board, Player
from dppfl.protocol.v1.recovery import recovery_for
from dppfl.protocol.v1.recovery.interface import Examination
from dppfl_spec import MemberJoin, Outgoing, Phase, Release, ReleaseChunk, Verdict


class Member(Player):
    _examined: tuple[bytes, Examination] | None = None

    def step(self, board: Board) -> list[Outgoing]:
        if not board.is_due(self._secrets.party):
            return []
        phase = board.round.phase
        if phase is Phase.JOIN:
            return [Outgoing(MemberJoin(**board.address, key=self._secrets.public_key(board)))]
        if phase is Phase.VERIFY:
            return [Outgoing(Verdict(**board.address, named=self._examine(board).named))]
        if phase is Phase.RELEASE:
            return self._release(board)
        return list(map(Outgoing, recovery_for(board.config).own_phase(board, self._secrets)))

    def _examine(self, board: Board) -> Examination:
        """Kept from VERIFY for RELEASE, since checking the masks has already summed them."""
        if self._examined is None or self._examined[0] != board.context:
            found = recovery_for(board.config).examine(board, self._secrets, self._backend)
            self._examined = board.context, found
        return self._examined[1]

    def _release(self, board: Board) -> list[Outgoing]:
        examination = self._examine(board)
        if examination.named:
            return []
        chunks, manifest = board.in_chunks(ReleaseChunk, examination.release())
        return [*chunks, Outgoing(Release(**board.address, manifest=manifest))]
