"""Peak memory of fine-tuning DistilBERT with LoRA: alone, simulated, and over the service.

Each figure is one process's peak resident size.
The example's $PAD_TO sets the length of a batch, and so how much training alone needs.
"""

import json
import os
import runpy
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

CLIENTS, ROUNDS, BATCH = 4, 3, 20
DPPFL = sys.executable, "-m", "dppfl"


def alone(example: str) -> None:
    """The example's model, data, batches and optimiser in a plain loop."""
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    own = runpy.run_path(example)
    model, collate = own["lora_model"](), own["options"]["collate_fn"]
    optimizer = own["options"]["local_optimizer"](p for p in model.parameters() if p.requires_grad)
    rows: Any = [row for index in range(CLIENTS) for row in own["reviews"](index, 60)]
    model.train()
    for _ in range(ROUNDS):
        for batch in torch.utils.data.DataLoader(rows, BATCH, shuffle=True, collate_fn=collate):
            optimizer.zero_grad()
            model(**batch).loss.backward()
            optimizer.step()
    model.eval()
    test, hits = own["reviews"](CLIENTS, 80, held_out=True), 0
    with torch.no_grad():
        for batch in torch.utils.data.DataLoader(test, BATCH, collate_fn=collate):
            hits += int((model(**batch).logits.argmax(1) == batch["labels"]).sum())
    print(f"accuracy {hits / len(test):.3f}")


class _Processes(ExitStack):
    """They run in one folder, and none outlives it."""

    def __init__(self, folder: str) -> None:
        super().__init__()
        self.folder = Path(folder)

    def start(self, *words: object) -> subprocess.Popen[str]:
        command = list(map(str, words))
        process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True)
        self.enter_context(process)
        self.callback(process.terminate)
        return process

    def run(self, *words: object) -> tuple[float, str]:
        return _finished(self.start(*words))


def _finished(process: subprocess.Popen[str]) -> tuple[float, str]:
    """Its peak in MB, and what it printed."""
    assert process.stdout is not None
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{process.args!r} exited with {process.returncode}")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6, output


def _deployed(processes: _Processes, example: Path) -> tuple[float, float]:
    """The largest client's peak, and the clients' mean accuracy."""
    service = processes.start(*DPPFL, "ledger", "serve", "--folder", "ledger", "--port", 0)
    assert service.stdout is not None
    url = service.stdout.readline().split()[-1]
    clients, members = [f"client-{n + 1}" for n in range(CLIENTS)], [f"member-{n}" for n in "1234"]
    wishes = "--clients", CLIENTS, "--rounds", ROUNDS, "--ledger", url, "--app", f"{example}:app"
    processes.run(*DPPFL, "task", "init", "task.toml", *wishes)
    processes.run(*DPPFL, "task", "keys", *clients, *members, "coordinator", "operator")
    table = processes.run(*DPPFL, "task", "model", "task.toml")[1]
    with (processes.folder / "task.toml").open("a", encoding="utf-8") as file:
        file.write(table)
    processes.run(*DPPFL, "task", "create", "task.toml", "--folder", "operator")
    parties = [
        processes.start(*DPPFL, name.partition("-")[0], "task.toml", "--folder", name, "--json")
        for name in (*clients, "coordinator", *members)
    ]
    peaks, outputs = zip(*map(_finished, parties), strict=True)
    summaries = [json.loads(output) for output in outputs[: CLIENTS + 1]]
    if len({(each["model_digest"], each["rounds_applied"]) for each in summaries}) != 1:
        sys.exit("the parties ended with different models")
    accuracy = sum(each["test_accuracy"] for each in summaries[:CLIENTS]) / CLIENTS
    return max(peaks[:CLIENTS]), accuracy


def main(example: Path) -> None:
    # The processes run in another folder.
    paths = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    os.environ["PYTHONPATH"] = os.pathsep.join(str(Path(path).resolve()) for path in paths)
    rows = {}
    with tempfile.TemporaryDirectory() as folder, _Processes(folder) as processes:
        # The first use after an install compiles the arithmetic, which takes memory only once.
        processes.run(sys.executable, "-c", "import dppfl.suites.chacha20, dppfl.suites.cpu")
        for name, words in (
            ("alone", ("-m", "benchmarks.lora_memory", example, "alone")),
            ("dppfl.train", (example,)),
        ):
            peak, output = processes.run(sys.executable, *words)
            rows[name] = peak, float(output.split()[-1])
        flags = "--clients", CLIENTS, "--rounds", ROUNDS, "--json"
        peak, output = processes.run(*DPPFL, "train", "--app", f"{example}:app", *flags)
        rows["dppfl train --app"] = peak, json.loads(output)["test_accuracy"]
        rows["dppfl client, over the service"] = _deployed(processes, example)
    print(f"{'':32}{'peak MB':>8}{'ratio':>8}{'accuracy':>10}")
    for name, (peak, accuracy) in rows.items():
        print(f"{name:32}{peak:8.0f}{peak / rows['alone'][0]:8.2f}{accuracy:10.1%}")


if __name__ == "__main__":
    if sys.argv[2:] == ["alone"]:
        alone(sys.argv[1])
    else:
        main(Path(sys.argv[1]).resolve())
