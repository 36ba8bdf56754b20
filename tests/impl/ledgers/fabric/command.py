"""`dppfl`, run as a user runs it."""

import json
import os
import subprocess
import sys


def dppfl(*arguments, **environment):
    command = [sys.executable, "-m", "dppfl", *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=1800, env=os.environ | environment
    )


def dppfl_json(*arguments):
    done = dppfl(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
