"""The normative rules, as the chapters word them."""

from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from dppfl_spec import Record


class Rule(Record):
    chapter: str
    text: str


@cache
def rules() -> dict[str, Rule]:
    data = (Path(__file__).parent / "rules.json").read_bytes()
    return TypeAdapter(dict[str, Rule]).validate_json(data)
