"""A party's folder, in whatever format: copying it, replacing it, and searching it for a seed."""

import base64
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from dppfl_spec.constants import SEED_BYTES

_MOST_BYTES = 16 * 2**20
_MOST_CANDIDATES = 50_000
_FEWEST_DISTINCT_BYTES = 20
_PADDING = re.compile(rb"\0{8,}")
_HEX = re.compile(rb"(?=([0-9a-fA-F]{64}))")
_BASE64 = re.compile(rb"(?=([A-Za-z0-9+/_-]{43})(?![A-Za-z0-9+/_-]))")


def copy(source: Path, target: Path) -> None:
    # A running party may delete a file meanwhile, or keep a socket there.
    with suppress(shutil.Error):
        shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)


def replace(folder: Path, older: Path | None) -> None:
    shutil.rmtree(folder)
    folder.mkdir(mode=0o700)
    if older is not None:
        copy(older, folder)


def find_seed(folder: Path, is_seed: Callable[[bytes], bool]) -> Path | None:
    """The file that holds it as raw bytes, in hexadecimal or in base 64, if one does."""
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not path.is_symlink():
            with suppress(OSError), path.open("rb") as file:
                if any(map(is_seed, islice(_candidates(file.read(_MOST_BYTES)), _MOST_CANDIDATES))):
                    return path.relative_to(folder)
    return None


def _candidates(data: bytes) -> Iterator[bytes]:
    """Each costs a key exchange to try, so those that no random source would give are left out."""
    yield from (bytes.fromhex(found[1].decode()) for found in _HEX.finditer(data))
    yield from (base64.urlsafe_b64decode(found[1] + b"=") for found in _BASE64.finditer(data))
    for part in _PADDING.split(data):
        if not part.isascii():
            padded = b"\0" + part + b"\0"
            for start in range(len(padded) - SEED_BYTES + 1):
                window = padded[start : start + SEED_BYTES]
                if not window.isascii() and len(set(window)) >= _FEWEST_DISTINCT_BYTES:
                    yield window
