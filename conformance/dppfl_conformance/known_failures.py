"""The file that lists checks which are expected to fail for now."""

from collections.abc import Sequence
from pathlib import Path

from dppfl_conformance.cases import read_text

_MAX_BYTES = 2**20


def read_known_failures(path: Path) -> Sequence[str]:
    """One name or pattern a line. `#` starts a comment."""
    lines = read_text(path, _MAX_BYTES).splitlines()
    entries = dict.fromkeys(line.partition("#")[0].strip() for line in lines)
    return [entry for entry in entries if entry]
