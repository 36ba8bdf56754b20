"""Writes the table of settings in docs/training.md from their fields. Run `make generated`."""

import re
from dataclasses import fields
from pathlib import Path
from typing import Literal, get_args, get_origin

from dppfl import Settings

PAGE = Path(__file__).parents[1] / "docs/training.md"


def row(field):
    values = ""
    if get_origin(field.type) is Literal:
        values = ", ".join(f"`{choice}`" for choice in get_args(field.type))
    elif bounds := field.metadata["bounds"]:
        values = "{:,} to {:,}".format(*bounds) if bounds[1] < 10**9 else f"from {bounds[0]}"
    in_task = "yes" * field.metadata["task"]
    meaning = field.metadata["meaning"].removesuffix(".")
    return f"| `{field.name}` | `{field.default}` | {values} | {in_task} | {meaning} |\n"


def rendered():
    head = "| Setting | Default | Values | In a task file | Meaning |\n|---|---|---|---|---|\n"
    table = head + "".join(map(row, fields(Settings)))
    block = re.compile(r"(?<=<!-- generated: settings -->\n).*?(?=<!-- end -->)", re.S)
    text, count = block.subn(lambda _: table, PAGE.read_text(encoding="utf-8"))
    assert count == 1
    return text


if __name__ == "__main__":
    PAGE.write_text(rendered(), encoding="utf-8")
