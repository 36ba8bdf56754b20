"""One large round on the embedded ledger and over a service, in turn: `make bench-service`."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from benchmarks.harness import DPPFL, Figures, Scorecard, describe_machine, figures
from dppfl.ledgers.embedded.blocks import credential_of
from dppfl.ledgers.embedded.ledger import EmbeddedLedger
from dppfl.ledgers.http.ledger import HttpLedger
from dppfl.ledgers.http.url import Url
from dppfl.ledgers.interface import Ledger
from dppfl.protocol.interface import Contribution
from dppfl.simulation.bench import in_threes
from dppfl.simulation.plan import RoundPlan
from dppfl.simulation.scheduler import Simulation
from dppfl.suites import select_backend
from dppfl_spec import Config, Profile, Receipt, Refusal, Transaction

_MEGABYTE = 10**6


class _Crowd(HttpLedger):
    """Holds a phase's transactions back, and then sends as all the parties at once."""

    def submit(self, transactions: Iterable[Transaction]) -> list[Receipt | Refusal]:
        return super().submit(list(transactions))


def _round(ledger: Ledger, config: Config, keys: list[Ed25519PrivateKey]) -> Figures:
    # Multiples of 1/64 are encoded exactly. One array serves all, so that drawing costs nothing.
    update = (np.arange(config.parameters) % 129 / 64 - 1).astype(np.float32)
    willingness = in_threes(len(config.clients))
    plan = RoundPlan(
        1, config.initial_model_digest, lambda _: Contribution(update), None, willingness
    )
    simulation = Simulation(ledger, config, list(map(credential_of, keys)), select_backend("cpu"))
    cpu, wall = time.process_time(), time.perf_counter()
    result = simulation.run_round(plan)
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    is_whole = len(result.round.included) == len(config.clients)
    if result.mean is None or not (is_whole and np.array_equal(result.mean, update)):
        raise SystemExit("the round's mean is wrong")
    return {"wall_s": wall, "cpu_s": cpu, "phases_s": result.seconds}


def _play(where: str, clients: int, params: int, is_crowd: bool) -> Figures:
    """A small round first loads the kernels, in the service too."""
    found: Figures = {}
    for count, size in ((3, 1000), (clients, params)):
        config = Config.create(clients=count, parameters=size, profile=Profile.SUMMED)
        keys = [Ed25519PrivateKey.generate() for _ in config.parties]
        ledger: EmbeddedLedger | HttpLedger
        if not where.startswith("http"):
            ledger = EmbeddedLedger.open(Path(where), keys, create=True)
        elif is_crowd:
            ledger = _Crowd(Url.parse(where), keys, in_flight=clients)
        else:
            ledger = HttpLedger(Url.parse(where), keys)
        with closing(ledger):
            found = _round(ledger, config, keys)
    return found


def _parties(where: object, *flags: str) -> Figures:
    return figures(sys.executable, "-m", "benchmarks.service", *sys.argv[1:], *flags, "--on", where)


def _embedded() -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        return _parties(Path(folder, "ledger.db"))


def _served(*flags: str) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        command = [*DPPFL, "ledger", "serve", "--folder", folder, "--port", "0"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, text=True, **pipes) as service:  # type: ignore[call-overload]
            try:
                found = _parties(service.stdout.readline().strip(), *flags)
            finally:
                service.send_signal(signal.SIGTERM)
                usage = os.wait4(service.pid, 0)[2]
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return found | {
        "service_mb": peak / _MEGABYTE,
        "service_cpu_s": usage.ru_utime + usage.ru_stime,
    }


def _show(name: str, found: Figures) -> Figures:
    line = f"{name:9}{found['wall_s']:6.1f} s: the parties {found['cpu_s']:.1f} s of CPU"
    if "service_mb" in found:
        line += f"; the service {found['service_cpu_s']:.1f} s of CPU with its start"
        line += f", and {found['service_mb']:.0f} MB"
    print(line, flush=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=200)
    parser.add_argument("--params", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--on", help=argparse.SUPPRESS)
    parser.add_argument("--crowd", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.on:
        print(json.dumps(_play(given.on, given.clients, given.params, given.crowd)))
        return
    print(describe_machine())
    pairs = [
        (_show("embedded", _embedded()), _show("service", _served())) for _ in range(given.repeats)
    ]
    crowd = _show("crowd", _served("--crowd"))
    card = Scorecard()
    ratio = median(served["wall_s"] / embedded["wall_s"] for embedded, served in pairs)
    card.at_most("time over the service, as a multiple of the embedded ledger's", ratio, 2)
    card.at_most("the service's MB", max(served["service_mb"] for _, served in pairs), 500)
    card.at_most("the same, with a connection for each client", crowd["service_mb"], 500)
    sys.exit(card.missed)


if __name__ == "__main__":
    main()
