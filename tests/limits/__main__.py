"""Prints how long each refusal takes, from the start of the process to its end."""

import tempfile
import time
from pathlib import Path

from tests.limits.oversized import INPUTS, write_files

with tempfile.TemporaryDirectory() as folder:
    write_files(Path(folder))
    for name, oversized in INPUTS.items():
        started = time.perf_counter()
        answer = oversized.run(folder).stdout.decode().strip()
        print(f"{time.perf_counter() - started:5.2f} s  {name}: {answer[-160:]}")
