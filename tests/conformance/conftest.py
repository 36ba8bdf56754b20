import signal
import sys
from types import SimpleNamespace

import pytest

from dppfl_conformance import cli


@pytest.fixture
def suite(monkeypatch, capsys, tmp_path):
    """The command, in an empty folder and in this process, which saves its imports."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda number, handler: None)
    monkeypatch.setenv("HYPOTHESIS_STORAGE_DIRECTORY", str(tmp_path.parent / "hypothesis"))

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["dppfl-conformance", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return call
