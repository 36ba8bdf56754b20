"""`dppfl train --app`: any learner gets averaging, checkpoints and a digest."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from torch import nn

import dppfl
from dppfl.ledgers.embedded.sqlite import SqliteStorage
from dppfl.runs.exchange import pooled
from dppfl.runs.folder import RunFolder
from tests.impl.learning.small import FLAGS, command, plain, points, shards

EXAMPLE = Path(__file__).parents[3] / "examples/numpy_app.py"


class Stepper:
    """Client i adds i + 1 to every float."""

    def __init__(self, site):
        self.site, self.step = site, site.index + 1

    def initial_state(self):
        return {"z": np.full(2, self.step - 1, np.float32), "n": np.array(7), "a": np.zeros((1, 2))}

    def update(self, state, turn):
        return {name: array + self.step * (name != "n") for name, array in state.items()}

    def evaluate(self, state):
        return None


@pytest.fixture
def run(monkeypatch):
    def run(app=Stepper, *flags, **methods):
        app = type("Changed", (app,), methods) if methods else app
        monkeypatch.setattr("dppfl.own_app", app, raising=False)
        return command("train", "--app", "dppfl:own_app", *FLAGS, "--out", "run", "--json", *flags)

    return run


def final(ran):
    ran.json()
    return safetensors.numpy.load_file("run/model.safetensors")


def test_the_example_learns_and_is_audited_without_torch():
    code = "import sys; sys.modules['torch'] = None; from dppfl.cli.main import main; main()"
    words = "train", "--app", f"{EXAMPLE}:Logistic", *map(str, FLAGS), "--out", "run", "--json"
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert summary["test_accuracy"] > 0.9
    assert command("audit", "run", "--json").json()["model_digest"] == summary["model_digest"]
    assert command("report", "run").status == 0


@pytest.mark.parametrize(
    "update",
    [
        Stepper.update,
        lambda self, state, turn: {name: torch.tensor(state[name] + self.step) for name in "az"},
        lambda self, state, turn: dppfl.Update(change=np.full(4, -1.0 * self.step)),
        lambda self, state, turn: dppfl.Update(change=torch.full((4,), -self.step)),
        lambda self, *_: dppfl.Update(change={"a": [[-self.step] * 2], "z": [-self.step] * 2}),
    ],
)
def test_the_default_is_the_mean_of_the_clients_states_in_any_form(run, update):
    model = final(run(update=update))
    assert {name: (array.dtype, array.tolist()) for name, array in model.items()} == {
        "z": (np.float32, [5, 5]),
        "n": (np.int64, 7),
        "a": (np.float64, [[5, 5]]),
    }


def test_a_learner_gets_its_site_its_own_order_and_one_call_a_round(run):
    calls = []

    def update(self, state, turn):
        calls.append((turn.round, self.site.index, self.site.clients, self.site.dataset, *state))
        state["z"][:] += self.step
        return dppfl.Update(state=state, examples=self.step, loss=self.step)

    model = final(run(Stepper, "--weights", "size", "--dataset", "mine", update=update))
    assert calls == [(r, i, 4, "mine", "z", "n", "a") for r in (1, 2) for i in range(4)]
    assert model["z"] == pytest.approx([2 * 30 / 10] * 2)
    assert RunFolder(Path("run")).metrics()[0].train_loss == 2.5


@pytest.mark.parametrize("bad", [None, {"z": [np.nan, 0], "a": [[0, 0]]}])
def test_a_client_may_sit_out(run, bad):
    def update(self, state, turn):
        return bad if self.step == 4 else Stepper.update(self, state, turn)

    assert final(run(update=update))["z"] == pytest.approx([4, 4])


def test_a_state_takes_assignments_and_a_changed_integer_is_warned_of(run):
    def update(self, state, turn):
        state["z"] = state["z"] + self.step
        state["n"] = state["n"] - 0.5
        return state

    ran = run(Stepper, "--aggregation", "plain", update=update)
    assert (final(ran)["z"].tolist(), final(ran)["n"]) == ([5, 5], 7)
    assert "warning: the update changes n, but it stays" in ran.err


@pytest.mark.parametrize(
    ("methods", "words"),
    [
        ({"update": lambda *_: None}, "its update returned None"),
        ({"__init__": lambda self, site: Path(site.dataset)}, "always in `dppfl task model`"),
    ],
)
def test_a_none_is_traced_to_its_cause(run, methods, words):
    assert words in run(**methods).err.splitlines()[-1]


def test_a_torch_learner_reads_an_entry_that_was_replaced():
    learner = dppfl.TorchLearner(nn.Linear(3, 2), points(9), dppfl.Settings(), test=points(9))
    state = learner.initial_state()
    state.update(weight=np.zeros((2, 3)), bias=np.zeros(2))
    assert learner.evaluate(state).loss == pytest.approx(np.log(2))


def test_metrics_are_weighted_by_examples_and_totals_are_added(run):
    def evaluate(self, state):
        metrics = {"accuracy": np.float32(self.step == 3), "size": state["z"][0]}
        return dppfl.Evaluation(examples=self.step, metrics=metrics) if self.step < 4 else None

    summary = run(evaluate=evaluate).json()
    assert (summary["test_accuracy"], summary["test_metrics"]) == (0.5, {"size": 5})
    assert RunFolder(Path("run")).metrics()[0].metrics == {"size": 2.5}
    part = dppfl.Evaluation(examples=2, totals={"hits": np.array([1, 2**50])})
    assert pooled([part, None, part]).totals["hits"].tolist() == [2, 2**51]


def test_reputation_rests_on_the_counts_that_learners_report(run):
    def update(self, state, turn):
        return dppfl.Update(state=state, correct=9 * (turn.is_scored and self.step == 1))

    run(Stepper, "--validation-size", 10, update=update).json()
    first, *others = RunFolder(Path("run")).metrics()[-1].reputations
    assert first > min(others)


@pytest.mark.parametrize("fatal", (6, 12, 18))
def test_a_learner_that_never_repeats_itself_resumes_with_the_updates_it_sent(
    run, monkeypatch, fatal
):
    made, blocks, append = {}, iter(range(999)), SqliteStorage.append

    def update(self, state, turn):
        assert (turn.round, self.step) not in made
        step = made[turn.round, self.step] = np.random.default_rng().random()
        return dppfl.Update(change=np.full(4, -step), examples=1)

    def dying(*arguments, **keywords):
        if next(blocks) == fatal:
            raise OSError("the disk is gone")
        return append(*arguments, **keywords)

    monkeypatch.setattr(SqliteStorage, "append", dying)
    assert run(Stepper, "--weights", "size", update=update).status == 1
    model = final(command("train", "--resume", "--out", "run", "--json"))
    assert model["a"][0, 0] == pytest.approx(sum(made.values()) / 4, abs=1e-6)
    assert not Path("run/private").exists()


def returning(value):
    return lambda self, *arguments: value


@pytest.mark.parametrize(
    ("methods", "words"),
    [
        ({"initial_state": returning([np.zeros(2)])}, "must return a dict from names to arrays"),
        ({"initial_state": returning({"n": np.arange(2)})}, "no array of floats"),
        ({"initial_state": lambda self: {"z": np.zeros(self.step)}}, "(2,) for client 1, but"),
        ({"update": returning({"z": np.zeros(2)})}, "client 0: the update lacks a"),
        ({"update": returning({"z": [0, 0], "a": [0, 0]})}, "a of the update is int64 (2,)"),
        ({"update": returning({"y": 1})}, "has y, which the state lacks"),
        ({"update": returning(dppfl.Update())}, "either a state or a change"),
        ({"update": lambda *_: {}["x"]}, "round 1 failed: KeyError: 'x' (test_apps.py, line"),
        ({"evaluate": returning({"loss": 1})}, "must return a dppfl.Evaluation or None"),
        ({"evaluate": returning(dppfl.Evaluation(examples=1, totals={"t": [0.5]}))}, "int64"),
        ({"check": lambda self, state: 1 / (self.step - 3)}, "client 2's check failed: Zero"),
    ],
)
def test_a_learners_mistake_gets_one_line(run, methods, words):
    assert words in run(**methods).error(2)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((lambda site: 3,), "made a int, which lacks a learner's initial_state"),
        ((3,), "must be a class or function"),
        ((Stepper, "--model", "cnn"), "--model does not go with it"),
        ((Stepper, "--weights", "size"), "first update counts no examples"),
    ],
)
def test_a_wrong_app_or_flag_is_named_before_anything_is_written(run, arguments, words):
    assert words in run(*arguments).error(2)
    assert not Path("run").exists()


def net():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 4), nn.Linear(4, 2))
    model[2].requires_grad_(False)
    return model


def torch_app(site):
    return dppfl.TorchLearner(net(), shards()[site.index], site.settings, test=points(10, 9))


class Wrapped:
    """It hides that the learner inside is ours."""

    def __init__(self, site):
        self.inner = torch_app(site)

    def initial_state(self):
        return dict(self.inner.initial_state())

    def update(self, state, turn):
        return self.inner.update(state, turn)

    def evaluate(self, state):
        return self.inner.evaluate(dict(state))


@pytest.mark.parametrize(("app", "tolerance"), [(torch_app, 0), (Wrapped, 1e-5)])
def test_our_trainer_as_an_app_gives_the_librarys_model_without_its_frozen_part(
    run, app, tolerance
):
    result = plain(model := net(), optimizer="sgd", with_={"test": points(10, 9)})
    ran = run(app)
    stored = {name: torch.from_numpy(array) for name, array in final(ran).items()}
    assert stored.pop("dppfl.frozen_digest").shape == (32,)
    expected = {name: value for name, value in model.state_dict().items() if name[0] != "2"}
    torch.testing.assert_close(stored, expected, rtol=0, atol=tolerance)
    assert ran.json()["test_loss"] == pytest.approx(result.test_loss, abs=1e-5)


def test_a_site_with_other_frozen_weights_is_refused(run):
    def app(site):
        model = net()
        model[2].bias.data += site.index == 2
        return dppfl.TorchLearner(model, points(20), site.settings)

    assert "client 2: this site's frozen parameters differ" in run(app).error(2)
