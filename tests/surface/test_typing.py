import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.surface.lines import python_lines

USER = Path(__file__).with_name("user.py")


def test_mypy_accepts_a_users_file_but_for_each_wrong_argument(tmp_path):
    # Outside the checkout, mypy sees the packages as they are installed.
    shutil.copy(USER, tmp_path)
    command = [sys.executable, "-m", "mypy", "--strict", USER.name]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    lines = USER.read_text(encoding="utf-8").splitlines()
    wrong = [number for number, line in enumerate(lines, 1) if line.endswith("# wrong")]
    reported = re.findall(r"^user\.py:(\d+): error: .*\[([\w-]+)\]$", done.stdout, re.M)
    assert reported == [(str(number), "arg-type") for number in wrong], done.stdout


def test_no_public_signature_holds_any_or_lacks_a_type():
    assert [line for line in python_lines() if re.search(r"\b(Any|_empty)\b", line)] == []
