"""The layout tables, read off the same types that the parser is built from."""

from collections.abc import Iterable, Sequence
from enum import StrEnum

import dppfl_spec as spec
from dppfl_spec.records import field_layouts
from dppfl_spec.v1.messages import MESSAGES


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head, *body = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
    return "\n".join([head, "|" + "---|" * len(header), *body])


def fields(kind: type[spec.Record]) -> str:
    return ", ".join(f"`{name}: {layout.name}`" for name, layout in field_layouts(kind).items())


def messages() -> str:
    return table(
        ("Kind", "Message", "Sender", "Phase", "Fields"),
        (
            (m.KIND, f"`{m.__name__}`", ", ".join(m.ROLES), getattr(m, "PHASE", ""), fields(m))
            for m in MESSAGES
        ),
    )


def records() -> str:
    kinds = spec.Config, spec.Preference, spec.Task, spec.Round, spec.Loss, spec.Tally, spec.Receipt
    return table(("Record", "Fields"), ((f"`{kind.__name__}`", fields(kind)) for kind in kinds))


def enumerations() -> str:
    kinds: tuple[type[StrEnum], ...] = (
        *(spec.Profile, spec.Phase, spec.Status, spec.Outcome),
        *(spec.LossReason, spec.AbortReason, spec.Finding),
    )
    return table(
        ("Enumeration", "Values"),
        (
            (f"`{kind.__name__}`", ", ".join(f"{n} `{value}`" for n, value in enumerate(kind)))
            for kind in kinds
        ),
    )


def _refuses(rule: str, code: spec.Code) -> bool:
    """TOO_FEW_CLIENTS is also a reason to abort, which is no refusal."""
    return f"`{code}`" in rule.replace(f"aborts as `{code}`", "")


def codes(rules: Sequence[tuple[str, str]]) -> str:
    return table(
        ("Code", "Rules that name it"),
        (
            (f"`{code}`", ", ".join(number for number, text in rules if _refuses(text, code)))
            for code in spec.Code
        ),
    )
