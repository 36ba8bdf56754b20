"""The mutants that are listed as equivalent, and the score that follows."""

import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mutants.trials import Fate

PASS_MARK = 0.98


def listed_as_equivalent() -> frozenset[str]:
    text = Path(__file__).with_name("equivalent.toml").read_text(encoding="utf-8")
    groups = tomllib.loads(text)["equivalent"]
    return frozenset(name for group in groups for name in group["mutants"])


@dataclass(frozen=True)
class Score:
    fates: Mapping[str, Fate]
    """Of every mutant, by name."""
    equivalent: frozenset[str]

    @property
    def survivors(self) -> list[str]:
        alive = (name for name, fate in self.fates.items() if fate is Fate.SURVIVED)
        return [name for name in alive if name not in self.equivalent]

    @property
    def stale(self) -> list[str]:
        """Listed as equivalent, but killed, or no longer a mutant."""
        return sorted(name for name in self.equivalent if self.fates.get(name) is not Fate.SURVIVED)

    @property
    def kills(self) -> Counter[Fate]:
        return Counter(fate for fate in self.fates.values() if fate is not Fate.SURVIVED)

    @property
    def share_killed(self) -> float:
        return self.kills.total() / (self.kills.total() + len(self.survivors))

    @property
    def passes(self) -> bool:
        return self.share_killed >= PASS_MARK and not self.stale

    def __str__(self) -> str:
        killed, survived = self.kills.total(), len(self.survivors)
        ways = ", ".join(f"{count} {fate}" for fate, count in self.kills.most_common())
        return "\n".join(
            [
                *(f"survived: {name}" for name in self.survivors),
                *(f"stale in equivalent.toml: {name}" for name in self.stale),
                f"mutants     {len(self.fates)}",
                f"killed      {killed} ({ways})",
                f"equivalent  {len(self.fates) - killed - survived}",
                f"survived    {survived}",
                f"score       {self.share_killed:.2%}, where {PASS_MARK:.0%} passes",
            ]
        )
