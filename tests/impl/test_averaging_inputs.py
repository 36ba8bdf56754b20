"""Whatever Python object a user passes gives the right mean, or a line that names the cause."""

from collections import namedtuple
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from torch import nn

from dppfl import DppflError, InputError, secure_average
from dppfl.runs.input_checks import check_count, flat_update

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:Sparse", "ignore:the matrix")

ROWS = [[1.0, 2.0], [3.0, 4.0], [5.0, 0.0]]
MEAN, WEIGHTED = [3, 2], pytest.approx([4, 1.4], abs=1e-6)
NAMES = ["age", "dose"]


def series(row, order=NAMES):
    return pd.Series(row, NAMES, name="site")[order]


@pytest.mark.parametrize(
    "weights",
    [
        lambda: {2: 60, 0: 10, 1: 30},
        lambda: {"a": 10, "b": 30, "c": 60}.values(),
        lambda: pd.Series([2] * 6 + [1] * 3 + [0]).value_counts().to_dict(),
        lambda: pd.Series([10, 30, 60]),
        lambda: (weight for weight in (10, 30, 60)),
        lambda: torch.tensor([10, 30, 60]),
        lambda: list(torch.tensor([10.0, 30, 60])),
        lambda: np.array([40, 120, 240], np.uint8),
    ],
)
def test_weights_reach_their_clients(weights):
    assert secure_average(ROWS, weights()).mean == WEIGHTED


@pytest.mark.parametrize("index", [[0, 1, 2], ["b", "a", "c"], [7, 8, 9]])
def test_weights_follow_the_labels_of_a_series_of_updates(index):
    sites = pd.DataFrame({"update": ROWS, "size": [10, 30, 60]}, index)
    shuffled = sites.iloc[[2, 0, 1]]
    for weights in shuffled["size"], sites["size"], sites["size"].to_dict():
        assert secure_average(shuffled["update"], weights).mean == WEIGHTED
    with pytest.raises(InputError, match="not the clients' labels"):
        secure_average(sites["update"], pd.Series([10, 30, 60], [4, 5, 6]))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"weights": pd.Series([60, 10, 30], [2, 0, 1])}, "index of weights is out of order"),
        ({"weights": {1: 10, 2: 30, 3: 60}}, "keys of weights are not the clients' numbers"),
        ({"weights": pd.Series([1, 2, 3], list("cab"))}, "keys of weights"),
        ({"weights": {10, 30, 60}}, "weights is a set"),
        ({"weights": dict.fromkeys([10, 30, 60]).keys()}, "weights is a dict_keys"),
        ({"weights": pd.DataFrame([[7, 8, 9]], columns=[1, 2, 3])}, "weights is a DataFrame"),
        ({"weights": b"abc"}, "weights is a bytes"),
        ({"weights": np.array(3)}, "must be a list of whole numbers"),
        ({"weights": np.ones((3, 1))}, "client 0's weight is array"),
        ({"weights": np.ma.array([1, 2, 3], mask=[0, 1, 0])}, "client 1's weight is None"),
        ({"weights": [1, np.nan, 10**400]}, "client 1's weight is nan"),
        ({"clip_range": None}, "clip_range is None, but must be a number"),
        ({"clip_range": "8"}, "clip_range is '8'"),
        ({"min_included": 2.5}, "min_included is 2.5, but must be a whole number"),
    ],
)
def test_an_argument_with_no_one_meaning_is_named(options, words):
    with pytest.raises(InputError, match=words):
        secure_average(ROWS, **options)


@pytest.mark.parametrize("kind", [np.int64, np.float32, np.array, torch.tensor])
def test_a_number_may_be_numpys_or_torchs(kind):
    assert secure_average(ROWS, clip_range=kind(6), min_included=np.uint8(3)).mean == MEAN


@pytest.mark.parametrize(
    "kind", [iter, lambda rows: dict(enumerate(rows)).values(), np.array, torch.tensor, pd.Series]
)
def test_updates_may_come_in_any_ordered_container(kind):
    assert list(secure_average(kind(ROWS)).mean) == MEAN


@pytest.mark.parametrize(
    "kind",
    [
        lambda row: np.array(row, ">f4"),
        lambda row: np.array(row[::-1])[::-1],
        lambda row: np.array(row, object),
        lambda row: np.ma.array(row),
        lambda row: np.matrix(row),
        lambda row: scipy.sparse.csr_matrix([row]),
        lambda row: torch.tensor(row).to_sparse(),
        lambda row: torch.tensor([row]).to_sparse_csr(),
        lambda row: pd.Series(row, dtype="Float64"),
        lambda row: row if row[1] else [5, 0],
    ],
)
def test_any_layout_gives_the_mean(kind):
    assert np.asarray(secure_average(list(map(kind, ROWS))).mean).ravel().tolist() == MEAN


def test_labels_are_matched_wherever_they_lie_and_come_back():
    def update(row, order):
        table = pd.DataFrame([row, [-value for value in row]], ["up", "down"], NAMES)[order]
        return [series(row, order), table if order == NAMES else table[::-1]]

    orders = NAMES, NAMES[::-1], NAMES[::-1]
    line, table = secure_average(list(map(update, ROWS, orders))).mean
    expected = update([3.0, 2.0], NAMES)
    pd.testing.assert_series_equal(line, expected[0])
    pd.testing.assert_frame_equal(table, expected[1])


def test_keys_and_fields_are_matched_by_name():
    dicts = [{1: 1.0, "1": 2.0}, {"1": 4.0, 1: 3.0}, {"1": 0.0, 1: 5.0}]
    assert secure_average(dicts).mean == {1: 3, "1": 2}
    Forward, Backward = namedtuple("Forward", NAMES), namedtuple("Backward", NAMES[::-1])
    mean = secure_average([Forward(*ROWS[0]), Backward(*ROWS[1][::-1]), Forward(*ROWS[2])]).mean
    assert [mean.age, mean.dose] == MEAN


def test_a_models_parameters_and_its_state_dicts_versions_are_taken():
    layers = [nn.BatchNorm1d(1) for _ in ROWS]
    weight, bias = secure_average([layer.parameters() for layer in layers]).mean
    assert (weight.item(), bias.item()) == (1, 0)
    states = [layer.state_dict() for layer in layers]
    assert secure_average(states).mean._metadata == states[0]._metadata


class OtherTable(SimpleNamespace):
    def __array__(self, dtype=None, copy=None):
        return np.ones((1, 2))


@pytest.mark.parametrize(
    ("updates", "words"),
    [
        (pd.DataFrame(ROWS).T, "updates is a DataFrame"),
        ({1.0, 2.0, 3.0}, "updates is a set"),
        ([{1.0, 2.0}] * 3, "is a set, not an array"),
        (
            [series(ROWS[0])] * 2 + [pd.Series(ROWS[0])],
            "'age' is in the update of client 0, but not in",
        ),
        ([pd.Series([1.0] * 3, list(keys)) for keys in ("aab", "aba", "aab")], "repeat a label"),
        ([series(ROWS[0]), series(ROWS[1], NAMES[::-1]), np.ones(2)], "in another order"),
        ([OtherTable(columns=list(keys)) for keys in ("ab", "ab", "ba")], "in another order"),
        ([{"w": [series(ROWS[0])]}] * 3, "list of labelled rows"),
        ([{"w": [np.ma.array([1.0], mask=True)]}] * 3, "masked array"),
        ([pd.DataFrame({"age": [1.0], "site": ["x"]})] * 3, "in the column 'site'"),
        ([np.zeros(2, "M8[s]")] * 3, "holds datetime64"),
        ([[torch.ones(2), None]] * 3, "array 1 of client 0 is a NoneType"),
        ([torch.ones(2, device="meta")] * 3, "meta tensor"),
        ([nn.Linear(1, 1)] * 3, r"state_dict\(\)"),
        ([{}] * 3, "hold no values"),
    ],
)
def test_what_cannot_be_matched_is_named(updates, words):
    with pytest.raises(InputError, match=words):
        secure_average(updates)


def test_values_that_the_encoding_loses_are_warned_of_and_a_smaller_range_keeps_them():
    updates = [{"zero": np.zeros(2), "tiny": np.array(row) * 1e-9} for row in ROWS]
    with pytest.warns(UserWarning, match="in tiny is larger than 5e-09.*lower clip_range") as seen:
        secure_average([update | {"usual": np.ones(2)} for update in updates])
    assert seen[0].filename == __file__
    assert secure_average(updates, clip_range=1e-6).mean["tiny"] * 1e9 == pytest.approx(MEAN, 1e-2)


@pytest.mark.parametrize("kind", [int, np.int64, torch.tensor, lambda count: np.array([count])])
def test_integers_that_differ_and_are_not_averaged_are_warned_of(kind):
    with pytest.warns(UserWarning, match="cases holds integers that differ"):
        secure_average([{"rate": 0.5, "cases": kind(count)} for count in (1, 2, 3)])


def test_running_out_of_memory_is_one_line(monkeypatch):
    monkeypatch.setattr("dppfl.averaging._one_round", Mock(side_effect=MemoryError))
    with pytest.raises(DppflError, match="ran out of memory"):
        secure_average(ROWS)


@pytest.mark.parametrize(
    "update",
    [
        np.array([1, 2], ">f8"),
        np.array([1, 2], np.float16),
        pd.Series([1.0, 2.0]),
        torch.tensor([1, 2], dtype=torch.bfloat16, requires_grad=True),
        torch.tensor([1.0, 2.0]).to_sparse(),
    ],
)
def test_a_deployed_clients_update_becomes_native_floats(update):
    np.testing.assert_array_equal(flat_update(update, 2), np.array([1.0, 2.0]), strict=True)


@pytest.mark.parametrize(
    ("update", "words"),
    [(series(ROWS[0]), "has no labels"), (np.ma.array(ROWS[0], mask=[0, 1]), "masked array")],
)
def test_a_deployed_clients_labels_and_mask_are_not_dropped(update, words):
    with pytest.raises(InputError, match=words):
        flat_update(update, 2)


def test_an_accuracy_is_not_taken_for_a_count_of_correct_answers():
    assert check_count(torch.tensor(27.0), 30) == 27
    with pytest.raises(InputError, match=r"0\.9 correct answers of 30 is no count"):
        check_count(0.9, 30)
