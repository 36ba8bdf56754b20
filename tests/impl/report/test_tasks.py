"""The report of a deployed task, from its task file, its ledger or its service."""

import re
import shlex
import shutil
import sqlite3
from contextlib import chdir, closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dppfl.deployment import timings
from dppfl.runs.folder import RunFolder
from dppfl_spec import Phase
from tests.impl.deployment.commands import dppfl, dppfl_json, error_of
from tests.impl.deployment.followers import Followers
from tests.impl.deployment.threads import LONG, Site, background, results, until
from tests.impl.report.pages import Page
from tests.impl.service.serving import serving

ROOT = Path(__file__).parents[3]
_, OF_A_TASK, TO_A_BOARD = re.findall(
    r"```sh\n(.*?)```", (ROOT / "docs/report.md").read_text("utf-8"), re.S
)
APP = """
from dataclasses import replace
from numpy_app import Logistic

class Own(Logistic):
    def update(self, state, turn):
        return None if self.sits_out and turn.round == 2 else super().update(state, turn)
    def evaluate(self, state):
        found = super().evaluate(state)
        return replace(found, metrics={**found.metrics, "<b>f1": 0.25})

def app(site):
    learner = Own(site)
    learner.sits_out = site.index == 2
    return learner
"""
TABLES = """[training]
app = "own.py:app"
[evaluation]
every = 1
classes = 2
metrics = ["loss", "accuracy", "<b>f1"]
"""


def report(*arguments, status=0):
    code, out, err = dppfl("report", *arguments)
    assert code == status, err
    return Page(Path(out.strip()))


def captions(page):
    return [each.text for each in page.part("learning").iter("figcaption")]


def scalars(folder):
    """As TensorBoard itself reads them."""
    events = EventAccumulator(str(folder)).Reload()
    tags = events.Tags()["scalars"]
    return {tag: {each.step: each.value for each in events.Scalars(tag)} for tag in tags}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Two rounds of training, each with an evaluation. c2 misses the second, the ledger's third."""
    with chdir(home := tmp_path_factory.mktemp("task")):
        shutil.copy(ROOT / "examples/numpy_app.py", home)
        Path("own.py").write_text(APP)
        site = Followers(home, TABLES, rounds=2)
        others = site.follow(without=["hub"])
        hub = "coordinator", site.file, "--folder", "hub", "--tensorboard", "live"
        summary = background(dppfl_json, *hub)
        until(lambda: site.status().rounds == 3)
        site.time_out("JOIN", "c2")
        results(others)
        return home, summary.result(LONG)["evaluation"]


@pytest.fixture
def task(finished, tmp_path, monkeypatch):
    """The last evaluation, in a copy of the task's folder."""
    monkeypatch.chdir(shutil.copytree(finished[0], tmp_path / "task"))
    return finished[1]


def test_a_task_files_page_has_the_curves_attendance_and_timings(task):
    page = report(*shlex.split(OF_A_TASK)[2:])
    facts = page.facts()
    assert facts["Held-out accuracy"] == f"{task['metrics']['accuracy']:.2%}"
    assert (facts["AUC"], facts["Updates lost"]) == (f"{task['auc']:.4f}", "1 of 12")
    assert captions(page) == ["Accuracy", "Loss", "AUC", "<b>f1"]
    assert [len(each.findall(".//circle")) for each in page.part("learning").iter("svg")] == [2] * 4
    assert [list(map(int, row[1:])) for row in page.rows("learning")] == task["totals"]["confusion"]
    assert page.sentences(3) == ["Client c2 did not join."]
    assert "(evaluation) 3 of 3 clients" in page.text("round-4")
    assert [" ".join(row[:4]) for row in page.rows("clients")[1:]] == ["c1 1 4 4", "c2 1 4 3"]
    assert page.rows("members") == [[f"m{n}", "4 of 4"] for n in range(3)]
    assert all(row[1] and row[4] for row in page.rows("costs") if row[0] in ("JOIN", "UPLOAD"))
    assert "as the coordinator saw it" in page.text("costs")
    assert page.text("audit").startswith("Audit passed.")


def test_a_ledger_alone_gives_the_same_but_for_names(task):
    page = report("ledger.db", "--rounds", "3-4")
    assert page.facts()["AUC"] == f"{task['auc']:.4f}"
    assert captions(page) == ["Accuracy", "Loss", "AUC"]
    assert page.sentences(3) == ["Client 2 did not join."]
    assert "covers rounds 3-4" in page.text() and page.facts()["Time"] != "not measured"


def test_a_file_of_fabric_blocks_is_a_ledger_too(tmp_path):
    page = report(
        ROOT / "tests/fixtures/v1/fabric-blocks/channel.blocks", "--out", tmp_path / "a.html"
    )
    assert (page.facts()["Rounds applied"], len(page.rows("clients"))) == ("1 of 1", 2)


def test_times_are_a_partys_own_and_a_torn_line_costs_only_its_round(task):
    shutil.rmtree("hub")
    assert report("task.toml", "--no-audit").facts()["Time"] == "not measured"
    (file,) = Path("m0").glob("timings-*")
    lines = file.read_text().splitlines()
    file.write_text("\n".join([*lines[:-1], lines[-1][:-9]]))
    costs = report("task.toml", "--no-audit", "--folder", "m0").text("costs")
    assert "as the member saw it" in costs and f"covers {len(lines) - 1} of the 4" in costs
    file.write_text('{"format": 2}')
    assert "upgrade dppfl" in error_of(2, "report", "task.toml", "--no-audit", "--folder", "m0")


def test_a_stopwatch_adds_up_attempts_and_skips_a_round_that_it_joined_late(tmp_path, monkeypatch):
    monkeypatch.setattr(timings, "time", SimpleNamespace(monotonic=lambda: now))
    watch = timings.Stopwatch(tmp_path / "timings.jsonl")
    for now, number, attempt, phase in [  # noqa: B007
        *((0, 1, 1, "DEAL"), (1, 1, 1, "DONE")),
        *((10, 2, 1, "JOIN"), (13, 2, 1, "DEAL"), (14, 2, 2, "JOIN"), (16.5, 2, 2, "DONE")),
        (20, 3, 1, "DONE"),
    ]:
        watch.see(SimpleNamespace(number=number, attempt=attempt, phase=Phase(phase), context=b"c"))
    sample = ROOT / "tests/fixtures/v2/timings.jsonl"
    assert (tmp_path / "timings.jsonl").read_text() == sample.read_text()
    assert (timings.read_timings(sample), watch.seconds()) == ({"63": {"JOIN": 5.5, "DEAL": 1}}, {})


def test_a_ledger_that_was_tampered_with_fails(task):
    with closing(sqlite3.connect("ledger.db")) as ledger, ledger:
        ledger.execute("DELETE FROM blocks WHERE number = 5")
    assert report("task.toml", status=1).text("audit").startswith("Audit failed. block 5")
    assert "block 5" in error_of(1, "report", "ledger.db")


def test_a_service_with_two_tasks_one_of_which_is_under_way(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with serving(tmp_path / "ledger") as url:
        first, second = (Site(tmp_path / n, 2, ledger=str(url), name=n, rounds=2) for n in "xy")
        results(first.start())
        first.open(2)
        assert "x (" in error_of(2, "report", url)
        by_url, by_file = report(url, "--task", "x"), report(first.file)
        assert "with 0 rounds finished" in report(second.file, "--no-audit").text()
    for page in (by_url, by_file):
        assert "RUNNING, with 1 round finished" in page.text()
        assert "[evaluation]" in page.text("learning")
        assert page.text("audit").startswith("Audit passed.")
    assert by_url.facts()["Time"] == "not measured" != by_file.facts()["Time"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("ledger.db --no-audit", "--no-audit does not go with a ledger's file"),
        ("task.toml --task x", "--task does not go with a task file"),
        ("task.toml --folder nobody", "no such folder"),
        ("task.toml --rounds 5", "no round 5"),
        ("task.toml --tensorboard task.toml/logs", "must be a folder"),
        ("own.py", "own.py"),
    ],
)
def test_a_slip_is_named_and_writes_no_page(task, arguments, words):
    assert words in error_of(2, "report", *arguments.split())
    assert not Path("report.html").exists()


def test_tensorboard_reads_a_tasks_rounds_whether_written_live_or_afterwards(task):
    report("task.toml", "--no-audit", "--tensorboard", "later")
    live = scalars("live")
    assert live == scalars("later")
    assert live["clients/included"] == {1: 3, 2: 3, 3: 2, 4: 3}
    assert live["evaluation/auc"][4] == pytest.approx(task["auc"])
    assert (live["evaluation/<b>f1"], len(live["seconds/JOIN"])) == ({2: 0.25, 4: 0.25}, 4)


def test_tensorboard_reads_a_simulation_and_its_page_has_its_own_metrics(task):
    training = shlex.split(TO_A_BOARD.splitlines()[0])[1:]
    dppfl_json(*training, "--app", "own.py:app", "--rounds", 1, "--clients", 3, "--out", "run")
    (metrics,), found = RunFolder(Path("run")).metrics(), scalars(training[-1])
    assert found["evaluation/loss"] == {1: pytest.approx(metrics.loss)}
    assert captions(report("run", "--no-audit")) == ["Accuracy", "Loss", "AUC", "<b>f1"]
