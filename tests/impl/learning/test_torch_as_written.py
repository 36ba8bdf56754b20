"""Dict batches, a model's own loss, any optimiser, the user's metrics, and frozen weights."""

import copy
import tracemalloc
import weakref
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch
from sklearn.metrics import f1_score
from torch import nn
from torch.nn import functional

from dppfl import InputError, Settings, TorchLearner, Turn
from dppfl.runs import tensors
from dppfl.runs.exchange import StateView
from tests.impl.learning.small import FLAGS, command, digest, linear, plain, points, shards

FEDAVG = {"optimizer": "sgd", "label_smoothing": 0}


def dicts(data, key="labels"):
    return [{"values": x.tolist(), key: int(y)} for x, y in zip(*data, strict=True)]


class Keyed(nn.Linear):
    def __init__(self, pack):
        torch.manual_seed(0)
        super().__init__(3, 2)
        self.pack = pack

    def forward(self, values):
        return self.pack(logits=super().forward(values))


class OwnLoss(Keyed):
    def forward(self, values, labels=None):
        logits = nn.Linear.forward(self, values)
        loss = None if labels is None else functional.cross_entropy(logits, labels)
        return self.pack(logits=logits, loss=loss)


@pytest.mark.parametrize(
    ("build", "key", "loss"),
    [
        (linear, "labels", None),
        (partial(Keyed, dict), "label", None),
        (partial(Keyed, SimpleNamespace), "labels", nn.CrossEntropyLoss()),
        (partial(Keyed, dict), "labels", lambda o, y: functional.cross_entropy(o["logits"], y)),
        (partial(OwnLoss, SimpleNamespace), "label", None),
        (partial(OwnLoss, dict), "labels", nn.CrossEntropyLoss()),
    ],
)
def test_lists_of_dicts_and_outputs_with_logits_train_as_arrays_do(build, key, loss):
    options = {"test": dicts(points(30, 9), key), "loss": loss}
    ours = plain(build(), [dicts(each, key) for each in shards()], with_=options, **FEDAVG)
    bare = plain(with_={"test": points(30, 9)}, **FEDAVG)
    assert ours.model_digest == bare.model_digest
    assert (ours.test_loss, ours.test_accuracy) == pytest.approx(
        (bare.test_loss, bare.test_accuracy)
    )


def test_a_model_may_make_its_loss_without_labels_but_must_make_one():
    data = [[{"values": x} for x in inputs] for inputs, _ in shards()]
    model = Keyed(lambda logits: {"loss": (logits - 1).square().mean()})
    result = plain(model, data, rounds=8, with_={"test": data[0]}, **FEDAVG)
    assert (result.test_loss < 0.1, result.test_accuracy) == (True, None)
    with pytest.raises(InputError, match="has no labels, and the model returns no loss"):
        plain(Keyed(dict), data)


def test_dicts_of_unequal_length_are_told_to_pad():
    rows = [{"values": [1.0] * length, "labels": 0} for length in (3, 4)]
    with pytest.raises(InputError, match="collate_fn that pads"):
        plain(linear(), [rows * 2] * 3)


@pytest.mark.parametrize(
    "make",
    [
        partial(torch.optim.AdamW, lr=0.05, weight_decay=0.5),
        partial(torch.optim.SGD, lr=0.1, momentum=0.9, nesterov=True),
        partial(torch.optim.LBFGS, lr=0.1, max_iter=3),
    ],
)
def test_each_client_steps_with_a_new_optimiser_of_the_users(make):
    def train_alone(model, data):
        def closure():
            optimizer.zero_grad()
            loss = functional.cross_entropy(model(torch.tensor(data[0])), torch.tensor(data[1]))
            loss.backward()
            return loss

        optimizer = make(model.parameters())
        for _ in range(2):
            optimizer.step(closure)
        return nn.utils.parameters_to_vector(model.parameters()).detach()

    expected = linear()
    for _ in range(2):
        trained = [train_alone(copy.deepcopy(expected), data) for data in shards()]
        nn.utils.vector_to_parameters(torch.stack(trained).mean(0), expected.parameters())
    plain(model := linear(), local_epochs=2, with_={"local_optimizer": make}, **FEDAVG)
    torch.testing.assert_close(model.state_dict(), expected.state_dict(), rtol=0, atol=1e-4)
    assert model.weight.grad is None


def test_an_optimiser_sees_sparse_gradients_and_leaves_an_unused_parameter_alone():
    model = nn.EmbeddingBag(5, 2, sparse=True)
    model.spare, before = nn.Parameter(torch.ones(1)), model.weight.detach().clone()
    data = torch.tensor([[0, 1], [2, 3]]), torch.tensor([0, 1])
    plain(model, [data] * 3, with_={"local_optimizer": torch.optim.SparseAdam})
    assert (model.weight != before).all(1).tolist() == [True] * 4 + [False]
    assert model.spare == 1


@pytest.mark.parametrize(
    ("options", "settings", "words"),
    [
        ({"local_optimizer": torch.optim.SGD(linear().parameters())}, {}, "functools.partial"),
        ({"local_optimizer": torch.optim.SGD}, {"local_epochs": 0}, "local_epochs is 0"),
        ({"local_optimizer": list}, {}, "must return a torch optimiser"),
        ({"metrics": [len]}, {}, "metrics must be a dict"),
        ({"metrics": {"odd": lambda o, t: o}, "test": points(9)}, {}, "the metric odd fails on"),
    ],
)
def test_a_wrong_optimiser_or_metric_is_named(options, settings, words):
    with pytest.raises(InputError, match=words):
        plain(with_=options, **settings)


def test_a_metric_sees_all_the_held_out_examples_at_once_and_changes_nothing():
    def f1(outputs, targets):
        return f1_score(targets, outputs.argmax(1))

    held_out = points(600, 9)
    options = {"validation": held_out, "test": held_out, "metrics": {"f1": f1}}
    result = plain(model := linear(), with_=options)
    expected = {"f1": f1(model(torch.tensor(held_out[0])), held_out[1])}
    assert result.test_metrics == result.history[-1].metrics == expected
    assert result.model_digest == digest()


def test_frozen_weights_are_not_copied_and_are_hashed_no_more_in_a_longer_run(monkeypatch):
    def run(rounds):
        model = linear()
        model.table = nn.Parameter(torch.ones(2**23), requires_grad=False)
        hashed.clear()
        result = plain(model, rounds=rounds, with_={"out": f"run-{rounds}"})
        return result.parameters, [place == model.table.data_ptr() for place in hashed]

    def spy(data, real=tensors.chunk_digest):
        if len(data) > 2**20:
            hashed.append(np.frombuffer(data, np.uint8).ctypes.data)
        return real(data)

    hashed = []
    monkeypatch.setattr(tensors, "chunk_digest", spy)
    short = run(1)
    tracemalloc.start()
    try:
        assert run(4) == short == (8, [True] * 3)
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()
    assert safetensors.torch.load_file("run-4/model.safetensors")["table"].sum() == 2**23


@pytest.mark.parametrize(
    ("loss", "scale", "columns"), [("mse", 1, 1), ("mse", 1e5, 2), ("mae", 1e-3, 1)]
)
def test_the_command_trains_a_regression_at_any_scale(loss, scale, columns):
    inputs, _ = points(600)
    targets = scale * (7 + inputs[:, :columns] - inputs[:, 2:]).squeeze()
    np.savez("data.npz", x=inputs, y=targets)
    flags = "--dataset", "data.npz", "--loss", loss, "--aggregation", "plain", "--out", "run"
    ran = command("train", *FLAGS, *flags, "--rounds", 20)
    assert (ran.status, "Test loss" in ran.out) == (0, True), ran.err
    found = command("train", "--resume", "--out", "run", "--json").json()["test_loss"]
    deviations = abs(targets - targets.mean(0))
    assert found < (0.05 * (deviations**2).mean() if loss == "mse" else 0.25 * deviations.mean())


def test_simulated_sites_hold_one_first_state_and_no_past_one():
    model, settings = linear(), Settings()
    sites = [TorchLearner(model, data, settings) for data in shards(2)]
    first = sites[0].initial_state()
    own = weakref.ref(sites[1].initial_state().state)
    sites[1].check(first)
    assert own() is None

    later = StateView(first.state.apply(np.ones(8)))
    past = weakref.ref(later.state)
    sites[1].update(later, Turn(round=2, seed=0))
    del later
    assert past() is None
