"""dppfl audit"""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dppfl.cli import party_options as options
from dppfl.errors import DppflError, InputError

if TYPE_CHECKING:
    from dppfl.audit.replay import Audit, AuditedTask
    from dppfl.audit.run_folder import RunAudit, Unchecked

_SAME_HISTORY = "that it showed each party this same history"


def audit(
    path: Annotated[
        str,
        typer.Argument(
            help="A run's folder, a ledger's file, a service's folder or URL, or Fabric blocks."
        ),
    ],
    folder: options.ReaderFolder = None,
    ca: options.Authority = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Replay a ledger through the reference contract, and check a run's files against it."""
    from dppfl.audit.run_folder import audit_ledger, audit_run
    from dppfl.ledgers.http.url import is_url
    from dppfl.runs.folder import RunFolder

    try:
        with _on_disk(path, folder, ca) as found:
            run = None if found.is_file() else audit_run(RunFolder(found))
            ledger, unchecked = (run.ledger, run.unchecked) if run else audit_ledger(found)
    except InputError:
        raise
    except DppflError as error:
        if as_json:
            block = getattr(error, "block", None)
            print(json.dumps({"ok": False, "block": block, "error": str(error)}))
        raise
    if is_url(path):
        unchecked = {path.strip(): [*unchecked[found.name], _SAME_HISTORY]}
    tasks = (run.task,) if run else ledger.tasks
    if as_json:
        print(json.dumps(_as_fields(ledger, tasks, run) | {"unchecked": unchecked}))
    else:
        print(_as_text(ledger, tasks, run, unchecked))


@contextmanager
def _on_disk(path: str, folder: Path | None, ca: Path | None) -> Iterator[Path]:
    """A service's ledger is copied first, so that it stands still."""
    from dppfl.ledgers.http.url import is_url
    from dppfl.party.remote import copy_ledger
    from dppfl.runs.folder import RunFolder
    from dppfl.service.storage import LEDGER_FILE

    if is_url(path):
        with tempfile.TemporaryDirectory(prefix="dppfl-audit-") as scratch:
            copy_ledger(path, copy := Path(scratch, "ledger.db"), folder, ca)
            yield copy
    elif folder or ca:
        raise InputError("--folder and --ca are only for a service's URL")
    else:
        served, is_run = Path(path, LEDGER_FILE), RunFolder(Path(path)).setup_file.exists()
        yield served if served.is_file() and not is_run else Path(path)


def _as_fields(
    ledger: "Audit", tasks: Sequence["AuditedTask"], run: "RunAudit | None"
) -> dict[str, object]:
    return {
        "ok": True,
        "blocks": ledger.blocks,
        "last_block": ledger.head.hex(),
        "transactions": ledger.transactions,
        "invalid_transactions": ledger.invalid_transactions,
        "tasks": [
            {
                "task_id": task.task_id.hex(),
                "status": task.task.status,
                "rounds": len(task.rounds),
                "summed_again": task.summed_again,
                "pruned_through": task.pruned_through,
            }
            for task in tasks
        ],
        "model_digest": run.model_digest.hex() if run else None,
        "finished": run.finished if run else None,
    }


def _as_text(
    ledger: "Audit", tasks: Sequence["AuditedTask"], run: "RunAudit | None", unchecked: "Unchecked"
) -> str:
    rows = [
        (
            "Chain",
            f"{ledger.blocks:,} blocks, and signatures of {ledger.transactions:,} transactions",
        ),
        ("Last block", ledger.head.hex()),
    ]
    for task in tasks:
        replayed = f"{_rounds(range(1, len(task.rounds) + 1))} of task {task.task_id.hex()[:16]}"
        rows.append(("Replayed", f"{replayed}, through the reference contract"))
        rows.append(("Summed again", _rounds(task.summed_again)))
        if task.pruned_through:
            pruned = _rounds(range(1, task.pruned_through + 1))
            rows.append(
                ("Pruned", f"{pruned}: not summed again, but aggregates match their digests")
            )
    if run:
        rows.append(("Model", "rebuilt from the aggregates, matching each round's model digest"))
        rows.append(("Model digest", run.model_digest.hex()))
        if run.has_final_model:
            rows.append(("Final model", "model.safetensors is that model, bit for bit"))
        else:
            rows.append(("Final model", "none, since the run has not finished"))
    for file, parts in unchecked.items():
        line = f"{file}: {', '.join(parts)}"
        # The names come from the files, and must not forge a line or drive the terminal.
        rows.append(("Not checked", line if line.isprintable() else ascii(line)))
    return "\n".join(["The audit passed.", *(f"{name:<14}{value}" for name, value in rows)])


def _rounds(numbers: Sequence[int]) -> str:
    """Such as "rounds 1-3, 5"."""
    spans = []
    for _, neighbours in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in neighbours)
        spans.append(f"{first}-{rest[-1]}" if rest else str(first))
    return f"round{'s' * (len(numbers) > 1)} {', '.join(spans)}" if numbers else "no round"
