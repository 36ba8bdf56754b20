"""Writing reports and failed cases to disk."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from dppfl_conformance.cases import Case, to_text
from dppfl_conformance.results import Report, Verdict


def write_whole(path: Path, text: str) -> None:
    """A full disk, Ctrl-C or a second run leaves the old file or the new one, never a part."""
    if path.is_symlink() or (path.exists() and not path.is_file()):  # Such as /dev/stdout.
        path.write_text(text, encoding="utf-8")
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(text, encoding="utf-8", newline="\n")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def save_case(case: Case, folder: Path) -> Path:
    path = folder / f"{re.sub(r'[^A-Za-z0-9_-]+', '.', case.name)}.json"
    write_whole(path, to_text([case]))
    return path


def replay_command(path: Path, command: Sequence[str], flags: Sequence[str]) -> str:
    return shlex.join(["dppfl-conformance", "replay", str(path), *flags, "--", *command])


def save_failures(
    report: Report, folder: Path, command: Sequence[str], flags: Sequence[str]
) -> dict[str, str]:
    """By the name of each failed check, the command that replays its case."""
    return {
        result.name: replay_command(save_case(result.failure.case, folder), command, flags)
        for result in report.having(Verdict.FAILED)
        if result.failure
    }
