"""A deployed task whose [training] table names an app."""

import shutil
from pathlib import Path

import pytest
import safetensors.numpy

from dppfl import ClientRunner, CoordinatorRunner, InputError, MemberRunner
from dppfl.deployment.learner import Follower
from dppfl.deployment.taskfile import read_task_file
from tests.impl.deployment.commands import dppfl, dppfl_json, error_of
from tests.impl.deployment.threads import Site, background, results, table

ROOT = Path(__file__).parents[3]
CLIENT = "client", "task/task.toml", "--folder", "task/c1"
OWN = """
import numpy as np

class Own:
    def __init__(self, site):
        self.step = site.index * float(site.dataset)
    def initial_state(self):
        return {"weights": np.ones(SIZE)}
    def update(self, state, turn):
        return {"weights": state["weights"] + self.step * turn.round}
    def evaluate(self, state):
        return None
"""


class AppSite(Site):
    """c1 is left to the command, and the other clients change nothing."""

    def model_tables(self):
        return table("[training]", {"app": "numpy_app.py:Logistic"})

    def rewrite(self, **top):
        super().rewrite(**top)
        self.file.write_text(self.file.read_text() + dppfl("task", "model", self.file)[1])

    def start_others(self):
        initial = Follower(self.file, 1).state

        def run(name):
            kind = {"c": ClientRunner, "m": MemberRunner, "h": CoordinatorRunner}[name[0]]
            with kind(self.file, self.home / name) as runner:
                state = initial
                for number in runner.rounds():
                    if kind is MemberRunner:
                        runner.play(number)
                        continue
                    zeros = [lambda: 0 * initial.values] * (kind is ClientRunner)
                    state = state.apply(runner.play(number, state.digest, *zeros).mean)
                return state.digest.hex()

        return {name: background(run, name) for name in ("c0", "c2", *self.members, "hub")}


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (home := tmp_path / "task").mkdir()
    shutil.copy(ROOT / "examples/numpy_app.py", home)
    return AppSite(home, clients=3, rounds=2)


def test_an_initial_file_that_may_be_another_tasks_is_named(site):
    site.file.write_text(site.file.read_text().partition("[initial_model]")[0])
    assert "was already there" in dppfl("task", "model", site.file)[2]
    Path("task/initial.safetensors").write_text("x")
    assert "move it away, or set initial_file" in error_of(2, "task", "model", site.file)


def test_a_client_runs_the_tasks_app_and_catches_up_and_the_coordinator_needs_no_code(site):
    others = site.start_others()
    summary = dppfl_json(*CLIENT)
    assert summary["model_digest"] == results(others)["hub"]
    assert summary["test_accuracy"] > 0.9
    next(Path("task/c1").glob("checkpoint-*")).unlink()
    assert dppfl_json(*CLIENT) == summary
    (site.home / "numpy_app.py").unlink()
    written = dppfl_json("coordinator", site.file, "--folder", "task/hub")["model_file"]
    assert Path(written).read_bytes() == Path(summary["model_file"]).read_bytes()


def test_a_sites_own_app_gets_its_index_and_dataset_and_starts_from_the_tasks_state(site):
    Path("own.py").write_text(OWN.replace("SIZE", "4"))
    others = site.start_others()
    summary = dppfl_json(*CLIENT, "--app", "own.py:Own", "--dataset", "1.5")
    results(others)
    weights = safetensors.numpy.load_file(summary["model_file"])["weights"]
    assert weights == pytest.approx([(1.5 + 3) / 3] * 4)


@pytest.mark.parametrize("key", ["app", "flower"])
def test_task_init_names_an_app(tmp_path, key):
    file = tmp_path / "task.toml"
    dppfl_json("task", "init", file, f"--{key}", "own.py:app")
    assert getattr(read_task_file(file).training, key) == "own.py:app"
    assert "only one of" in error_of(2, "task", "init", tmp_path / "b", "--app=a", "--flower=b")


def test_an_app_of_another_shape_stops_before_any_round(site):
    Path("own.py").write_text(OWN.replace("SIZE", "5"))
    line = error_of(2, *CLIENT, "--app", "own.py:Own", "--dataset", "1")
    assert "weights is float64 (5,) for c1, but float64 (4,)" in line


@pytest.mark.parametrize(
    ("metadata", "words"),
    [(None, "does not say which arrays"), ({"dppfl.format": "2"}, "upgrade dppfl")],
)
def test_a_foreign_or_newer_initial_file_is_refused(site, metadata, words):
    file = site.home / "initial.safetensors"
    safetensors.numpy.save_file(safetensors.numpy.load(file.read_bytes()), file, metadata)
    assert words in error_of(2, *CLIENT)


def test_an_initial_file_of_format_1_opens(site):
    stated = Follower(site.file, 1).state.digest
    shutil.copy(ROOT / "tests/fixtures/v2/app-initial.safetensors", "task/initial.safetensors")
    assert Follower(site.file, 1).state.digest == stated


@pytest.mark.parametrize(
    ("key", "words"), [('model = "mlp"', "give one of"), ("classes = 2", "goes with model")]
)
def test_an_app_takes_none_of_a_models_keys(site, key, words):
    site.file.write_text(site.file.read_text().replace("app = ", f"{key}\napp = "))
    with pytest.raises(InputError, match=words):
        read_task_file(site.file)
