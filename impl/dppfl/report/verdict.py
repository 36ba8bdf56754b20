"""The audit's result. It is worked out for each report, since a stored one would prove nothing."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from dppfl.audit.run_folder import audit_run, has_ledger
from dppfl.errors import DppflError, InputError
from dppfl.report.run import Run
from dppfl.report.wording import counted
from dppfl.runs.folder import RunFolder

_ROUNDS_AUDITED_SILENTLY = 100


@dataclass(frozen=True)
class Verdict:
    status: Literal["passed", "failed", "not run"]
    detail: str
    unchecked: Mapping[str, Sequence[str]] = field(default_factory=dict)


SKIPPED = Verdict("not run", "It was skipped with --no-audit. Run dppfl audit on the folder.")


def audit(folder: RunFolder, run: Run) -> Verdict:
    if not has_ledger(folder, run.setup):
        return Verdict("not run", "Plain aggregation has no ledger, and hides no client's update.")
    if not run.recorded_rounds and run.summary is None:
        return Verdict("not run", "No round has finished yet.")
    if run.recorded_rounds > _ROUNDS_AUDITED_SILENTLY:
        print(f"auditing {run.recorded_rounds:,} rounds; --no-audit skips this", file=sys.stderr)
    try:
        audited = audit_run(folder)
    except InputError as error:
        return Verdict("not run", str(error))
    except DppflError as error:
        return Verdict("failed", str(error))
    ledger, task = audited.ledger, audited.task
    pruned = f" ({task.pruned_through:,} pruned)" if task.pruned_through else ""
    model = "the final model is the one that they give"
    if not audited.has_final_model:
        model = "the run has no final model to compare yet"
    return Verdict(
        "passed",
        f"Checked {counted(ledger.blocks, 'block')} and "
        f"{counted(ledger.transactions, 'transaction')}, replayed "
        f"{counted(len(task.rounds), 'round')} through the reference contract, and summed "
        f"{len(task.summed_again):,} again{pruned}. Each round's model follows from the "
        f"ledger's aggregates, and {model}. No ledger can vouch for accuracy, loss, time or "
        "clipping, which are the run's own word.",
        audited.unchecked,
    )
