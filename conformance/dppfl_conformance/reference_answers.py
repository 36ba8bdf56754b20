"""The right answer to any request, from the reference."""

from collections.abc import Mapping, Sequence

from dppfl_conformance.cases import Case
from dppfl_reference.adapter import adapter
from dppfl_spec import Record, Refusal
from dppfl_spec import operations as ops
from dppfl_spec.operations.lines import dump


def case_of(
    operation: ops.Operation[Record, Record],
    given: Record,
    name: str,
    rules: Sequence[str],
    catches: str,
    keys: Mapping[int, bytes] | None = None,
) -> Case:
    input, output, error = dump(given), None, None
    try:
        output = adapter.call(operation.name, input)
    except Refusal as refusal:
        error = refusal.code
    return Case(
        name=f"{operation.name}/{name}",
        op=operation.name,
        profile=given.config.profile if isinstance(given, ops.MemberInput) else None,
        rules=tuple(rules),
        catches=catches,
        input=input,
        output=output,
        error=error,
        keys=dict(keys or {}),
    )
