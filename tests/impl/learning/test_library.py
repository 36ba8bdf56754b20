"""`dppfl.train`: any ordinary model, and the same bits as without the protocol."""

import random
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn
from torch.utils.data import Dataset

import dppfl
from dppfl import DppflError, InputError
from dppfl.audit.run_folder import audit_run
from dppfl.runs.folder import RunFolder
from tests.impl.learning.small import linear, plain, points, shards, train

GRADIENT = {"local_epochs": 0, "optimizer": "sgd", "label_smoothing": 0}


def test_a_round_is_the_papers_rule_on_the_weighted_mean_of_gradients():
    model, clients, weights = linear(), shards(), [1, 60_000, 30_000, 5]
    expected = model.weight.detach().clone()
    for (inputs, labels), weight in zip(clients, weights, strict=True):
        loss = nn.functional.cross_entropy(model(torch.tensor(inputs)), torch.tensor(labels))
        expected -= 0.5 * weight / sum(weights) * torch.autograd.grad(loss, model.weight)[0]
    train(model, clients, rounds=1, learning_rate=0.5, with_={"weights": weights}, **GRADIENT)
    torch.testing.assert_close(model.weight.detach(), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "torchs"),
    [
        ({"optimizer": "momentum"}, lambda p: torch.optim.SGD(p, 0.1, momentum=0.8)),
        (
            {"optimizer": "adamw", "weight_decay": 0.05},
            lambda p: torch.optim.AdamW(p, 0.1, betas=(0.8, 0.99), weight_decay=0.05),
        ),
    ],
)
def test_an_optimizer_on_the_aggregate_moves_as_torchs_does_on_all_the_data(settings, torchs):
    model, central = linear(), linear()
    train(model, rounds=5, learning_rate=0.1, aggregation="plain", **GRADIENT | settings)
    inputs, labels = (torch.tensor(np.concatenate(part)) for part in zip(*shards(), strict=True))
    optimizer = torchs(central.parameters())
    for _ in range(5):
        optimizer.zero_grad()
        nn.functional.cross_entropy(central(inputs), labels).backward()
        optimizer.step()
    torch.testing.assert_close(model.state_dict(), central.state_dict(), rtol=0, atol=1e-5)


def test_the_linear_schedule_warms_up_and_then_falls():
    result = train(rounds=6, warmup_rounds=2, schedule="linear", aggregation="plain")
    assert [each.learning_rate for each in result.history] == [0.5, 1, 1, 0.75, 0.5, 0.25]


def test_dropouts_in_every_phase_give_one_model_in_both_profiles_and_in_the_clear():
    def run(**settings):
        options = {"validation": points(30, 99), "weights": range(1, 10)}
        committee = {"committee_size": 5, "threshold": 3}
        script = {"rounds": 6, "dropout": 0.3, "sample": 8, "optimizer": "adamw", "seed": 1}
        return train(None, shards(9), with_=options, **committee, **script, **settings)

    paper, summed, plain = run(), run(profile="summed"), run(aggregation="plain")
    assert paper.model_digest == summed.model_digest == plain.model_digest
    assert paper.history[-1].reputations == plain.history[-1].reputations
    assert len({each.invited for each in paper.history}) > 1
    assert any(each.silent_members for each in paper.history)
    reasons = {lost.reason for each in paper.history for lost in each.lost}
    assert reasons >= {"NO_JOIN", "NO_DEAL", "NO_UPLOAD", "NO_OPEN", "PARTNER_LOST"}
    for each in paper.history:
        if each.included:
            assert set(each.invited) - set(each.included) <= {lost.client for lost in each.lost}


def test_the_seed_and_nothing_else_decides_the_model():
    def digest(seed, outside):
        model = nn.Sequential(nn.Dropout(0.5), linear())
        torch.manual_seed(outside)
        return train(model, seed=seed, batch_size=5, aggregation="plain").model_digest

    assert digest(0, outside=1) == digest(0, outside=2) != digest(1, outside=1)


def test_the_seed_does_not_fix_keys_or_masks(tmp_path):
    def uploads(name):
        train(rounds=1, with_={"out": name})
        with closing(sqlite3.connect(f"{name}/ledger.sqlite")) as ledger:
            return set(ledger.execute("SELECT value FROM state WHERE key LIKE '%/vector/%'"))

    first, second = uploads("first"), uploads("second")
    assert len(first) >= 4
    assert not first & second


def test_training_leaves_the_callers_generators_mode_and_threads_as_they_were():
    def outside():
        generators = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state()
        return *generators[:2], generators[2].tolist(), torch.get_num_threads(), model.training

    model = linear().eval()
    before = outside()
    train(model, threads=2, aggregation="plain")
    assert outside() == before


def test_batch_norm_evaluates_correctly_when_its_statistics_pass_the_clipping_range():
    def far(data):
        return data[0] * 5 + 30, data[1]

    model = nn.Sequential(nn.BatchNorm1d(3, momentum=0.1), linear())
    model[0].num_batches_tracked.fill_(1000)
    clients, test = [far(points(80, seed)) for seed in range(4)], far(points(300, 99))
    result = train(model, clients, rounds=15, aggregation="plain", with_={"test": test})
    assert model[0].running_mean.tolist() == pytest.approx([30] * 3, abs=1)
    assert model[0].running_var.tolist() == pytest.approx([25] * 3, rel=0.2)
    assert model[0].num_batches_tracked == 1000
    assert result.history[-1].clipped == {}
    assert result.test_accuracy > 0.95


class Awkward(nn.Module):
    """Tied, frozen, unused, lazy, sparse and scalar tensors, in every dtype."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.lazy = nn.LazyLinear(3)
        self.first, self.second = nn.Linear(3, 3), nn.Linear(3, 3)
        self.second.weight = self.first.weight
        self.frozen = nn.Linear(3, 2).requires_grad_(False)
        self.unused = nn.Parameter(torch.ones(2))
        self.sparse = nn.Embedding(2, 2, sparse=True)
        dtypes = torch.float16, torch.bfloat16, torch.float64
        self.scalars = nn.ParameterList(torch.ones((), dtype=dtype) for dtype in dtypes)
        self.register_buffer("mask", torch.tensor([0, -torch.inf]))

    def forward(self, inputs):
        outputs = self.frozen(self.second(self.first(self.lazy(inputs))))
        outputs = outputs + self.sparse((inputs[:, 0] > 0).long())
        return outputs * sum(scalar.float() for scalar in self.scalars)


def test_every_kind_of_tensor_trains_by_its_policy_and_passes_the_audit(tmp_path):
    model, before = Awkward(), Awkward()
    result = train(model, with_={"out": "run"})
    assert result.model_digest == train(Awkward(), aggregation="plain").model_digest
    assert audit_run(RunFolder(tmp_path / "run")).model_digest.hex() == result.model_digest
    for scalar, initial in zip(model.scalars, before.scalars, strict=True):
        assert (scalar.dtype, scalar.shape) == (initial.dtype, ())
        assert scalar != initial
    assert model.second.weight is model.first.weight
    for name in ("first.weight", "sparse.weight", "frozen.weight", "unused", "mask"):
        moved = not torch.equal(model.state_dict()[name], before.state_dict()[name])
        assert moved == (name in ("first.weight", "sparse.weight"))
    before.load_state_dict(safetensors.torch.load_file("run/model.safetensors"))
    torch.testing.assert_close(before.state_dict(), model.state_dict(), rtol=0, atol=0)


def test_a_dataset_of_dicts_is_passed_by_keyword():
    class Named(Dataset):
        def __init__(self, data):
            self.inputs, self.labels = data

        def __len__(self):
            return len(self.labels)

        def __getitem__(self, row):
            return {"input": torch.tensor(self.inputs[row])}, int(self.labels[row])

    named = train(None, list(map(Named, shards())), aggregation="plain")
    assert named.model_digest == train(aggregation="plain").model_digest


def test_a_client_whose_update_is_not_finite_sits_out_and_takes_no_partner_with_it():
    clients = shards(5)
    clients[3][0][7, 1] = np.nan
    result = train(None, clients, rounds=1)
    (metrics,) = result.history
    assert metrics.included == (0, 1, 2, 4)
    assert [(lost.client, lost.reason) for lost in metrics.lost] == [(3, "NOT_FINITE")]
    assert "update of weight was not finite" in metrics.lost[0].explanation


def test_clipped_values_are_counted_for_each_client():
    def inflate(number, client, update):
        return torch.full_like(update, 900) if client == 2 else update

    result = train(with_={"transform": inflate})
    assert [each.clipped for each in result.history] == [{2: 8}, {2: 8}]
    assert result.clipped == 16


@pytest.mark.parametrize("rounds", [2, 50])
def test_a_run_in_which_no_round_succeeds_fails_on_the_record(rounds, tmp_path):
    def spoil(number, client, update):
        return update * torch.nan

    with pytest.raises(DppflError, match=f"{min(rounds, 10)} rounds failed in a row.*not finite"):
        train(rounds=rounds, with_={"out": "run", "transform": spoil})
    audit = audit_run(RunFolder(tmp_path / "run"))
    assert not audit.finished
    assert {round.outcome for round in audit.task.rounds} == {"FAILED"}


def test_a_model_that_overflows_its_dtype_stops_the_run():
    with pytest.raises(DppflError, match="weight overflowed in round 1"):
        train(linear().half(), learning_rate=1e9, aggregation="plain")


def test_willingness_decides_the_groups():
    wishes = {0: {3: 2}, 3: {0: 2}, 1: {2: 2}, 2: {1: 2}}
    (metrics,) = train(rounds=1, with_={"willingness": wishes}).history
    assert sorted(map(sorted, metrics.groups)) == [[0, 3], [1, 2]]


def test_reputation_is_scored_on_its_interval_and_falls_for_wrong_labels():
    clients = shards()
    clients[1] = clients[1][0], 1 - clients[1][1]
    options = {"validation": points(100, 99)}
    result = train(None, clients, reputation_interval=2, local_epochs=5, with_=options)
    unscored, scored = (each.reputations for each in result.history)
    assert len(set(unscored)) == 1
    assert scored[1] < min(scored[0], *scored[2:])


def test_updates_that_do_not_fit_in_memory_are_computed_again_to_the_same_bits(monkeypatch):
    held = train(batch_size=5, aggregation="plain").model_digest
    monkeypatch.setattr("dppfl.learning.federation._HELD_UPDATE_BYTES", 0)
    assert train(batch_size=5, aggregation="plain").model_digest == held


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"clients": shards(1)}, "at least 2 clients"),
        ({"clients": [*shards(), (np.ones((3, 3)), np.ones(2))]}, "client 4's data has 3 inputs"),
        ({"clients": [*shards(), points(0)]}, "client 4's data has no examples"),
        ({"clients": [*shards(), "a.csv"]}, "must be a torch Dataset"),
        ({"clients": [*shards(), (np.ones((50, 7)), [0] * 50)]}, "fails on client 4's data"),
        ({"with_": {"test": (np.ones((5, 7)), [0] * 5)}}, "fails on the test data"),
        ({"with_": {"weights": [0] * 4}}, "all weights are zero"),
        ({"with_": {"willingness": {0: {4: 1}}}}, "clients are 0 to 3"),
        ({"with_": {"network": "somewhere"}}, "only when the ledger is fabric"),
        ({"clients": [(np.ones((5, 3)), np.ones((5, 1)))] * 3}, "pass a loss"),
        ({"clients": [(np.ones((5, 3)), np.ones((5, 2)))] * 3}, "pass a loss"),
        ({"with_": {"loss": nn.MSELoss}}, r"pass MSELoss\(\) instead"),
        ({"model": linear}, "must be a torch.nn.Module, not function"),
        ({"sample": 2}, "raise clients or sample"),
        ({"model": nn.ReLU()}, "no parameter to train"),
        ({"model": linear().requires_grad_(False)}, "no parameter to train"),
        ({"shift": 1}, "need floating-point images"),
        ({"rounds": 2.5}, "rounds is 2.5, but must be a whole number"),
        ({"optimizer": "adam"}, "one of sgd, momentum, adamw"),
    ],
)
def test_wrong_input_is_named_before_anything_is_written(arguments, words, tmp_path):
    options = {"out": "run", **arguments.get("with_", {})}
    with pytest.raises(InputError, match=words):
        train(**arguments | {"with_": options})
    assert list(tmp_path.iterdir()) == []


def test_a_transform_that_returns_nothing_is_named():
    with pytest.raises(InputError, match="transform must return"):
        train(with_={"transform": lambda number, client, update: None})


def test_numpy_scalars_are_taken_as_settings():
    assert dppfl.Settings(rounds=np.int64(3), dropout=np.float32(0.5)) == dppfl.Settings(
        rounds=3, dropout=0.5
    )


def test_an_optimiser_or_a_metric_that_would_do_nothing_is_named():
    other = nn.Linear(3, 2)
    with pytest.raises(dppfl.InputError, match="none of the model's trained parameters"):
        plain(with_={"local_optimizer": lambda _: torch.optim.Adam(other.parameters())})
    with pytest.raises(dppfl.InputError, match="cannot be called accuracy"):
        plain(with_={"metrics": {"accuracy": max}})
    with pytest.warns(UserWarning, match="metrics are never measured"):
        plain(with_={"metrics": {"f1": max}})
