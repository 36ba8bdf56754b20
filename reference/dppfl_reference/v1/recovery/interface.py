"""All that the roles and the contract know of a profile."""

from typing import Protocol

from dppfl_reference.v1.party import Party
from dppfl_spec import Phase, Submission
from dppfl_spec.equations import Vector


class Recovery(Protocol):
    phase_after_upload: Phase
    commitment_count: int
    escrow_bytes: int
    release_threshold: int
    """Releases are Shamir shares of R with this threshold. With 1, each is R itself."""

    def mask(self, client: Party) -> Vector:
        """r_i."""

    def commitments(self, client: Party) -> tuple[bytes, ...]: ...

    def escrow(self, client: Party, member: int) -> bytes:
        """What the client deals to one member."""

    def own_phase(self, party: Party) -> list[Submission]:
        """The party's message in a phase that only this profile has."""

    def contribution(self, member: Party, client: int) -> Vector | None:
        """The client's term in the member's release, or None if it is bad or lost."""
