"""`dppfl train`. Most of its flags are the fields of `Sources` and `Settings`."""

import json
from dataclasses import fields
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, cast

import typer
from typer import Option

from dppfl.cli.party_options import TensorBoard
from dppfl.runs.settings import Settings, Sources

_ADDING_UP = "ignore", "categorical"
"""Lists of names, whose flags may be repeated."""


def train(
    context: typer.Context,
    out: Annotated[Path | None, Option(help="The run's folder. Else a new one in runs/.")] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the summary as JSON.")] = False,
    tensorboard: TensorBoard = None,
    **flags: object,
) -> None:
    """Train a model through the whole protocol, playing every party."""
    from dppfl.cli.progress import describe
    from dppfl.cli.training import run_command
    from dppfl.report.tensorboard import board_in
    from dppfl.runs.records import Summary

    given = {
        name: ",".join(cast(list[str], value)) if name in _ADDING_UP else value
        for name, value in flags.items()
        if (source := context.get_parameter_source(name)) and source.name != "DEFAULT"
    }
    with board_in(tensorboard) as on_round:
        summary, settings, folder = run_command(given, out, resume, on_round)
    if as_json:
        shown = json.loads(summary.model_dump_json(include=set(Summary.model_fields)))
        print(json.dumps(shown | {"out": str(folder)}))
    else:
        print(describe(summary, settings, folder))


# Typer finds a command's flags in its signature, so the fields take the place of `**flags` there.
_flags = list(signature(train).parameters.values())[:-1]
for _field in (*fields(Sources), *fields(Settings)):
    _type = list[str] | None if _field.name in _ADDING_UP else _field.type
    _kind: object = Annotated[_type, Option(help=_field.metadata["meaning"])]
    _flags.append(_flags[-1].replace(name=_field.name, default=_field.default, annotation=_kind))
train.__annotations__ = {flag.name: flag.annotation for flag in _flags}
train.__signature__ = Signature(_flags)  # type: ignore[attr-defined]
