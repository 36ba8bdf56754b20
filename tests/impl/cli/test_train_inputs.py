"""`dppfl train` on the files that users really have."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

from dppfl.learning.user_functions import call_named
from tests.impl.learning.small import FLAGS, command, points, save_points

X, Y = points(100)


def run_on(inputs, labels=Y, *flags):
    np.savez("a.npz", x=inputs, y=labels)
    out = f"run-{len(list(Path().iterdir()))}"
    words = "--dataset", "a.npz", "--aggregation", "plain", "--out", out, "--json"
    return command("train", *FLAGS, *words, *flags)


def digest_on(*arrays):
    return run_on(*arrays).json()["model_digest"]


@pytest.mark.parametrize("shape", [(100, 3), (100, 3, 1)], ids=["table", "grid"])
def test_flags_stored_as_bytes_are_not_scaled(shape):
    flags = (X > 0).reshape(shape)
    ran = run_on(flags.astype(np.uint8))
    assert (ran.json()["model_digest"], "note" in ran.err) == (digest_on(flags), False)


def test_the_run_says_when_it_scales_images_and_when_it_leaves_a_table_of_bytes():
    pixels = (X > 0).astype(np.uint8) * 255
    ran = run_on(pixels[:, None])
    assert ran.json()["model_digest"] == digest_on(X > 0)
    assert "a.npz are taken for pixels, and divided by 255" in ran.err
    assert "a.npz is a table, so its bytes are not scaled" in run_on(pixels).err


def test_one_hot_labels_and_another_byte_order_give_the_same_model():
    assert digest_on(X.astype(">f8"), np.eye(2)[Y]) == digest_on(X)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ((X[:1], Y[:1]), "one example, which is too few"),
        ((X[:0], Y[:0]), "has no examples"),
        (
            (X, X[:, 0]),
            "for a regression, pass --loss mse",
        ),
        ((X, Y.astype(str)), "not text"),
    ],
)
def test_data_that_cannot_train_a_classifier_gets_one_line(arrays, words):
    assert words in run_on(*arrays).error(2)


def test_whole_numbers_that_look_like_a_regressions_targets_are_warned_of():
    assert "warning: 80 examples have 80 different labels" in run_on(X, np.arange(100)).err


def test_rounds_that_failed_are_counted_and_explained_beside_the_json():
    ran = run_on(X, Y, "--rounds", 4, "--dropout", 0.4, "--min-included", 4, "--seed", 1)
    applied = ran.json()["applied_rounds"]
    assert f"warning: only {applied} of 4 rounds changed the model: {4 - applied} failed" in ran.err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf_8_works_for_a_folder_and_gets_one_line_for_data():
    odd = os.fsdecode(b"caf\xe9")
    assert "not UTF-8" in command("train", "--dataset", save_points(f"{odd}.npz")).error(2)
    assert command("train", *FLAGS, "--dataset", save_points("a.npz"), "--out", odd).status == 0


@pytest.mark.parametrize("name", ["model.py", "random.py", "my.model.py"])
def test_each_file_is_the_one_named_and_has_its_own_neighbours(name):
    for folder in ("a", "b"):
        Path(folder).mkdir()
        Path(folder, "helpers.py").write_text(f"NAME = {folder!r}")
        Path(folder, name).write_text(f"import helpers\ndef f(): return {folder!r} + helpers.NAME")
    assert [call_named(f"{folder}/{name}:f") for folder in "aba"] == ["aa", "bb", "aa"]
    assert hasattr(sys.modules["random"], "shuffle")
