"""All that the roles and the contract know of a profile."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from dppfl.protocol.v1.attempt import Board, Secrets
from dppfl.suites.backend import Backend, Elements
from dppfl_spec import Phase, Submission


@dataclass(frozen=True)
class Examination:
    """What a member finds. `release` may be called only if nobody is named."""

    named: tuple[int, ...]
    release: Callable[[], Elements]


class Recovery(Protocol):
    phase_after_upload: Phase
    commitment_count: int
    escrow_bytes: int
    release_threshold: int

    def deal(
        self, board: Board, client: Secrets, backend: Backend
    ) -> tuple[tuple[bytes, ...], list[bytes]]:
        """The client's commitments, and its plaintext for each member that joined."""

    def mask_keys(self, board: Board, client: Secrets) -> list[bytes]:
        """The keys whose expansions sum to r_i."""

    def own_phase(self, board: Board, party: Secrets) -> list[Submission]:
        """The party's message in a phase that only this profile has."""

    def examine(self, board: Board, member: Secrets, backend: Backend) -> Examination: ...
