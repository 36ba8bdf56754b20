"""Making a contract's script that fails quick to read."""

from collections.abc import Sequence
from dataclasses import replace

from dppfl_conformance.cases import Case
from dppfl_conformance.comparison.answers import check
from dppfl_conformance.failures import Failure
from dppfl_conformance.playing.script import Script, task_named_in
from dppfl_spec import operations as ops
from dppfl_spec.operations.lines import load

_MOST_STEPS_REPLAYED = 20_000


def shortened(implementation: ops.Implementation, failure: Failure) -> Failure:
    """Leave out each run of steps without which the same rule is still broken."""
    allowance, stride = _MOST_STEPS_REPLAYED, max(len(_steps(failure)) // 2, 16)
    while stride:
        end = len(steps := _steps(failure)) - 1
        while (start := end - stride) >= 1 and (allowance := allowance - len(steps)) > 0:
            found = check(implementation, _replayed(failure.case, [*steps[:start], *steps[end:]]))
            if found and found.breakdown:
                return failure
            if found and found.rules[:1] == failure.rules[:1]:
                failure, steps = found, _steps(found)
            end = min(start, len(steps) - 1)
        stride //= 2
    return failure


def with_the_state_read(implementation: ops.Implementation, failure: Failure) -> Failure:
    """A wrong receipt is only a wrong digest. The state after that step shows the field."""
    found = check(implementation, _replayed(failure.case, _steps(failure)))
    if found and not found.breakdown and ".state." in found.where:
        rules = tuple(dict.fromkeys((*found.rules, *failure.rules)))
        return replace(found, rules=rules, catches=failure.catches)
    return failure


def _steps(failure: Failure) -> Sequence[ops.Step]:
    return load(ops.ContractInput, failure.case.input).steps


def _replayed(case: Case, steps: Sequence[ops.Step]) -> Case:
    """These steps alone. Only the last is read, in the task that it is for."""
    given = load(ops.ContractInput, case.input)
    script = Script(given.task, read_every=len(steps) + 1)
    script.enrol(given.credentials)
    for step in steps:
        script.send(given.credentials[step.sender], step.message, step.payload)
    if (addressed := task_named_in(steps[-1].message)) in script.contract.tasks:
        script.watched = addressed
    return script.case(case.name.removeprefix("contract/"), case.profile, case.catches)
