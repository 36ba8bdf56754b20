"""Runs `dppfl report`, reads the page back with an HTML parser, and makes up long runs."""

import random
import sys
from html.parser import HTMLParser
from unittest.mock import patch
from xml.etree.ElementTree import TreeBuilder

import pytest

from dppfl.cli.main import main
from dppfl.runs.folder import RunFolder
from dppfl.runs.records import LostClient, RoundMetrics, Setup
from dppfl.runs.settings import Settings
from dppfl.runs.state import Layout


def dppfl(*arguments):
    """The exit status."""
    with (
        patch.object(sys, "argv", ["dppfl", *map(str, arguments)]),
        pytest.raises(SystemExit) as end,
    ):
        main()
    return end.value.code or 0


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self._builder = TreeBuilder()
        self.size = path.stat().st_size
        self.feed(path.read_text("utf-8"))
        self.root = self._builder.close()

    def handle_starttag(self, tag, attributes):
        self._builder.start(tag, dict(attributes))
        if tag == "meta":
            self._builder.end(tag)

    def handle_endtag(self, tag):
        self._builder.end(tag)

    def handle_data(self, data):
        if data.strip():
            self._builder.data(data)

    def part(self, anchor):
        return self.root.find(f".//*[@id='{anchor}']")

    def text(self, anchor=None):
        return "".join((self.part(anchor) if anchor else self.root.find("body")).itertext())

    def sentences(self, round):
        return [item.text for item in self.part(f"round-{round}").iter("li")]

    def rows(self, anchor):
        body = self.part(anchor).find(".//tbody")
        return [["".join(cell.itertext()) for cell in row] for row in body]

    def facts(self):
        return {item[0].text: item[1].text for each in self.root.iter("dl") for item in each}


def report(folder, *flags):
    assert dppfl("report", folder, *flags) == 0
    return Page(folder / "report.html")


def lost(client, reason="NO_JOIN", attempt=1, explanation="did not join"):
    return LostClient(
        attempt=attempt, client=client, reason=reason, cause=client, explanation=explanation
    )


def made_up_round(number, clients, absent=(), **fields):
    included = [client for client in range(clients) if client not in absent]
    usual = {
        "round": number,
        "outcome": "APPLIED",
        "model_digest": "00" * 32,
        "accuracy": 1 - 1 / (number + 1),
        "loss": 1 / number,
        "train_loss": 2 / number,
        "learning_rate": 1,
        "invited": range(clients),
        "groups": [included[at : at + 2] for at in range(0, len(included), 2)],
        "included": included,
        "lost": [lost(client) for client in sorted(absent)],
        "aborts": (),
        "silent_members": {},
        "reputations": [0.5] * clients,
        "clipped": {},
        "error_bound": 1e-7,
        "coarse": False,
        "seconds": {"TRAIN": 0.5, "UPLOAD": 0.25},
        "bytes": {"UPLOAD": 1000},
    }
    return RoundMetrics(**usual | fields)


def with_dropouts(clients, rounds):
    draws = random.Random(0)
    return [
        made_up_round(number, clients, set(draws.sample(range(clients), clients // 5)))
        for number in range(1, rounds + 1)
    ]


def made_up_run(path, clients, history, labels=None):
    """An unfinished plain run, which needs no ledger and no model."""
    path.mkdir()
    folder = RunFolder(path)
    setup = Setup(
        task_name="task",
        settings=Settings(rounds=len(history) + 1, aggregation="plain"),
        labels=labels or {},
        layout=Layout(("weight",)),
        client_sizes=[10] * clients,
        weights=[1] * clients,
        validation_size=10,
        test_size=10,
        scored=True,
        inputs_digest="",
    )
    folder.write_record(folder.setup_file, setup)
    folder.metrics_file.write_text("".join(each.model_dump_json() + "\n" for each in history))
    return path
