"""Checks this tree against an earlier release that is installed apart: `make compatibility`.

The argument is that release's virtual environment.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir, contextmanager
from functools import cache, partial
from pathlib import Path

ROUNDS = 8
PATIENCE_S = 900
TRAIN = "train", "--clients", 6, "--rounds", ROUNDS, "--seed", 7, "--dropout", 0.1
CLIENTS, MEMBERS = ["ada", "ben", "cai"], ["north", "south", "west"]
TASK = f"""
version = 1
name = "upgrade"
rounds = {ROUNDS}
ledger = "embedded"
join_timeout = {PATIENCE_S}
phase_timeout = {PATIENCE_S}
protocol = {{ profile = "summed", min_included = 3, threshold = 2 }}
training = {{ model = "mlp", input_shape = [1, 8, 8], classes = 10 }}
"""


class Release:
    def __init__(self, python, environment):
        self._python, self._environment = python, environment

    @contextmanager
    def started(self, *arguments):
        """The process is killed when the block ends."""
        words = [self._python, "-m", "dppfl", *map(str, arguments)]
        with tempfile.TemporaryFile("w+") as errors:
            pipes = {"stdout": subprocess.PIPE, "stderr": errors}
            with subprocess.Popen(words, env=self._environment, text=True, **pipes) as process:
                try:
                    yield process
                finally:
                    process.kill()
            if process.returncode > 0:
                errors.seek(0)
                print(*words, errors.read(), file=sys.stderr)

    def run(self, *arguments):
        with self.started(*arguments) as process:
            return output_of(process)

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))

    def location(self):
        words = [self._python, "-c", "import dppfl; print(dppfl.__file__)"]
        return subprocess.check_output(words, env=self._environment, text=True).strip()


def output_of(process):
    output = process.communicate(timeout=PATIENCE_S)[0]
    assert process.returncode == 0, f"{process.args} exited with {process.returncode}"
    return output


def wait_until(condition, processes):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert all(process.poll() is None for process in processes), "a process ended too soon"
        assert time.monotonic() < deadline, "the processes are stuck"
        time.sleep(0.005)


@cache
def unbroken(release, profile):
    with tempfile.TemporaryDirectory() as out:
        digest = release.json(*TRAIN, "--profile", profile, "--out", out)["model_digest"]
        return digest, Path(out, "model.safetensors").read_bytes()


def same_model(profile, old, new):
    assert unbroken(old, profile) == unbroken(new, profile), "the models differ"
    return f"both train {unbroken(new, profile)[0][:16]} in {profile}"


def killed_run_resumes(old, new):
    # A round's secret is on disk only while that round is on the ledger and unfinished.
    with old.started(*TRAIN, "--out", "run") as process:
        wait_until(lambda: any(Path().glob("run/private/round-[3-6].secret")), [process])
    done = len(Path("run/metrics.jsonl").read_text().splitlines())
    assert 0 < done < ROUNDS, "the kill came too late"
    digest = new.json("train", "--resume", "--out", "run")["model_digest"]
    assert (digest, Path("run/model.safetensors").read_bytes()) == unbroken(old, "paper")
    new.run("audit", "run")
    return f"a run killed after {done} of {ROUNDS} rounds resumes to {digest[:16]}"


def create_task(release):
    tables = [("[[clients]]", name) for name in CLIENTS] + [("[[members]]", m) for m in MEMBERS]
    tables += [("[coordinator]", "hub"), ("[operator]", "admin")]
    roster = "".join(
        f'{table}\nname = "{name}"\ncredential_file = "{name}/credential.txt"\n'
        for table, name in tables
    )
    release.run("task", "keys", *(name for _, name in tables))
    Path("task.toml").write_text(TASK + roster)
    Path("task.toml").write_text(TASK + roster + release.run("task", "model", "task.toml"))
    release.run("task", "create", "task.toml", "--folder", "admin")


def party(release, name):
    role = "client" if name in CLIENTS else "member" if name in MEMBERS else "coordinator"
    words = [role, "task.toml", "--folder", name, "--json"]
    if role == "client":
        words += ["--dataset", "digits", "--shard", f"{CLIENTS.index(name) + 1}/{len(CLIENTS)}"]
    return release.started(*words)


def started_task_finishes(old, new):
    """One client and one member are never upgraded, so the two releases also play together."""
    create_task(old)
    stays, upgraded = ["cai", "west"], ["ada", "ben", "north", "south", "hub"]
    with ExitStack() as whole_task:
        running = {name: whole_task.enter_context(party(old, name)) for name in stays}
        with ExitStack() as before:
            first = [before.enter_context(party(old, name)) for name in upgraded]
            wait_until(lambda: any(Path("ada").glob("checkpoint-*")), [*first, *running.values()])
            time.sleep(0.3)
        left = new.json("task", "inspect", "task.toml")["round"]
        assert left["number"] < ROUNDS, "the kill came too late"
        running |= {name: whole_task.enter_context(party(new, name)) for name in upgraded}
        summaries = {name: json.loads(output_of(process)) for name, process in running.items()}
    ends = {
        (summaries[n]["rounds_applied"], summaries[n]["model_digest"]) for n in (*CLIENTS, "hub")
    }
    assert [applied for applied, _ in ends] == [ROUNDS], ends
    for release in (old, new):
        release.run("audit", "ledger.db")
    return f"a task killed in round {left['number']}, {left['phase']}, applies all {ROUNDS} rounds"


def main(released):
    apart = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    old, new = Release(released / "bin/python", apart), Release(sys.executable, None)
    assert Path(old.location()).is_relative_to(released), f"{released} does not hold a release"
    assert Path(new.location()).is_relative_to(Path(__file__).parents[2]), "not this tree's dppfl"
    models = [partial(same_model, profile) for profile in ("paper", "summed")]
    for check in (*models, killed_run_resumes, started_task_finishes):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            print("ok:", check(old, new), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
