"""What the scripts make of their figures. Measuring is too slow and too noisy for a test."""

import sys

import pytest

from benchmarks import compare
from benchmarks.harness import run


def test_a_slow_round_is_printed_with_its_ratios_and_is_no_failure(monkeypatch, capsys):
    sent = {"upload_bytes_per_client": 4 * 109_386, "rms_error": 1}
    rows = {
        "Flower": {"total_cpu_s": 3, "client_cpu_s": 0.1, **sent},
        "paper": {"total_cpu_s": 6, "client_cpu_s": 0.5, **sent},
        "paper, floor": {"total_cpu_s": 2, "client_cpu_s": 0.05},
    }
    monkeypatch.setattr(compare, "measure", lambda *_: rows)
    monkeypatch.setattr(sys, "argv", ["compare", sys.executable, "--size", "small"])
    compare.main()
    assert "| paper | 6 | 0.5 | 3.0 | 500 | 0.2 | 10.0 | 4.000 |" in capsys.readouterr().out


def test_a_measurement_that_fails_stops_the_benchmark():
    with pytest.raises(SystemExit, match="failed: "):
        run([sys.executable, "-c", "exit(1)"])
