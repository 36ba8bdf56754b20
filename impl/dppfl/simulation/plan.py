"""The script of one simulated round."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from dppfl.protocol.interface import Contribution
from dppfl_spec import Config, OpenRound, Phase

_ORDER = {phase: position for position, phase in enumerate(Phase)}


@dataclass(frozen=True)
class RoundPlan:
    number: int
    model_digest: bytes
    contribute: Callable[[int], Contribution]
    """Called with a client when it uploads, so only one update need exist at a time."""
    invited: Sequence[int] | None = None
    """All clients, unless given."""
    willingness: Mapping[int, Mapping[int, int]] = field(default_factory=dict)
    leaves: Mapping[int, Phase] = field(default_factory=dict)
    """For a client or member, the phase from which it is silent, in every attempt."""

    def opening(self, config: Config) -> OpenRound:
        invited = config.clients if self.invited is None else sorted(self.invited)
        return OpenRound(
            task=config.task_id,
            round=self.number,
            model_digest=self.model_digest,
            invited=tuple(invited),
        )

    def is_present(self, party: int, phase: Phase) -> bool:
        return _ORDER[phase] < _ORDER[self.leaves.get(party, Phase.DONE)]
