"""A party's process that a test can hold just before a message, and that logs all it sends.

    python party.py LIFE client|member|coordinator TASK_FILE FOLDER [CONNECTION]

Members run the real command. The others run a loop of their own, which spares them torch.
"""

import hashlib
import json
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from dppfl import ClientRunner, CoordinatorRunner
from dppfl.cli.main import main
from dppfl.cli.party_options import show_progress
from dppfl.ledgers.embedded.ledger import EmbeddedLedger
from dppfl_spec import Sum, parse

PARAMETERS = 7


def update(client, number, life):
    """Exact in fixed point, and different after a restart, as a freshly drawn batch would be."""
    return np.arange(PARAMETERS) / 8 - client / 2 + number / 4 + life / 16


def digest(weights):
    return hashlib.sha256(weights.tobytes()).digest()


def watch(ledger_class, folder):
    submit = ledger_class.submit

    def watched(ledger, transactions):
        transactions = list(transactions)
        for transaction in transactions:
            message = parse(transaction.message)
            kind = f"Sum{message.index}" if isinstance(message, Sum) else type(message).__name__
            hold = folder / f"hold-{message.round}-{kind}"
            if hold.exists():
                (folder / f"held-{message.round}-{kind}").touch()
            while hold.exists():
                time.sleep(0.05)
            place = [kind, *(getattr(message, key, 0) for key in ("round", "step", "index"))]
            content = hashlib.sha256(transaction.message + transaction.payload).hexdigest()
            with (folder / "sent.jsonl").open("a") as log:
                log.write(json.dumps([place, content]) + "\n")
        return submit(ledger, transactions)

    ledger_class.submit = watched


def follow(runner, life):
    weights, means = np.zeros(PARAMETERS), []
    for number in runner.rounds():
        if isinstance(runner, ClientRunner):
            own = partial(update, int(runner.name[1:]), number, life)
            finished = runner.play(number, digest(weights), own)
        else:
            finished = runner.play(number, digest(weights), keep_rounds=None)
        means.append(finished.mean.tolist())
        weights = weights - finished.mean
    print(json.dumps({"means": means, "model_digest": digest(weights).hex()}))


def run(life, role, task_file, folder, connection=None):
    if connection:
        from dppfl.ledgers.fabric import FabricLedger
    watch(FabricLedger if connection else EmbeddedLedger, Path(folder))
    if role == "member":
        sys.argv[1:] = ["member", task_file, "--folder", folder, "--json"]
        sys.argv += ["--connection", connection] if connection else []
        main()
    show_progress()
    runner_class = ClientRunner if role == "client" else CoordinatorRunner
    with runner_class(task_file, folder, connection=connection) as runner:
        follow(runner, int(life))


if __name__ == "__main__":
    run(*sys.argv[1:])
