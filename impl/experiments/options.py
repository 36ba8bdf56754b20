"""What the command line tells an experiment."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    out: Path
    quick: bool = False
    data_dir: Path | None = None

    @property
    def dataset(self) -> str:
        return "digits" if self.quick else "mnist"
