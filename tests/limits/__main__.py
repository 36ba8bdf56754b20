"""Prints how long each refusal takes: a command's whole life, or a running adapter's answer."""

import tempfile
from pathlib import Path

from tests.limits.oversized import INPUTS, write_files

with tempfile.TemporaryDirectory() as folder:
    write_files(Path(folder))
    for name, oversized in INPUTS.items():
        answer, seconds = oversized.run(folder)
        print(f"{seconds:5.2f} s  {name}: {answer.strip()[-160:]}")
