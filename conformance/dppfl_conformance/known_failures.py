"""The file that lists checks which are expected to fail for now."""

from collections.abc import Sequence
from pathlib import Path

from dppfl_conformance.cases import read_text


def read_known_failures(path: Path) -> Sequence[str]:
    """One name or pattern a line. `#` starts a comment."""
    entries = (line.partition("#")[0].strip() for line in read_text(path).splitlines())
    return [entry for entry in entries if entry]
