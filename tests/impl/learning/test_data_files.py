"""IDX, .npz and willingness files as users have them, and MNIST's download."""

import gzip
import hashlib
import io
import struct
import threading
import tracemalloc
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest

from dppfl import DppflError, InputError
from dppfl.learning.data import mnist
from dppfl.learning.data.datasets import load_dataset
from dppfl.learning.data.idx import parse_idx
from dppfl.learning.sources import divide_dataset
from dppfl.runs.willingness import read_willingness
from tests.impl.learning.small import command, points, save_points

IMAGES = np.random.default_rng(0).integers(256, size=(60, 4, 4), dtype=np.uint8)
LABELS = np.arange(60, dtype=np.uint8) % 10


def header(*shape):
    return b"\0\0\x08" + struct.pack(f">B{len(shape)}I", len(shape), *shape)


def write_mnist(folder, spell=lambda name: f"{name}.gz"):
    folder.mkdir(parents=True, exist_ok=True)
    for name in mnist.CHECKSUMS:
        array = IMAGES if "images" in name else LABELS
        content, path = header(*array.shape) + array.tobytes(), folder / spell(name)
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return folder


def assert_is_the_sample(parts):
    for images, labels in parts:
        np.testing.assert_array_equal(images, IMAGES)
        np.testing.assert_array_equal(labels, LABELS)


@pytest.mark.parametrize("place", [".", "MNIST/raw"])
@pytest.mark.parametrize("spell", ["{}.gz".format, str, lambda n: n.replace("-idx", ".idx")])
def test_mnist_is_read_as_the_usual_archives_unpack_it(tmp_path, place, spell, monkeypatch):
    write_mnist(tmp_path / place, spell)
    assert_is_the_sample(mnist.load_mnist(tmp_path))
    monkeypatch.setenv("DPPFL_DATA_DIR", str(tmp_path))
    assert_is_the_sample(mnist.load_mnist())


@pytest.mark.parametrize("spell", ["{}.gz".format, str])
def test_a_truncated_data_file_gets_one_line(tmp_path, spell):
    path = write_mnist(tmp_path / "data", spell) / spell("t10k-images-idx3-ubyte")
    path.write_bytes(path.read_bytes()[:-100])
    line = command("train", "--dataset", "mnist", "--data-dir", path.parent).error(2)
    assert f"{path} is truncated" in line


def test_images_and_labels_of_different_counts_are_refused(tmp_path):
    (write_mnist(tmp_path, str) / "train-labels-idx1-ubyte").write_bytes(header(1) + b"\0")
    with pytest.raises(InputError, match=r"does not go with labels shaped \(1,\)"):
        mnist.load_mnist(tmp_path)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "truncated"),
        (b"<html>Not found</html>", "not an IDX file"),
        (b"\0\0\x0d\x01" + bytes(8), "not an IDX file of unsigned bytes"),
        (header(), "not an IDX file"),
        (header(1, 1, 1, 1, 1) + b"\0", "not an IDX file"),
        (header(0, 28), "declares 0 values"),
        (header(2**32 - 1, 2**32 - 1), "must hold 1 to 1073741824"),
        (header(2**30), "truncated: 1073741824 more bytes"),
        (header(2) + b"abc", "more bytes than its header declares"),
    ],
)
def test_a_wrong_idx_file_is_refused_without_allocating_what_it_claims(content, words):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=words):
            parse_idx(io.BufferedReader(io.BytesIO(content)))
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The served folder, and the paths that were asked for."""
    folder, asked = write_mnist(tmp_path / "served"), []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    sums = {path.stem: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.iterdir()}
    monkeypatch.setattr(mnist, "CHECKSUMS", sums)
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        monkeypatch.setenv("DPPFL_MNIST_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "*")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield folder, asked
        server.shutdown()


def test_mnist_is_downloaded_once(mirror):
    assert_is_the_sample(mnist.load_mnist())
    assert_is_the_sample(mnist.load_mnist())
    assert sorted(mirror[1]) == sorted(f"/{name}.gz" for name in mnist.CHECKSUMS)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "does not match its SHA-256"),
        (Path.unlink, "404.*pass --data-dir"),
    ],
)
def test_a_failed_download_is_not_kept_and_can_be_tried_again(mirror, spoil, words, tmp_path):
    path = mirror[0] / "train-labels-idx1-ubyte.gz"
    whole = path.read_bytes()
    spoil(path)
    with pytest.raises(DppflError, match=words):
        mnist.load_mnist()
    assert not list((tmp_path / "cache").rglob(path.name))
    path.write_bytes(whole)
    assert_is_the_sample(mnist.load_mnist())


@pytest.mark.parametrize("split", ["iid", "dirichlet"])
def test_clients_and_validation_share_out_the_training_set_and_never_the_test_set(split):
    np.savez("a.npz", x_train=np.arange(100.0), y_train=np.arange(100) % 3, x_test=[-1], y_test=[0])
    data = divide_dataset(
        load_dataset("a.npz"), clients=7, seed=0, split=split, dirichlet_alpha=0.01
    )
    parts = [*data.clients, data.validation]
    assert sorted(int(part[row][0]) for part in parts for row in range(len(part))) == [*range(100)]
    assert min(map(len, data.clients)) >= 2


def test_bytes_in_an_npz_are_pixels():
    np.savez("a.npz", X_train=IMAGES, Y_train=LABELS, X_test=IMAGES, Y_test=LABELS)
    image, _ = load_dataset("a.npz")[0][3]
    np.testing.assert_allclose(image, IMAGES[3:4] / 255, rtol=1e-6)


X, Y = points(10)


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"x": X, "labels": Y}, "holds x, labels but no y"),
        ({"x_train": X, "y_train": Y}, "but no x_test"),
        ({"x": X, "y": Y[:9]}, "10 inputs but 9 targets"),
        ({"x": X, "y": Y + 0.5}, "one class number for each example"),
        ({"x": X, "y": Y - 1}, "a label is -1"),
        ({"x": X, "y": Y + 10**9}, "labels must be from 0 to 99999"),
        ({"x": X.astype(str), "y": Y}, "must be an array of numbers"),
        ({"x": X.astype(object), "y": Y}, "allow_pickle"),
        ({"x": np.where(np.arange(10)[:, None] == 4, np.nan, X), "y": Y}, "example 4 .* NaN"),
    ],
)
def test_a_wrong_npz_is_refused_with_its_fault(arrays, words):
    np.savez("a.npz", **arrays)
    with pytest.raises(InputError, match=words):
        divide_dataset(load_dataset("a.npz"), clients=2, seed=0)


def test_a_truncated_npz_gets_one_line():
    path = save_points(Path("a.npz"))
    path.write_bytes(path.read_bytes()[:-100])
    assert "a.npz is truncated" in command("train", "--dataset", path).error(2)


def test_an_npz_that_claims_a_petabyte_is_refused():
    claim = io.BytesIO()
    layout = {"descr": "|u1", "fortran_order": False, "shape": (2**50,)}
    np.lib.format.write_array_header_1_0(claim, layout)
    with zipfile.ZipFile("a.npz", "w") as archive:
        archive.writestr("x.npy", claim.getvalue())
        archive.writestr("y.npy", claim.getvalue())
    with pytest.raises(InputError, match=r"cannot read a\.npz"):
        load_dataset("a.npz")


WISHES = '{\n  "0": {"1": 2, "2": 0},\n  "2": {"0": 1}\n}\n'


@pytest.mark.parametrize(
    "content",
    [
        WISHES.encode(),
        WISHES.replace("\n", "\r\n").encode("utf-8-sig"),
        WISHES.encode("utf-16"),
        WISHES.replace('"0"', '" 0 "').replace(":", "\t: ").encode(),
        b'{"2": {"0": 1.0}, "1": {}, "0": {"1": 2}}',
    ],
)
def test_willingness_means_the_same_however_it_was_saved(content):
    (path := Path("größe ü.json")).write_bytes(content)
    assert read_willingness(path, 3) == {0: {1: 2}, 2: {0: 1}}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is not JSON"),
        (b'{"0": {"1": 2},}', "line 1 column 1[56]"),
        (b'{"\xe9": {}}', "not UTF-8"),
        (b"[[0, 2], [2, 0]]", "must map each client"),
        (b'{"zoe": {"1": 2}}', "the key 'zoe' is not a client's number"),
        (b'{"0": {"3": 2}}', "names 3, but clients are 0 to 2"),
        (b'{"0": {"0": 2}}', "towards itself"),
        (b'{"0": {"1": 3}}', "client 0's willingness towards 1 is 3"),
        (b'{"0": {"1": "2"}}', "must be the number 0, 1 or 2"),
        (b'{"0": {"1": true}}', "is True"),
        (b'{"0": {"1": 1}, "00": {}}', "client 0 is named twice"),
        pytest.param(b"[" * 100_000, "nested too deeply", id="nested"),
    ],
)
def test_a_wrong_willingness_file_is_refused_with_its_fault(content, words):
    (path := Path("w.json")).write_bytes(content)
    with pytest.raises(InputError, match=f"w.json.*{words}"):
        read_willingness(path, 3)


def test_a_willingness_file_past_the_limit_is_refused():
    with (path := Path("w.json")).open("wb") as file:
        file.truncate(2**32)
    with pytest.raises(InputError, match="larger than 64 MiB"):
        read_willingness(path, 3)
