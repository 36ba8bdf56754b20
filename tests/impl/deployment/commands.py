"""`dppfl` from its entry point on, but in this process, which spares the imports."""

import io
import json
import logging
import sys
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from dppfl.cli.main import main


def dppfl(*arguments):
    """The exit code, standard output and standard error."""
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["dppfl", *map(str, arguments)]),
        patch.object(logging.getLogger("dppfl"), "handlers", []),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as exit,
    ):
        main()
    return exit.value.code or 0, out.getvalue(), err.getvalue()


def dppfl_json(*arguments):
    code, out, err = dppfl(*arguments, "--json")
    assert code == 0, err
    return json.loads(out)


def error_of(code, *arguments):
    """The one line with which a command fails."""
    actual, out, err = dppfl(*arguments)
    assert (actual, out) == (code, ""), err
    (line,) = (line for line in err.splitlines() if line.startswith("error:"))
    return line
