"""The running round's updates, for learners that may not make the same one twice.

A resumed round masks with the same keys. Another update under the same mask would contradict the
ledger, and the two together would show their difference.
"""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy

from dppfl.errors import DppflError
from dppfl.files import write_whole
from dppfl.runs.exchange import FlatUpdate, as_array

FORMAT_VERSION = 1


class KeptUpdates:
    def __init__(self, path: Path) -> None:
        self._path = path

    def once(
        self, number: int, client: int, make: Callable[[], FlatUpdate | None]
    ) -> FlatUpdate | None:
        file = self._path / f"round-{number}-client-{client}.safetensors"
        if file.exists():
            return _read(file)
        arrays: dict[str, np.ndarray] = {"format": np.array(FORMAT_VERSION)}
        if (update := make()) is not None:
            update = replace(update, vector=as_array(update.vector))
            arrays |= {name: np.array(v) for name, v in vars(update).items() if v is not None}
        self._path.mkdir(exist_ok=True)
        write_whole(file, safetensors.numpy.save(arrays))
        return update

    def erase(self) -> None:
        if self._path.exists():
            shutil.rmtree(self._path)


def _read(file: Path) -> FlatUpdate | None:
    try:
        arrays = safetensors.numpy.load(file.read_bytes())
        if arrays.pop("format") == FORMAT_VERSION:
            vector = arrays.pop("vector", None)
            others = {name: array.item() for name, array in arrays.items()}
            return None if vector is None else FlatUpdate(vector, **others)
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        pass
    raise DppflError(f"{file} is damaged, or is of a newer format")
