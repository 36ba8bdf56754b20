"""Federated evaluation: the counts, and the rounds that add them up."""

import re
import runpy
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from scipy.special import softmax
from sklearn.metrics import confusion_matrix, log_loss, roc_auc_score

import dppfl
from dppfl.deployment.taskfile import read_task_file
from dppfl.runs.exchange import pooled
from dppfl.runs.questions import Scoresheet
from dppfl.runs.scores import auc_of
from tests.impl.deployment import commands
from tests.impl.deployment.commands import dppfl_json, error_of
from tests.impl.deployment.followers import Followers
from tests.impl.deployment.threads import results

ROOT = Path(__file__).parents[3]
(MANUAL,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/evaluation.md").read_text("utf-8"), re.S)
CLIENT = "client", "task.toml", "--folder", "c1"
OWN = """
import dppfl, numpy as np

class Own:
    def __init__(self, site):
        self.index = site.index
    def initial_state(self):
        return {"turns": np.zeros(1)}
    def update(self, state, turn):
        return {"turns": state["turns"] + turn.round}
    def evaluate(self, state):
        metrics, totals = {"f1": -1e-3 * 10**self.index}, {"alarms": [2**60, -self.index]}
        return dppfl.Evaluation(examples=1 + self.index, metrics=metrics, totals=totals)
"""


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples/numpy_app.py", tmp_path)
    Path("own.py").write_text(OWN)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(("sureness", "bias"), [(0.1, 0), (1, 0), (1, 6), (4, 0)])
def test_the_totals_give_scikit_learns_figures_on_the_pooled_rows(classes, sureness, bias):
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=600)
    logits = sureness * (random.normal(size=(600, classes)) + np.eye(classes)[labels])
    rows = softmax(logits + bias * np.eye(classes)[0], axis=1)
    sites = map(dppfl.Evaluation.of_probabilities, np.split(rows, [9]), np.split(labels, [9]))
    found = pooled(list(sites))
    auc = roc_auc_score(labels, rows[:, 1] if classes == 2 else rows, multi_class="ovr")
    assert abs(found.auc - auc) <= min(auc_of(found.totals["histograms"])[1], 0.005)
    assert found.totals["confusion"].tolist() == confusion_matrix(labels, rows.argmax(1)).tolist()
    assert found.loss == pytest.approx(log_loss(labels, rows))


def test_certain_answers_have_a_bin_and_one_class_alone_has_no_auc():
    assert dppfl.Evaluation.of_probabilities([0.0, 1.0], [False, True]).auc == 1
    assert dppfl.Evaluation.of_probabilities([0.2, 0.7], [1, 1]).auc is None


@pytest.mark.parametrize(
    ("rows", "labels", "words"),
    [([[2, -1]], [0], "softmax"), ([np.nan], [0], "softmax"), ([0.5], [2], "from 0 to 1")],
)
def test_logits_and_wrong_labels_are_refused(rows, labels, words):
    with pytest.raises(dppfl.InputError, match=words):
        dppfl.Evaluation.of_probabilities(rows, labels)


def test_a_torch_model_gets_its_auc_and_confusion_matrix():
    torch.manual_seed(0)
    *clients, (inputs, labels) = [(x, (x[:, 0] > x[:, 2]).long()) for x in torch.randn(4, 300, 3)]
    model = torch.nn.Sequential(torch.nn.AdaptiveAvgPool1d(2), torch.nn.Linear(2, 2))
    settings = dppfl.Settings(rounds=1, aggregation="plain")
    result = dppfl.train(model, clients, settings, validation=clients[0], test=(inputs, labels))
    rows = model(inputs).softmax(1).detach()
    assert result.test_auc == pytest.approx(roc_auc_score(labels, rows[:, 1]), abs=0.002)
    assert np.array_equal(result.test_confusion, confusion_matrix(labels, rows.argmax(1)))
    assert 0.7 < result.history[0].auc < 1


def test_every_party_gets_the_totals_of_the_sites_own_evaluations(tmp_path):
    site = Followers(tmp_path, f'[training]\napp = "numpy_app.py:Logistic"\n{MANUAL}', rounds=3)
    others = site.follow(without=["c1"])
    summary = dppfl_json(*CLIENT)
    found = summary["evaluation"]
    assert found == asdict(results(others)["hub"].evaluation)
    assert (summary["rounds"], summary["rounds_applied"], summary["ledger_rounds"]) == (3, 3, 5)

    app, state = runpy.run_path("numpy_app.py")["Logistic"], summary["model_file"]
    sites = [app(dppfl.Site(index=at, clients=3, settings=dppfl.Settings())) for at in range(3)]
    own = pooled([each.evaluate(safetensors.numpy.load_file(state)) for each in sites])
    assert (found["round"], found["sites"], found["examples"], found["auc"]) == (5, 3, 150, own.auc)
    assert found["metrics"] == pytest.approx(own.metrics, rel=1e-12)
    assert found["totals"] == {"confusion": own.totals["confusion"].tolist()}

    # From its checkpoint, and then from the ledger alone.
    assert dppfl_json(*CLIENT) == summary
    next(Path("c1").glob("checkpoint-*")).unlink()
    code, out, _ = commands.dppfl(*CLIENT)
    assert (code, summary["model_digest"] in out) == (0, True)
    assert "evaluation in round 5: 150 held-out examples at 3 sites, loss" in out


def test_an_apps_own_metrics_and_totals_and_more_rounds_later(tmp_path):
    tables = '[training]\napp = "own.py:Own"\n[evaluation]\nmetrics = ["f1"]\n'
    site = Followers(tmp_path, tables + "totals = { alarms = [2] }\n", rounds=1)
    found = results(site.follow())["c0"].evaluation
    assert found.metrics == {"f1": pytest.approx(-(1e-3 + 2e-2 + 3e-1) / 6)}
    assert (found.totals, found.auc) == ({"alarms": [3 * 2**60, -3]}, None)

    site.rewrite(rounds=3)
    summary = results(site.follow(invited=lambda number: ["c0", "c2"]))["c1"]
    assert (summary.evaluation.round, summary.evaluation.examples) == (4, 4)
    assert safetensors.numpy.load_file(summary.model_file)["turns"] == [1 + 2]


def test_a_site_that_lacks_a_score_stops_before_any_round(tmp_path):
    Followers(tmp_path, '[training]\napp = "own.py:Own"\n[evaluation]\n')
    assert "[evaluation] needs loss" in error_of(2, *CLIENT)


@pytest.mark.parametrize("loss", [np.nan, np.inf, 1e40])
def test_a_score_without_room_is_not_sent(loss):
    assert Scoresheet(["loss"]).filled(dppfl.Evaluation(examples=1, metrics={"loss": loss})) is None


def test_counts_can_be_left_out(tmp_path):
    tables = f'[training]\napp = "numpy_app.py:Logistic"\n{MANUAL}counts = false\n'
    found = results(Followers(tmp_path, tables).follow())["hub"].evaluation
    assert (found.totals, found.auc, list(found.metrics)) == ({}, None, ["loss", "accuracy"])


def test_task_init_writes_the_table():
    dppfl_json("task", "init", "--app", "own.py:Own", "--evaluate-every", 7)
    assert read_task_file(Path("task.toml")).last_round == 20 + 3
