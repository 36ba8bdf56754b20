import subprocess
import sys
from importlib.metadata import entry_points

SMALL = "-k", "decode and not size and not decode_shares"
USER = """
from dppfl_spec import operations as ops, parse_elements

adapter = ops.Adapter("mine")

@adapter.offers(ops.DECODE)
def decode(given):
    words = parse_elements(given.vector).astype("<f8")
    signed = words - (words >= 2**30 - {early}) * (2**31 - 1)
    return ops.ValuesOutput(values=(signed / 2.0**given.fraction_bits).tobytes())

def test_conformance(dppfl_conformance):
    dppfl_conformance(adapter)
"""


def pytest_on(source, folder, *options):
    (folder / "test_user.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_installing_the_package_installs_the_plugin():
    assert "dppfl_conformance.pytest_plugin" in [e.value for e in entry_points(group="pytest11")]


def test_an_unrelated_run_imports_nothing_of_the_suite_but_the_plugin(tmp_path):
    source = """
import sys

def test_modules():
    loaded = {name for name in sys.modules if name.startswith(("dppfl", "numpy", "pydantic"))}
    assert loaded == {"dppfl_conformance", "dppfl_conformance.pytest_plugin"}
"""
    done = pytest_on(source, tmp_path, "-W", "error", "--strict-markers")
    assert done.returncode == 0, done.stdout


def test_each_check_becomes_a_test_that_names_the_rule_it_breaks(tmp_path):
    done = pytest_on(USER.format(early=1), tmp_path, "--dppfl-budget=vectors", *SMALL)
    assert "FAILED test_user.py::test_conformance[decode/middle]" in done.stdout
    assert "breaks ENCODE-5\n  at        values, element 0 of 2" in done.stdout
    assert "1 failed, 2 passed" in done.stdout
    assert " skipped" in pytest_on(USER.format(early=0), tmp_path, "-k", "encode").stdout


def test_a_known_failure_is_expected_and_fails_once_it_passes(tmp_path):
    (tmp_path / "known.txt").write_text("decode/middle\n")
    options = "--dppfl-budget=vectors", "--dppfl-known-failures=known.txt", *SMALL
    assert pytest_on(USER.format(early=1), tmp_path, *options).returncode == 0
    assert "XPASS(strict)" in pytest_on(USER.format(early=0), tmp_path, *options).stdout


def test_a_run_in_which_nothing_is_offered_does_not_pass(tmp_path):
    source = USER.replace("@adapter.offers(ops.DECODE)", "")
    done = pytest_on(source.format(early=0), tmp_path, "-x")
    assert (done.returncode, "it offers no operation" in done.stdout) == (1, True)
