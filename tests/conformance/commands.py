import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests/fixtures/v1"
SUITE = [sys.executable, "-m", "dppfl_conformance"]


def toy(*arguments):
    script = Path(__file__).with_name("toy_adapter.py")
    return [sys.executable, "-I", "-S", str(script), *map(str, arguments)]


def shell(script, folder, **variables):
    """As a user would run it, with this environment's commands first on the path."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(
        ["bash", "-e", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": path} | {k: str(v) for k, v in variables.items()},
        capture_output=True,
        text=True,
    )
