"""Data in any natural container, order, dtype or shape trains as the plain arrays do."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_sequence, pad_sequence
from torch.utils.data import ChainDataset, DataLoader, TensorDataset

import dppfl
from dppfl import InputError
from dppfl.runs.folder import RunFolder
from tests.impl.learning.small import digest, linear, plain, points, shards

COLUMNS = ["age", "dose", "weight"]
X, Y = points(20)


def weights_after(clients, classes=2, **options):
    plain(model := linear(classes=classes), clients, with_=options)
    return model.weight.tolist()


class Doubled(TensorDataset):
    def __getitem__(self, row):
        return self.tensors[0][row] * 2, self.tensors[1][row]


FORMS = {
    "byte order": lambda x, y: (x.astype(">f8"), y.astype(">i2")),
    "fortran": lambda x, y: (np.asfortranarray(x), y.astype(np.uint16)),
    "matrix": lambda x, y: (np.matrix(x), np.matrix(y).T),
    "objects": lambda x, y: (x.astype(object), y.astype(bool)),
    "scipy": lambda x, y: (scipy.sparse.csr_matrix(x), y.tolist()),
    "sparse": lambda x, y: (torch.tensor(x).to_sparse(), y),
    "one-hot": lambda x, y: (x, np.eye(2, dtype=np.uint8)[y]),
    "dummies": lambda x, y: (pd.DataFrame(x), pd.get_dummies(y)),
    "renumbered": lambda x, y: (pd.DataFrame(x), pd.Series(y, range(50, 70), "category")),
    "items": lambda x, y: list(zip(x[:, ::-1].copy()[:, ::-1], y, strict=True)),
    "subclass": lambda x, y: Doubled(torch.tensor(x / 2), torch.tensor(y)),
    "in a graph": lambda x, y: list(zip(torch.tensor(x).requires_grad_() ** 1, y, strict=True)),
}


@pytest.mark.filterwarnings("ignore:the matrix")
@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_the_same_examples_gives_the_same_model(form):
    assert digest(None, (FORMS[form](*data) for data in shards())) == digest()


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64])
def test_integer_features_are_taken_at_their_value(dtype):
    def flags(dtype):
        return [((x > 0).astype(dtype), y) for x, y in shards()]

    assert digest(None, flags(dtype)) == digest(None, flags(np.float32))


def test_small_integers_stay_tokens_for_an_embedding():
    def run(dtype):
        torch.manual_seed(0)
        return digest(nn.EmbeddingBag(2, 2), [((x > 0).astype(dtype), y) for x, y in shards()])

    assert run(np.uint8) == run(np.int64)


def test_columns_are_matched_by_name_across_clients_and_test_data():
    def table(data, order):
        return pd.DataFrame(data[0], columns=COLUMNS)[order], pd.Series(data[1])

    orders = COLUMNS, COLUMNS[::-1], ["dose", "age", "weight"], COLUMNS
    named = plain(
        None, list(map(table, shards(), orders)), with_={"test": table((X, Y), orders[1])}
    )
    bare = plain(with_={"test": (X, Y)})
    assert (named.model_digest, named.test_loss) == (bare.model_digest, bare.test_loss)


def test_a_list_of_two_items_is_not_a_pair_of_arrays():
    as_items = [[(x[0], y[0]), (x[1], y[1])] for x, y in shards()]
    assert digest(None, as_items) == digest(None, [(x[:2], y[:2]) for x, y in shards()])


@pytest.mark.parametrize(
    "loss",
    [
        nn.MSELoss(),
        functional.l1_loss,
        nn.BCEWithLogitsLoss(),
        lambda outputs, targets: ((outputs - targets) ** 2).mean(),
        lambda outputs, targets: functional.binary_cross_entropy(outputs.sigmoid(), targets),
    ],
)
def test_a_row_of_targets_is_paired_with_a_column_of_outputs(loss):
    rows = [(x, y * 1.0) for x, y in shards()]
    columns = [(x, y[:, None]) for x, y in rows]
    assert weights_after(rows, 1, loss=loss) == weights_after(columns, 1, loss=loss)


def test_a_loss_that_pairs_them_itself_is_left_alone_and_torchs_take_any_dtype():
    def own(outputs, targets):
        return functional.mse_loss(outputs[:, 0], targets.float())

    assert weights_after(shards(), 1, loss=own) == weights_after(shards(), 1, loss=nn.MSELoss())
    narrow, loss = [(x, y.astype(np.int32)[:, None]) for x, y in shards()], nn.CrossEntropyLoss()
    assert weights_after(narrow, loss=loss) == weights_after(shards(), loss=loss)


@pytest.mark.parametrize("length", [3, 4], ids=["as many positions as classes", "more"])
def test_a_sequences_accuracy_leaves_padding_out(length):
    def loss(outputs, targets):
        return functional.cross_entropy(outputs.flatten(0, 1), targets.flatten())

    tokens = torch.randint(3, (12, length), generator=torch.Generator().manual_seed(0))
    data = tokens, tokens.index_fill(1, torch.tensor([0]), -100)
    copier = nn.Embedding.from_pretrained(torch.eye(3), freeze=False)
    assert plain(copier, [data] * 3, with_={"loss": loss, "test": data}).test_accuracy == 1


@pytest.mark.parametrize(
    "form",
    [lambda rows: rows, lambda rows: tuple(map(list, zip(*rows, strict=True)))],
    ids=["items", "pair of lists"],
)
def test_collate_fn_makes_every_batch(form):
    def pad(items):
        return pad_sequence([x for x, _ in items], batch_first=True), [int(y) for _, y in items]

    def run(rows, **options):
        torch.manual_seed(0)
        model = nn.EmbeddingBag(4, 2, mode="sum", padding_idx=0)
        result = plain(model, [rows] * 3, with_={"validation": rows, "test": rows, **options})
        return result.model_digest, result.test_loss

    rows = [(torch.full((1 + row % 4,), 1 + row % 2), row % 2) for row in range(12)]
    assert run(form(rows), collate_fn=pad) == run(pad(rows))
    with pytest.raises(InputError, match=r"differ in length.*collate_fn"):
        run(rows)


def test_a_packed_batch_and_a_batch_of_text_reach_the_model_whole():
    class Reader(nn.Linear):
        def forward(self, batch):
            is_text = isinstance(batch[0], str)
            rows = torch.tensor([[len(word)] * 3 for word in batch]) if is_text else batch.data
            return super().forward(rows.float())

    def pack(items):
        return pack_sequence([x[None] for x, _ in items]), torch.stack([y for _, y in items])

    torch.manual_seed(0)
    assert digest(Reader(3, 2), with_={"collate_fn": pack}) == digest()
    words = [("a", 0), ("bb", 1), ("ccc", 1)]
    torch.manual_seed(0)
    lengths = [(torch.full((3,), float(len(word))), label) for word, label in words]
    assert digest(Reader(3, 2), [words] * 3) == digest(None, [lengths] * 3)


def labelled(label):
    return X, np.where(np.arange(20) == 15, label, Y)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (labelled(7), "client 4's data has the label 7, but .* the labels 0 to 1"),
        (labelled(-1), "has the label -1"),
        (list(zip(*labelled(2), strict=True)), "client 4's data has the label 2"),
        ((X, Y.astype(str)), "targets in client 4's data holds text"),
        ([(x, "cat") for x in X], "a target in client 4's data is a str"),
        ((X, Y * 1.0), "make class numbers integers"),
        ((X, np.ones((20, 2), int)), r"targets shaped \(2, 2\).*one class for each example"),
        ((np.ma.masked_less(X, 0), Y), "masked array"),
        ((pd.DataFrame(X), pd.Series(Y)[::-1]), "differ in their index"),
        ((pd.DataFrame({"age": Y, "site": "x"}), Y), "in the column 'site'"),
        ((pd.DataFrame({"age": pd.array([None] * 20, "boolean"), "b": 1}), Y), "column 'age'"),
        (([[1.0], [1.0, 2.0]], [0, 1]), "rows of unequal length"),
        ({"x": X, "y": Y}, "not dict"),
        (pd.DataFrame(X), "not DataFrame"),
        ([{"x": x, "y": 0} for x in X], r"make each item a pair \(input, target\)"),
        (ChainDataset([]), "IterableDataset"),
        (DataLoader(range(3)), r"pass its \.dataset"),
    ],
)
def test_wrong_data_is_named_in_our_own_words(data, words):
    with pytest.raises(InputError, match=words) as refused:
        plain(None, [*shards(), data])
    assert "Error" not in str(refused.value)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"clients": dict(enumerate(shards()))}, "clients is a dict"),
        ({"clients": [(pd.DataFrame(X, columns=list(c)), Y) for c in ("abc", "abd")]}, "label 'c'"),
        ({"with_": {"test": labelled(7)}}, "the test data has the label 7"),
        ({"with_": {"weights": {1, 2, 3, 4}}}, "weights is a set"),
        ({"with_": {"loss": nn.CrossEntropyLoss(reduction="none")}}, "one number"),
        ({"with_": {"loss": nn.MSELoss()}}, "which the loss cannot pair"),
        ({"with_": {"loss": "mse"}}, "loss must be a function"),
        ({"with_": {"collate_fn": len}}, "what collate_fn makes"),
        ({"with_": {"labels": {"rates": [1, 2]}}}, "but has 'rates'"),
        ({"optimizer": np.array(["sgd", "adamw"])}, "must be one of"),
    ],
)
def test_a_wrong_argument_is_named_before_anything_is_written(arguments, words, tmp_path):
    with pytest.raises(InputError, match=words):
        plain(**arguments | {"with_": {"out": "run", **arguments.get("with_", {})}})
    assert list(tmp_path.iterdir()) == []


def test_weights_labels_and_settings_may_be_other_libraries_objects():
    options = {
        "weights": {3: 4, 0: 1, 1: 2, 2: 3},
        "labels": {"fold": np.int64(2), "in": Path("a")},
    }
    plain(with_={"out": "run", **options})
    setup = RunFolder(Path("run")).setup()
    assert (setup.weights, setup.labels) == ((1, 2, 3, 4), {"fold": 2, "in": "a"})
    assert dppfl.Settings(rounds=torch.tensor(3), dropout=np.array(0.5)) == dppfl.Settings(
        rounds=3, dropout=0.5
    )


def test_a_loss_that_sums_is_reported_for_each_example():
    def reported(reduction):
        options = {"loss": nn.CrossEntropyLoss(reduction=reduction), "test": (X, Y)}
        return plain(learning_rate=0, with_=options).test_loss

    assert reported("sum") == pytest.approx(reported("mean"))


def test_a_missing_value_is_named_as_the_reason_why_a_client_sits_out():
    with pytest.warns(UserWarning, match="client 4's data holds NaN"):
        plain(None, [*shards(), (np.where(X > 1, np.nan, X), Y)])
