"""Writes the parts of the chapters that come from the code. Run `make generated`."""

import re
from pathlib import Path

from chapters import example, tables, transport

FOLDER = Path(__file__).parents[1]
_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_RULE = re.compile(r"^\*\*([A-Z]+-\d+)\.\*\* (.*?)(?=^\*\*[A-Z]+-\d|^> |^#|^<!--|\Z)", re.S | re.M)
_NORMATIVE = ("wire", "configuration", "arithmetic", "grouping", "roles", "contract")


def read(chapter: str) -> str:
    return (FOLDER / f"{chapter}.md").read_text(encoding="utf-8")


def rules() -> list[tuple[str, str]]:
    """Each rule's number and text, in the chapters' order."""
    return [rule for chapter in _NORMATIVE for rule in _RULE.findall(read(chapter))]


def transport_rules() -> list[tuple[str, str]]:
    """Apart from the others, because no adapter can show them: they need a live party."""
    return _RULE.findall(read("transport"))


def rendered() -> dict[str, str]:
    """The chapters that have generated parts, as they should read."""
    blocks = {
        "messages": tables.messages(),
        "records": tables.records(),
        "enumerations": tables.enumerations(),
        "codes": tables.codes(rules()),
        "example": example.worked_example(),
        "routes": transport.routes(),
        "items": transport.items(),
        "signatures": transport.signatures(),
    }
    return {
        chapter: _BLOCK.sub(
            lambda found: f"{found[1]}{blocks[found[2]]}\n{found[3]}", read(chapter)
        )
        for chapter in ("wire", "example", "transport")
    }
