import re
import shlex
import sys
from pathlib import Path

from tests.conformance.commands import ROOT, shell, toy

ACTION = (ROOT / "action.yml").read_text(encoding="utf-8")
SCRIPTS = re.findall(r"^ +run: \|\n((?: {8}.*\n)+)", ACTION, re.M)


def run_step(folder, command, options, role=""):
    """The action's last step, with this environment in place of the one that it installs."""
    (folder / "dppfl/bin").mkdir(parents=True)
    python = folder / "dppfl/bin/python"
    python.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    inputs = {"command": command, "options": options, "role": role}
    passed = re.findall(r"(\w+): \$\{\{ inputs\.(command|options|role) \}\}", ACTION)
    runner = {"RUNNER_TEMP": folder, "GITHUB_STEP_SUMMARY": folder / "summary"}
    return shell(SCRIPTS[-1], folder, **runner, **{key: inputs[name] for key, name in passed})


def test_no_expression_is_spliced_into_a_script():
    assert len(SCRIPTS) == ACTION.count(" run:") == 2
    assert not any("${{" in script for script in SCRIPTS)


def test_inputs_reach_the_suite_as_words_and_the_job_gets_a_summary(tmp_path):
    name = "a $(touch b); `touch c` *"
    options = f"--budget vectors\n--junit '{name}'"
    done = run_step(tmp_path, f"{shlex.join(toy('right'))}\n", options)
    assert done.returncode == 0, done.stderr
    assert {path.name for path in tmp_path.iterdir()} == {"dppfl", "summary", name}
    assert "DPPFL conformance: passed" in Path(tmp_path, "summary").read_text(encoding="utf-8")


def test_a_failure_fails_the_step(tmp_path):
    assert run_step(tmp_path, shlex.join(toy("wrong")), "--budget vectors").returncode == 1


def test_an_unclosed_quote_is_named(tmp_path):
    done = run_step(tmp_path, "node 'adapter.js", "")
    assert (done.returncode, "'command' cannot be split" in done.stderr) == (2, True)
