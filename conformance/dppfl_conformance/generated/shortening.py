"""Shortening a contract's script that fails, which shrinking the events behind it cannot do."""

from collections.abc import Sequence

from dppfl_conformance.cases import Case
from dppfl_conformance.comparison.answers import check
from dppfl_conformance.failures import Failure
from dppfl_conformance.playing.task import PlayedTask
from dppfl_spec import Create, parse
from dppfl_spec import operations as ops
from dppfl_spec.operations.lines import load

_STRIDES = (16, 4, 1)


def shortened(implementation: ops.Implementation, failure: Failure) -> Failure:
    """Leave out each run of steps without which the same rule is still broken."""
    for stride in _STRIDES:
        end = len(steps := _steps(failure)) - 1
        while (start := end - stride) >= 1:
            found = check(implementation, _replayed(failure.case, [*steps[:start], *steps[end:]]))
            if found and found.breakdown:
                return failure
            if found and found.rules[:1] == failure.rules[:1]:
                failure, steps = found, _steps(found)
            end = min(start, len(steps) - 1)
    return failure


def _steps(failure: Failure) -> Sequence[ops.Step]:
    return load(ops.ContractInput, failure.case.input).steps


def _replayed(case: Case, steps: Sequence[ops.Step]) -> Case:
    creation = parse(steps[0].message)
    assert isinstance(creation, Create)
    task = PlayedTask(creation.config)
    for step in steps:
        task.send(step.sender, step.message, step.payload)
    return task.contract_case(case.name.removeprefix("contract/"), "")
