"""The three implementations pass the default budget, through the command that users run."""

import json
import subprocess
import sys

from tests.conformance.commands import SUITE
from tests.conformance.typescript import built_example


def passing_report(folder, *command):
    patient = "--timeout", "600"
    done = subprocess.run(
        [*SUITE, "run", "--json", *patient, "--", *command], cwd=folder, stdout=subprocess.PIPE
    )
    report = json.loads(done.stdout)
    assert [result for result in report["results"] if result["failure"]] == []
    assert (report["problems"], report["not_covered"]["profiles"], done.returncode) == ([], [], 0)
    return report


def test_the_reference_passes_and_leaves_nothing_uncovered(tmp_path):
    report = passing_report(tmp_path, sys.executable, "-m", "dppfl_reference")
    assert report["counts"]["passed"] == len(report["results"])
    assert report["not_covered"]["rules"] == []
    assert list(tmp_path.iterdir()) == []


def test_the_optimised_implementation_passes_in_every_role(tmp_path):
    report = passing_report(tmp_path, sys.executable, "-m", "dppfl", "adapter")
    assert {"client", "member", "contract"} <= set(report["adapter"]["operations"])
    assert report["not_covered"]["rules"] == []


def test_the_typescript_example_passes(tmp_path, tmp_path_factory):
    example = built_example(tmp_path_factory.getbasetemp())
    report = passing_report(tmp_path, "node", example / "dist/adapter.js")
    assert set(report["not_covered"]["operations"]) <= {"member", "contract"}
