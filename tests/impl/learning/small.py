"""A run that takes a fraction of a second, and the command line without a new process."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch import nn

import dppfl
from dppfl.cli.main import main

PROTOCOL = {"committee_size": 3, "threshold": 2}
FLAGS = ("--clients", 4, "--rounds", 2, "--committee-size", 3, "--threshold", 2)


def points(count, seed=0):
    """Two classes, on either side of a plane."""
    inputs = np.random.default_rng(seed).normal(size=(count, 3)).astype(np.float32)
    return inputs, (inputs.sum(1) > 0).astype(np.int64)


def shards(clients=4, count=20):
    return [points(count, seed) for seed in range(clients)]


def linear(input_shape=(3,), classes=2):
    torch.manual_seed(0)
    return nn.Linear(*input_shape, classes)


def train(model=None, clients=None, *, with_=None, **settings):
    """`with_` holds the keywords of `dppfl.train`."""
    return dppfl.train(
        linear() if model is None else model,
        shards() if clients is None else clients,
        dppfl.Settings(**{"rounds": 2, **PROTOCOL, **settings}),
        **(with_ or {}),
    )


def plain(model=None, clients=None, **options):
    """Without the protocol, which gives the same bits sooner."""
    return train(model, clients, aggregation="plain", **options)


def digest(model=None, clients=None, **options):
    return plain(model, clients, **options).model_digest


def save_points(path):
    inputs, labels = points(100)
    np.savez(path, x=inputs, y=labels)
    return path


@dataclass(frozen=True)
class Ran:
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def error(self, status):
        """The message of a failure, which must be one line and all that was printed."""
        assert (self.status, self.out) == (status, ""), self.err
        (line,) = self.err.splitlines()
        assert line.startswith("error: ")
        return line


def command(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["dppfl", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as exited,
    ):
        main()
    return Ran(exited.value.code or 0, out.getvalue(), err.getvalue())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
