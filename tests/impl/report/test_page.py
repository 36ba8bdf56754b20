import math
import re
import subprocess
import sys

import pytest

from dppfl.report.charts import ticks
from dppfl.report.run import read_run
from dppfl.report.timeline import Fate
from dppfl.runs.folder import RunFolder
from tests.impl.report.pages import dppfl, lost, made_up_round, made_up_run, report, with_dropouts

MARKUP = '"><img src=x onerror=alert(1)></style></title><script>é&amp;'


@pytest.fixture
def run(tmp_path):
    return made_up_run(tmp_path / "run", 5, with_dropouts(5, 3))


def test_users_text_stays_text_and_the_page_fetches_and_runs_nothing(tmp_path):
    metrics = made_up_round(
        1,
        5,
        outcome=MARKUP,
        lost=[lost(0, reason=MARKUP, explanation=MARKUP)],
        aborts=[MARKUP],
        silent_members={5: MARKUP},
        seconds={MARKUP: 1},
    )
    name = MARKUP.replace("/", "")
    page = report(made_up_run(tmp_path / name, 5, [metrics], labels={MARKUP: MARKUP}))
    assert page.root.find(".//h1").text == f"Run {name}"
    assert page.facts()[MARKUP] == MARKUP
    assert f"Attempt 1: client 0 {MARKUP}." in page.sentences(1)
    for element in page.root.iter():
        assert element.tag not in ("script", "img", "link", "iframe", "a")
        assert not {"src", "href", "onerror"} & element.attrib.keys()
    assert not re.search(r"url\(|@import", page.root.find(".//style").text)


@pytest.mark.parametrize(("clients", "rounds"), [(5, 5000), (200, 1000), (2000, 20)])
def test_a_large_run_gives_a_small_page_that_says_how_to_see_the_rest(tmp_path, clients, rounds):
    history = with_dropouts(clients, rounds)
    run = made_up_run(tmp_path / "run", clients, history)
    page = report(run)
    assert page.size < 750_000
    assert page.rows("dropouts")[0][:2] == ["NO_JOIN", f"{clients // 5 * rounds:,}"]

    first, last = map(int, re.search(r"--rounds (\d+)-(\d+)", page.text("rounds")).groups())
    assert page.part(f"round-{first - 1}") is not None and page.part(f"round-{first}") is None
    rest = report(run, "--rounds", f"{first}-{last}")
    for metrics in history[first - 1 : last]:
        expected = [f"Client {each.client} did not join." for each in metrics.lost]
        assert rest.sentences(metrics.round) == expected


def test_a_late_loss_is_listed_before_uneventful_rounds(tmp_path):
    history = [made_up_round(n, 5, absent={3} if n == 900 else ()) for n in range(1, 1001)]
    page = report(made_up_run(tmp_path / "run", 5, history))
    assert page.sentences(900) == ["Client 3 did not join."]
    assert "none with a loss" in page.text("rounds")


def test_a_clients_fate_is_that_of_the_rounds_last_attempt(tmp_path):
    first_attempt = [lost(0, "NO_DEAL"), lost(1, "PARTNER_LOST"), lost(2, "PARTNER_LOST")]
    restart = {"aborts": ["TOO_FEW_CLIENTS"], "lost": [*first_attempt, lost(2, "NO_OPEN", 2)]}
    failure = {
        "outcome": "FAILED",
        "aborts": ["TOO_FEW_CLIENTS"] * 2,
        "lost": [*first_attempt, lost(2, "PARTNER_LOST", 2), lost(3, "NO_UPLOAD", 2)],
        "invited": range(4),
    }
    history = [made_up_round(1, 5, {0}, **restart), made_up_round(2, 5, range(5), **failure)]
    run = made_up_run(tmp_path / "run", 5, history)
    assert read_run(RunFolder(run)).fates.tolist() == [
        [Fate.LEFT, Fate.SUMMED, Fate.RECOVERED, Fate.SUMMED, Fate.SUMMED],
        [Fate.LEFT, Fate.ROUND_FAILED, Fate.PARTNER_LOST, Fate.LEFT, Fate.NOT_INVITED],
    ]
    assert report(run).sentences(2)[-2:] == [
        "Attempt 2 was given up: too few clients remained.",
        "Client 1 stayed, but the round applied nothing.",
    ]


def test_the_map_marks_a_loss_at_its_client_and_round(tmp_path):
    history = [made_up_round(n, 5, absent={3} if n in (2, 3) else ()) for n in range(1, 5)]
    page = report(made_up_run(tmp_path / "run", 5, history))
    strokes = {path[0].text: path.get("d") for path in page.part("dropouts").find(".//g")}
    assert strokes["left, or was excluded"] == "M1 3.5h2"


def test_clipping_and_coarse_rounds_are_counted(tmp_path):
    history = [
        made_up_round(1, 5, clipped={0: 7, 4: 2}),
        made_up_round(2, 5, coarse=True, error_bound=3e-4),
    ]
    page = report(made_up_run(tmp_path / "run", 5, history))
    for words in ("9 values in 1 round", "at most 3.0e-04", "in these rounds: 2."):
        assert words in page.text("clipping")
    assert [row[-2] for row in page.rows("clients")] == ["7", "0", "0", "0", "2"]


def test_a_loss_that_is_missing_or_not_finite_is_not_drawn(tmp_path):
    losses = [1.0, math.nan, math.inf, None, 1e308, 2.0]
    history = [
        made_up_round(number, 5, loss=loss, train_loss=None, accuracy=None)
        for number, loss in enumerate(losses, start=1)
    ]
    page = report(made_up_run(tmp_path / "run", 5, history))
    (line,) = page.part("learning").iter("polyline")
    (left, low), (right, high) = (map(float, at.split(",")) for at in line.get("points").split())
    assert left < right and high < low
    assert "Not measured" in page.text("learning")


@pytest.mark.parametrize("ends", [(0, 0), (0.5, 0.5), (0.61, 0.613), (-3, 7e9), (1e-7, 1.2e-7)])
def test_an_axis_has_a_few_ticks_that_span_its_values(ends):
    marks = ticks(*ends)
    assert 2 <= len(marks) <= 8
    assert marks[0] <= ends[0] + 1e-15 and ends[1] - 1e-15 <= marks[-1]


def test_a_run_with_no_round_yet_still_has_a_page(tmp_path):
    assert "Not finished: 0 of 1 round." in report(made_up_run(tmp_path / "run", 5, [])).text()


def test_windows_line_ends_give_the_same_page(run):
    before = report(run).text()
    for name in ("run.json", "metrics.jsonl"):
        (run / name).write_bytes((run / name).read_bytes().replace(b"\n", b"\r\n"))
    assert report(run).text() == before


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--rounds", "3-2"], "must be a round or a range"),
        (["--rounds", "0"], "must be a round or a range"),
        (["--rounds", "last"], "must be a round or a range"),
        (["--rounds", "4-9"], "no round 4"),
        (["--out", "run.json"], "ends in .html"),
        (["--out", "nowhere/page.html"], "no folder nowhere"),
    ],
)
def test_a_bad_flag_gets_one_line_and_writes_nothing(run, capsys, monkeypatch, flags, words):
    monkeypatch.chdir(run)
    before = {path: path.read_bytes() for path in run.iterdir()}
    assert dppfl("report", run, *flags) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert {path: path.read_bytes() for path in run.iterdir()} == before


def test_a_folder_with_no_run_is_bad_input(tmp_path, capsys):
    assert dppfl("report", tmp_path) == 2
    assert "not a run folder" in capsys.readouterr().err


@pytest.mark.parametrize("damage", [{"round": 7}, {"included": [5]}, {"reputations": [0.5]}])
def test_metrics_that_do_not_fit_the_run_are_called_damaged(tmp_path, capsys, damage):
    run = made_up_run(tmp_path / "run", 5, [made_up_round(1, 5, **damage)])
    assert dppfl("report", run) == 1
    assert "metrics.jsonl is damaged: line 1" in capsys.readouterr().err


def test_a_report_needs_neither_torch_nor_matplotlib(run):
    blocked = "import sys; sys.modules.update(torch=None, matplotlib=None)"
    program = f"{blocked}; from dppfl.cli.main import main; main()"
    subprocess.run([sys.executable, "-c", program, "report", run], check=True)
    assert (run / "report.html").is_file()
