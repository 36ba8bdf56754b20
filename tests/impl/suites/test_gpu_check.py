"""What can be seen of `make gpu-check` with no GPU. `--rehearse` is too slow to be a test."""

import numpy as np
import pytest
import torch

from benchmarks import gpu_check
from dppfl.suites.cpu import CpuBackend

pytest.importorskip("triton", reason="Triton is for Linux only")

from benchmarks import gpu_steps


@pytest.fixture
def command(monkeypatch):
    monkeypatch.setattr("sys.argv", ["gpu_check"])
    monkeypatch.setenv("TRITON_INTERPRET", "0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    return gpu_check.main


def test_without_a_gpu_it_fails_in_one_line(command, capsys):
    assert command() == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert "needs a GPU" in err and "--backend" not in err


def test_a_missing_package_is_named(command, capsys, monkeypatch):
    monkeypatch.setattr(gpu_check, "_NEEDED", ("torch", "not_installed"))
    assert command() == 2
    assert "lacks not_installed:" in capsys.readouterr().err


class Card(CpuBackend):
    device = torch.device("cpu")


@pytest.mark.parametrize("method", ["mask", "commit_and_sum", "combine", "total"])
def test_one_wrong_element_from_any_kernel_fails_the_check(method):
    card, sizes = Card(), gpu_steps.Sizes(compared=(300,))
    gpu_steps.compare_kernels(card, sizes)

    def faulty(*arguments):
        result = getattr(Card(), method)(*arguments)
        for part in result if isinstance(result, tuple) else [result]:
            if isinstance(part, np.ndarray):
                part[-1] ^= 1
        return result

    setattr(card, method, faulty)
    with pytest.raises(AssertionError):
        gpu_steps.compare_kernels(card, sizes)
