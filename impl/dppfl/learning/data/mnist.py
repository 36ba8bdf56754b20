"""MNIST, by Yann LeCun and Corinna Cortes from NIST's data (CC BY-SA 3.0)."""

import hashlib
import os
import sys
import tempfile
import urllib.request
from http.client import HTTPException
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dppfl.errors import DppflError, InputError
from dppfl.learning.data.idx import read_idx

MIRROR = "https://ossci-datasets.s3.amazonaws.com/mnist"
CHECKSUMS = {
    "train-images-idx3-ubyte": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
    "train-labels-idx1-ubyte": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
    "t10k-images-idx3-ubyte": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
    "t10k-labels-idx1-ubyte": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
}
"""SHA-256 of each gzipped file."""

_MAX_DOWNLOAD_BYTES = 2**24
_TIMEOUT_S = 30

Labelled = tuple[NDArray[np.uint8], NDArray[np.uint8]]


def load_mnist(folder: Path | None = None) -> tuple[Labelled, Labelled]:
    """The training and test sets. Only without a folder is anything downloaded."""
    if folder is None and os.environ.get("DPPFL_DATA_DIR"):
        folder = Path(os.environ["DPPFL_DATA_DIR"])
    if folder is None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dppfl/mnist"
        mirror = os.environ.get("DPPFL_MNIST_URL") or MIRROR
        for name, checksum in CHECKSUMS.items():
            if not (folder / f"{name}.gz").exists():
                _download(f"{mirror.rstrip('/')}/{name}.gz", folder / f"{name}.gz", checksum)
    return _read_part(folder, "train"), _read_part(folder, "t10k")


def _read_part(folder: Path, part: str) -> Labelled:
    images = read_idx(_find(folder, f"{part}-images-idx3-ubyte"))
    labels = read_idx(_find(folder, f"{part}-labels-idx1-ubyte"))
    if images.ndim != 3 or labels.shape != images.shape[:1]:
        raise InputError(
            f"the {part} images in {folder} are shaped {images.shape}, "
            f"which does not go with labels shaped {labels.shape}"
        )
    return images, labels


def _find(folder: Path, name: str) -> Path:
    """Also takes torchvision's subfolder, and the dot that some archives put before `idx`."""
    for place in (folder, folder / "MNIST/raw"):
        for spelling in (name, name.replace("-idx", ".idx")):
            for path in (place / spelling, place / f"{spelling}.gz"):
                if path.is_file():
                    return path
    raise InputError(f"there is no {name} or {name}.gz in {folder}")


def _download(url: str, path: Path, checksum: str) -> None:
    print(f"downloading {url}", file=sys.stderr)
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_S) as response:
            content = response.read(_MAX_DOWNLOAD_BYTES)
    except (OSError, HTTPException, ValueError) as error:
        raise DppflError(
            f"cannot download {url}: {error}; pass --data-dir if you have the four MNIST files"
        ) from None
    if hashlib.sha256(content).hexdigest() != checksum:
        raise DppflError(f"{url} does not match its SHA-256 checksum")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Two runs may download at once, and neither may see half a file.
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        partial = Path(scratch) / path.name
        partial.write_bytes(content)
        partial.replace(path)
