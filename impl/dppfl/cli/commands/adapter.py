"""`dppfl adapter`."""

import sys
from typing import Annotated, Literal

import typer


def adapter(
    backend: Annotated[
        Literal["auto", "cpu", "cuda"],
        typer.Option(help="Where vectors are worked on. They arrive on the host, so auto is cpu."),
    ] = "auto",
) -> None:
    """Answer the conformance suite on standard input and output."""
    from dppfl.adapter import adapter_for
    from dppfl.suites import select_backend
    from dppfl_spec.operations import serve

    serve(adapter_for(select_backend(backend)), sys.stdin.buffer, sys.stdout.buffer)
