"""The audit of a run folder: its ledger, and that the rest of it follows. Needs no torch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from dppfl.audit.embedded import audit_embedded
from dppfl.audit.replay import Audit, AuditedTask
from dppfl.errors import DppflError, InputError, require_extra
from dppfl.protocol.results import read_mean
from dppfl.protocol.v1.view import View
from dppfl.runs.folder import RunFolder
from dppfl.runs.records import RoundMetrics, Summary
from dppfl.runs.state import ModelState
from dppfl.runs.tensors import read_tensors
from dppfl_spec import Phase, Refusal, Status

Read = Callable[[str], bytes | None]

# Not imported, since its module needs the fabric extra.
_FABRIC_MAGIC = b"dppfl fabric blocks"
_SQLITE_MAGIC = b"SQLite format 3"


@dataclass(frozen=True)
class RunAudit:
    ledger: Audit
    task: AuditedTask
    model_digest: bytes
    """Of the model rebuilt from the initial one and the ledger's aggregates."""
    finished: bool
    """If not, there was no final model or summary to compare."""


def audit_run(folder: RunFolder) -> RunAudit:
    """Raises `AuditFailure` for a wrong block, and `DppflError` for a file that does not follow."""
    # Read before the ledger, which is then never behind them, even while the run goes on.
    setup, summary, history = folder.setup(), folder.summary(), folder.metrics()
    if setup.settings.aggregation == "plain":
        raise InputError(f"{folder.path} used plain aggregation, so it has no ledger to audit")
    on_fabric = setup.settings.ledger == "fabric"
    ledger = folder.fabric_blocks if on_fabric else folder.ledger
    for path in [ledger, folder.initial_model] + ([folder.final_model] if summary else []):
        if not path.is_file():
            raise DppflError(f"{path} is missing")

    with _audited(ledger, on_fabric) as (audit, read):
        try:
            state = folder.initial_state(setup)
            task_id = setup.config(state).task_id
        except (InputError, Refusal):
            task_id = None
        task = next((each for each in audit.tasks if each.task_id == task_id), None)
        if task is None:
            raise DppflError(
                f"no task on the ledger follows from {folder.setup_file.name} and "
                f"{folder.initial_model.name}"
            )
        state = _rebuild(state, View(read, task.task_id), task, history)
    if summary is not None:
        _check_summary(summary, audit, task, state, history)
        _check_final_model(folder, state)
    return RunAudit(audit, task, state.digest, summary is not None)


def audit_ledger(path: Path) -> Audit:
    """A ledger alone, such as a deployed task's, of either kind."""
    with path.open("rb") as file:
        start = file.read(len(_FABRIC_MAGIC))
    if not start.startswith((_FABRIC_MAGIC, _SQLITE_MAGIC)):
        raise InputError(f"{path} is neither a ledger nor a file of Fabric blocks")
    with _audited(path, start == _FABRIC_MAGIC) as (audit, _):
        return audit


@contextmanager
def _audited(path: Path, on_fabric: bool) -> Iterator[tuple[Audit, Read]]:
    if on_fabric:
        require_extra("fabric")
        from dppfl.audit.fabric import open_audited

        with open_audited(path) as audited:
            yield audited
    else:
        from dppfl.ledgers.embedded.ledger import EmbeddedLedger

        audit = audit_embedded(path)
        # Aggregates are read by their digests, so they cannot change after the audit.
        with closing(EmbeddedLedger.open(path)) as ledger:
            yield audit, ledger.read


def _rebuild(
    state: ModelState, view: View, task: AuditedTask, history: Sequence[RoundMetrics]
) -> ModelState:
    finished = sum(round.phase is Phase.DONE for round in task.rounds)
    if len(history) > finished:
        raise DppflError(f"the metrics have {len(history)} rounds, but the ledger only {finished}")
    for round in task.rounds:
        if round.model_digest != state.digest:
            raise DppflError(
                f"round {round.number} names a model that does not follow from the rounds before"
            )
        if (mean := read_mean(view, round)) is not None:
            state = state.apply(mean)
        if round.number <= len(history):
            line = history[round.number - 1]
            expected = {
                "round": round.number,
                "outcome": round.outcome,
                "model_digest": state.digest.hex(),
                "invited": round.invited,
                "groups": round.groups,
                "included": () if mean is None else round.included,
            }
            _compare(line, expected, f"the metrics of round {round.number}")
    return state


def _check_summary(
    summary: Summary,
    audit: Audit,
    task: AuditedTask,
    state: ModelState,
    history: Sequence[RoundMetrics],
) -> None:
    if summary.blocks is not None and audit.blocks < summary.blocks:
        raise DppflError(
            f"the ledger is missing its end: it has {audit.blocks} of the run's "
            f"{summary.blocks} blocks"
        )
    if task.task.status is not Status.ENDED:
        raise DppflError("the run has a summary, but its task has not ended on the ledger")
    if len(history) != len(task.rounds):
        raise DppflError(
            f"the metrics have {len(history)} of the ledger's {len(task.rounds)} rounds"
        )
    expected = {
        "blocks": audit.blocks,
        "last_block": audit.head.hex(),
        "task_id": task.task_id.hex(),
        "rounds": len(task.rounds),
        "applied_rounds": state.steps,
        "model_digest": state.digest.hex(),
    }
    _compare(summary, expected, "the summary")


def _compare(record: RoundMetrics | Summary, expected: dict[str, object], what: str) -> None:
    for name, value in expected.items():
        if getattr(record, name) != value:
            raise DppflError(f"{name} in {what} does not follow from the ledger")


def _check_final_model(folder: RunFolder, state: ModelState) -> None:
    stored, rebuilt = read_tensors(folder.final_model), state.tensors()
    for name in sorted(stored.keys() | rebuilt.keys()):
        if stored.get(name) != rebuilt.get(name):
            raise DppflError(f"{name} in {folder.final_model} does not follow from the ledger")
