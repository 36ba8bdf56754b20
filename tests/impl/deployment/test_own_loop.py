import json
import subprocess
import sys
from pathlib import Path

import numpy as np

EXAMPLE = Path(__file__).parents[3] / "examples/own_loop.py"
WITHOUT_TORCH = """
import runpy, sys
sys.modules["torch"] = None
sys.argv = sys.argv[1:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_the_example_fits_one_model_at_every_party_without_torch(tmp_path):
    command = [sys.executable, "-c", WITHOUT_TORCH, EXAMPLE, tmp_path / "démo folder"]
    models = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert len(models) == 5
    assert all(model == models["hub"] for model in models.values())
    assert np.abs(np.array(models["hub"]) - [2, -1, 0.5]).max() < 0.01
