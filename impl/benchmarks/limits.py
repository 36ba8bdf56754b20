"""How time and memory grow, and the two things that must feel instant. Needs 5 GB of disk."""

import argparse
import random
import sys
import time
from statistics import median

from benchmarks.harness import DPPFL, Scorecard, bench, describe_machine, figures, run
from dppfl.protocol.grouping import form_groups
from dppfl_spec import Profile


def growth(card: Scorecard) -> None:
    base = 20, 1_000_000
    settings = {"clients": (200, 1_000_000), "parameters": (20, 10_000_000)}
    for profile in Profile:
        for what, tenfold in settings.items():
            # The small round is timed on both sides of the large one, since machines drift.
            before, large, after = (
                bench(*setting, "--profile", profile)["total_cpu_s"]
                for setting in (base, tenfold, base)
            )
            small = (before + after) / 2
            name = f"{profile}, ten times the {what} ({small:.2f} to {large:.2f} CPU s), times"
            card.at_most(name, large / small, 12)


def memory(card: Scorecard) -> None:
    round = bench(1000, 1_000_000, "--ledger", "embedded")
    name = f"1,000 clients × 1,000,000, embedded ledger ({round['total_cpu_s']:.0f} CPU s), GB"
    card.at_most(name, round["peak_bytes"] / 1e9, 1)
    client = figures(sys.executable, "-m", "benchmarks.one_client", 100_000_000)
    name = f"one client of 100,000,000 parameters ({client['uploaded_bytes']:,} bytes sent), GB"
    card.at_most(name, client["peak_bytes"] / 1e9, 1.5)


def waits(card: Scorecard) -> None:
    clients, draw = range(10_000), random.Random(0)
    reputations = {client: draw.getrandbits(32) for client in clients}
    willingness = {
        client: {(client + step) % len(clients): draw.randint(1, 2) for step in steps}
        for client in clients
        for steps in [draw.sample(clients[1:], 20)]
    }
    started = time.process_time()
    form_groups(reputations, willingness, 0, 6)
    card.at_most(
        "grouping 10,000 clients of 20 preferences, CPU s", time.process_time() - started, 1
    )

    helps = [run([*DPPFL, "--help"]) for _ in range(5)]
    card.at_most("dppfl --help, CPU s", median(each.cpu_s for each in helps), 0.5)
    card.at_most("dppfl --help, s on the clock", median(each.wall_s for each in helps), 0.5)


def main() -> int:
    parts = {part.__name__: part for part in (growth, memory, waits)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    print(describe_machine(), flush=True)
    card = Scorecard()
    for part in [parts[only]] if only else parts.values():
        part(card)
    return int(card.missed)


if __name__ == "__main__":
    sys.exit(main())
