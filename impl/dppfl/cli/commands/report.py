"""dppfl report"""

import re
from pathlib import Path
from typing import Annotated

import typer

from dppfl.errors import DppflError, InputError


def report(
    path: Annotated[Path, typer.Argument(help="A run's folder.")],
    out: Annotated[
        Path | None, typer.Option(help="The .html file to write. Else report.html in the folder.")
    ] = None,
    rounds: Annotated[
        str | None, typer.Option(help="Cover only these rounds, such as 7 or 100-150.")
    ] = None,
    no_audit: Annotated[
        bool, typer.Option("--no-audit", help="Skip the audit, which is slow for a long run.")
    ] = False,
) -> None:
    """Audit a run, and write its metrics and the result as one HTML page."""
    first, last = (1, None) if rounds is None else _parse_rounds(rounds)
    # Also keeps a slip from overwriting one of the run's own files.
    if out is not None and (out.suffix.lower() not in (".html", ".htm") or out.is_dir()):
        raise InputError(f"--out is {out}, but must name a file that ends in .html")
    if out is not None and not out.parent.is_dir():
        raise InputError(f"--out is {out}, but there is no folder {out.parent}")

    from dppfl.report.page import render
    from dppfl.report.run import read_run
    from dppfl.report.verdict import SKIPPED, audit
    from dppfl.runs.folder import RunFolder

    folder = RunFolder(path)
    run = read_run(folder, first, last)
    verdict = SKIPPED if no_audit else audit(folder, run)
    page = out or path / "report.html"
    page.write_bytes(render(run, verdict))
    print(page)
    if verdict.status == "failed":
        raise DppflError(f"the audit failed: {verdict.detail}")


def _parse_rounds(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,10})\s*(?:[-–]\s*(\d{1,10})\s*)?", text)
    if match is None or not 1 <= int(match[1]) <= int(match[2] or match[1]):
        raise InputError(f"--rounds is {text!r}, but must be a round or a range, such as 100-150")
    return int(match[1]), int(match[2] or match[1])
