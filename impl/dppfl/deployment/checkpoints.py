"""A party's latest model state. It only saves time: the aggregates can rebuild it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy

from dppfl.errors import DppflError, InputError
from dppfl.files import write_whole
from dppfl.runs.state import ModelState

FORMAT_VERSION = 1


def write_checkpoint(path: Path, rounds: int, state: ModelState) -> None:
    arrays = {
        "format": np.array([FORMAT_VERSION]),
        "progress": np.array([rounds, state.steps]),
        "digest": np.frombuffer(state.digest, np.uint8),
        "values": state.values,
        "moments": state.moments,
    }
    write_whole(path, safetensors.numpy.save(arrays))


def read_checkpoint(path: Path, initial: ModelState) -> tuple[int, ModelState]:
    """How many rounds are behind, and the state after them."""
    if not path.exists():
        return 0, initial
    damaged = DppflError(f"{path} is damaged: delete it, and the party catches up from the ledger")
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
        version = arrays["format"].item()
        if version == FORMAT_VERSION:
            rounds, steps = arrays["progress"].tolist()
            values, moments = arrays["values"].copy(), arrays["moments"]
            state = replace(initial, values=values, moments=moments, steps=steps)
            if state.digest != arrays["digest"].tobytes():
                raise damaged
            return rounds, state
    except (safetensors.SafetensorError, KeyError, ValueError, OverflowError):
        raise damaged from None
    raise InputError(
        f"{path} has checkpoint format {version}, and this release reads "
        f"{FORMAT_VERSION}: upgrade dppfl"
    )
