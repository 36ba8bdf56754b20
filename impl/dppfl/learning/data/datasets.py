"""The data that `--dataset` can name, as a training set and a test set.

torch takes seconds to import, so it waits until a file has been read and found sound.
"""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from dppfl.errors import InputError
from dppfl.learning.data.mnist import load_mnist
from dppfl.learning.data.splits import hold_out
from dppfl.learning.user_functions import call_named

if TYPE_CHECKING:
    from dppfl.learning.data.examples import Examples

MAX_NPZ_BYTES = 16 * 2**30
_SPLIT_KEYS = ("x_train", "y_train", "x_test", "y_test")
_WHOLE_KEYS = ("x", "y")
_TEST_SHARE = 5


def load_dataset(name: str, data_dir: Path | None = None) -> tuple[Examples, Examples]:
    """No seed is taken, so that every run is tested on the same examples."""
    if name == "mnist":
        train, test = load_mnist(data_dir)
        return _from_arrays(*train, "the training set"), _from_arrays(*test, "the test set")
    if data_dir is not None:
        raise InputError(f"data_dir is the folder of mnist, but the dataset is {name}")
    if name == "digits":
        return _digits()
    if name.lower().endswith(".npz"):
        return _from_npz(Path(name))
    if ":" in name:
        return _from_function(name)
    raise InputError(f"dataset is {name!r}, but must be digits, mnist, FILE.npz or module:function")


def _digits() -> tuple[Examples, Examples]:
    from sklearn.datasets import load_digits

    digits = load_digits()
    whole = _from_arrays(digits.images[:, None] / 16, digits.target, "digits")
    rows = np.arange(len(whole))
    return whole.subset(rows[rows % _TEST_SHARE != 0]), whole.subset(rows[::_TEST_SHARE])


def _from_function(name: str) -> tuple[Examples, Examples]:
    from dppfl.learning.data.examples import as_examples

    parts = call_named(name)
    if not (isinstance(parts, tuple | list) and len(parts) == 2):
        raise InputError(f"{name} must return a pair (training data, test data)")
    train, test = parts
    return as_examples(train, f"{name}'s training data"), as_examples(test, f"{name}'s test data")


def _from_npz(path: Path) -> tuple[Examples, Examples]:
    arrays = _read_npz(path)
    if "x" in arrays:
        whole = _from_arrays(arrays["x"], arrays["y"], str(path))
        train, test = hold_out(len(whole), max(len(whole) // _TEST_SHARE, 1), seed=0)
        return whole.subset(train), whole.subset(test)
    return (
        _from_arrays(arrays["x_train"], arrays["y_train"], f"the training set of {path}"),
        _from_arrays(arrays["x_test"], arrays["y_test"], f"the test set of {path}"),
    )


def _read_npz(path: Path) -> Mapping[str, NDArray[np.generic]]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = {m.filename.removesuffix(".npy").lower(): m for m in archive.infolist()}
            keys = _SPLIT_KEYS if members.keys() & set(_SPLIT_KEYS) else _WHOLE_KEYS
            if missing := [key for key in keys if key not in members]:
                raise InputError(
                    f"it holds {', '.join(members) or 'nothing'} but no {missing[0]}; it needs "
                    "x and y, or x_train, y_train, x_test and y_test"
                )
            if sum(members[key].file_size for key in keys) > MAX_NPZ_BYTES:
                raise InputError(f"it unpacks to more than {MAX_NPZ_BYTES >> 30} GiB")
            return {
                key: np.lib.format.read_array(archive.open(members[key]), allow_pickle=False)
                for key in keys
            }
    except (zipfile.BadZipFile, zlib.error, EOFError, TokenError):
        raise InputError(f"{path} is truncated, or is not an .npz file") from None
    except (OSError, ValueError, MemoryError, RuntimeError) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def _from_arrays(inputs: NDArray[np.generic], labels: NDArray[np.generic], what: str) -> Examples:
    """Bytes are pixels, and become 0 to 1. Other integers stay, as tokens would."""
    from dppfl.learning.data.examples import as_examples

    if inputs.dtype.kind not in "biuf" or inputs.ndim == 0:
        raise InputError(f"the inputs of {what} must be an array of numbers")
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.dtype.kind not in "biuf" or labels.ndim != 1 or not _are_whole(labels):
        raise InputError(f"the labels of {what} must be one class number for each example")
    if inputs.ndim == 1:
        inputs = inputs[:, None]
    if inputs.dtype == np.uint8:
        inputs = inputs[:, None] if inputs.ndim == 3 else inputs
        inputs = np.divide(inputs, 255, dtype=np.float32)
    else:
        inputs = inputs.astype(np.int64 if inputs.dtype.kind in "iu" else np.float32, copy=False)
        if not (finite := np.isfinite(inputs)).all():
            row = np.unravel_index(finite.argmin(), finite.shape)[0]
            raise InputError(f"example {row} of {what} holds NaN or infinity")
    return as_examples((inputs, labels.astype(np.int64)), what)


def _are_whole(labels: NDArray[np.generic]) -> bool:
    values = labels.astype(np.float64)
    return bool(np.all((np.abs(values) < 2**53) & (values == np.rint(values))))
