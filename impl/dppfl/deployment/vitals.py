"""How this process's party is doing. The runners write it, and `monitoring` shows it."""

import time
from dataclasses import dataclass, field

from dppfl_spec import Outcome, Round


@dataclass
class Vitals:
    outcomes: dict[Outcome, int] = field(
        default_factory=lambda: {each: 0 for each in Outcome if each is not Outcome.PENDING}
    )
    round: int = 0
    finished_at: float = 0
    is_ledger_away: bool = False
    retries: int = 0

    def finished(self, round: Round) -> None:
        self.outcomes[round.outcome] += 1
        self.round, self.finished_at = round.number, time.time()


VITALS = Vitals()
