"""`dppfl adapter`."""

import sys
from typing import Annotated, Literal

import typer

from dppfl.cli.party_options import show_progress
from dppfl.errors import InputError


def adapter(
    backend: Annotated[
        Literal["auto", "cpu", "cuda"],
        typer.Option(help="Where vectors are worked on. They arrive on the host, so auto is cpu."),
    ] = "auto",
    live: Annotated[
        bool, typer.Option("--live", help="Answer `dppfl-conformance live`, as a deployed party.")
    ] = False,
) -> None:
    """Answer the conformance suite on standard input and output."""
    if live:
        if backend == "cuda":
            raise InputError("a deployed party works on the CPU, so --live takes no --backend cuda")
        from dppfl.adapter.live import answer_live

        show_progress()
        answer_live(sys.stdin.buffer, sys.stdout.buffer)
        return
    from dppfl.adapter import adapter_for
    from dppfl.suites import select_backend
    from dppfl_spec.operations import serve

    serve(adapter_for(select_backend(backend)), sys.stdin.buffer, sys.stdout.buffer)
