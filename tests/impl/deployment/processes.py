"""A deployed task of six clients, five members and a coordinator, each a process of its own."""

import json
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from dppfl.deployment.connection import Link
from tests.impl.deployment.commands import dppfl_json
from tests.impl.deployment.threads import task_text, until

CLIENTS = [f"c{index}" for index in range(6)]
MEMBERS = [f"m{index}" for index in range(5)]
ROLES = dict.fromkeys(CLIENTS, "client") | dict.fromkeys(MEMBERS, "member") | {"hub": "coordinator"}


class Deployment:
    """On the embedded ledger, or with the parties spread over both peers of a Fabric network."""

    def __init__(self, home, network=None):
        self.home = home
        self.file = home / "task.toml"
        self.network = network
        self.connections = {}
        self._processes = {}
        self._lives = dict.fromkeys(ROLES, 0)
        for position, name in enumerate([*ROLES, "admin"]):
            if network:
                peer = f"peer{position % 2 + 1}"
                self.connections[name] = network.enrol(f"{home.name}-{name}", peer)
            dppfl_json("task", "keys", home / name, *self.connection(name))

    def connection(self, name):
        return ["--connection", self.connections[name]] if self.network else []

    def describe(self, protocol, **top):
        ledger = "fabric" if self.network else "embedded"
        self.file.write_text(task_text(CLIENTS, MEMBERS, protocol, ledger=ledger, **top))

    def append(self, text):
        self.file.write_text(self.file.read_text() + text)

    def operate(self, action):
        where = self.connection("admin") or ["--folder", self.home / "admin"]
        return dppfl_json("task", action, self.file, *where)

    def headers(self, count):
        with closing(Link(self.file, None, self.connections.get("admin"), patience=600)) as link:
            view = link.view()
            return tuple(view.round(number) for number in range(1, count + 1))

    def ledger_file(self):
        """What `dppfl audit` takes."""
        if not self.network:
            return self.home / "ledger.db"
        dppfl_json("fabric", "export", self.connections["admin"], self.home / "blocks")
        return self.home / "blocks"

    def start_command(self, name, *options):
        where = ["--folder", self.home / name, *self.connection(name)]
        self._start(name, "-m", "dppfl", ROLES[name], self.file, *where, *options, "--json")

    def start_watched(self, name):
        script, life = Path(__file__).with_name("party.py"), self._lives[name]
        where = [self.home / name, *self.connection(name)[1:]]
        self._start(name, script, life, ROLES[name], self.file, *where)

    def _start(self, name, *arguments):
        self._lives[name] += 1
        with (
            (self.home / f"{name}.out").open("w") as out,
            (self.home / f"{name}.log").open("a") as log,
        ):
            command = [sys.executable, *map(str, arguments)]
            self._processes[name] = subprocess.Popen(command, stdout=out, stderr=log)

    def log(self, name):
        return (self.home / f"{name}.log").read_text()

    def kill(self, name):
        process = self._processes.pop(name)
        process.kill()
        assert process.wait() == -signal.SIGKILL

    def until(self, condition):
        """Fails as soon as any party does, since the others would wait for it."""

        def is_true():
            for name, process in self._processes.items():
                assert not process.poll(), f"{name} failed: {self.log(name)}"
            return condition()

        until(is_true)

    def hold(self, names, number, kind):
        for name in names:
            (self.home / name / f"hold-{number}-{kind}").touch()

    def await_held(self, names, number, kind):
        marks = [self.home / name / f"held-{number}-{kind}" for name in names]
        self.until(lambda: all(mark.exists() for mark in marks))

    def let_go(self, names, number, kind):
        for name in names:
            (self.home / name / f"hold-{number}-{kind}").unlink()

    def sent(self, name):
        """(kind, round, step, index) and a hash of the bytes, for each try at sending."""
        lines = (self.home / name / "sent.jsonl").read_text().split("\n")[:-1]
        return [(tuple(place), content) for place, content in map(json.loads, lines)]

    def results(self):
        self.until(lambda: all(process.poll() == 0 for process in self._processes.values()))
        return {name: json.loads((self.home / f"{name}.out").read_text()) for name in ROLES}

    def close(self):
        for process in self._processes.values():
            process.kill()
            process.wait()
