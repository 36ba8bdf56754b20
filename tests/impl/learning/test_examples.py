"""The examples, and the code and commands in docs/library.md and docs/training.md."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.impl.learning.small import command
from tests.impl.learning.test_data_files import write_mnist

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples"


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)
    assert found
    return found


def test_arrays_are_averaged_without_torch_and_print_what_the_comments_say():
    path = EXAMPLES / "average_arrays.py"
    code = "import runpy, sys; sys.modules['torch'] = None; runpy.run_path(sys.argv[1])"
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert done.stdout.splitlines() == re.findall(r"  # (.*)", path.read_text()), done.stderr


def test_averaged_state_dicts_learn():
    example = runpy.run_path(str(EXAMPLES / "average_state_dicts.py"))
    assert example["hits"].float().mean() > 0.95


def test_a_module_learns_with_its_own_loss():
    result = runpy.run_path(str(EXAMPLES / "train_module.py"))["result"]
    assert result.test_loss < 0.05
    assert result.test_accuracy is None
    assert result.test_loss**0.5 < result.test_metrics["worst"] < 1


def test_the_librarys_page_shows_the_examples_as_they_are():
    sources = [path.read_text(encoding="utf-8") for path in EXAMPLES.glob("*.py")]
    for block in blocks("library.md", "python"):
        assert any(block in source for source in sources), block


def test_the_training_pages_commands_run_when_cut_to_one_round(monkeypatch, tmp_path):
    shutil.copytree(EXAMPLES, "examples")
    monkeypatch.setenv("DPPFL_DATA_DIR", str(write_mnist(tmp_path / "mnist")))
    for line in "".join(blocks("training.md", "sh")).replace("\\\n", "").splitlines():
        _, *words = shlex.split(line)
        if words[0] == "train":
            words += ["--rounds", "1", "--warmup-rounds", "0"]
        if words[0] == "train" and "--out" not in words:
            words += ["--out", f"runs/{len(list(Path('runs').iterdir()))}"]
        ran = command(*words)
        assert ran.status == 0, (line, ran.err)
