"""The three implementations pass the default budget, through the command that users run."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.conformance.commands import ROOT, SUITE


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


def lacking(what):
    (pytest.fail if os.environ.get("DPPFL_REQUIRE_NODE") == "1" else pytest.skip)(what)


def test_the_typescript_example_passes(tmp_path):
    if not (shutil.which("node") and shutil.which("npm")):
        lacking("needs Node and npm")
    built = shutil.ignore_patterns("node_modules", "dist")
    folder = shutil.copytree(
        ROOT / "conformance/examples/typescript", tmp_path / "ts", ignore=built
    )
    install = ["npm", "ci", "--no-audit", "--no-fund", "--fetch-retries=0"]
    installed = subprocess.run(install, cwd=folder, capture_output=True, text=True)
    if installed.returncode:
        lacking(f"needs npm's packages: {installed.stderr}")
    subprocess.run(["npm", "run", "build"], cwd=folder, check=True)
    report = passing_report(folder, "node", "dist/adapter.js")
    assert set(report["not_covered"]["operations"]) <= {"member", "contract"}
