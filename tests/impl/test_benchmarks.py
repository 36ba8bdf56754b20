"""The scripts' judgement. Their measurements are too slow and too noisy for a test."""

import sys

import pytest

from benchmarks.compare import SIZES, judge
from benchmarks.harness import Scorecard, run

FLOWER = {"total_cpu_s": 21, "client_cpu_s": 10, "rms_error": 1}
ON_TARGET = {"client_cpu_s": 1, "rms_error": 1, "upload_bytes_per_client": 4_100_000}


@pytest.mark.parametrize(
    "worse",
    [
        None,
        ("paper", "total_cpu_s"),
        ("paper", "client_cpu_s"),
        ("paper", "upload_bytes_per_client"),
        ("summed", "total_cpu_s"),
        ("summed", "rms_error"),
    ],
)
def test_a_figure_just_past_its_target_is_a_miss(worse):
    rows = {
        "Flower": FLOWER,
        "paper": ON_TARGET | {"total_cpu_s": 3},
        "summed": ON_TARGET | {"total_cpu_s": 7},
    }
    if worse:
        rows[worse[0]][worse[1]] *= 1.001
    card = Scorecard()
    judge(card, SIZES["large"], rows)
    assert card.missed == bool(worse)


def test_a_measurement_that_fails_stops_the_benchmark():
    with pytest.raises(SystemExit, match="failed: "):
        run([sys.executable, "-c", "exit(1)"])
