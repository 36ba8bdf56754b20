import pytest


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """A run without --out writes to the current folder, and MNIST is looked for in these places."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("DPPFL_MNIST_URL", (tmp_path / "no-mirror").as_uri())
    monkeypatch.delenv("DPPFL_DATA_DIR", raising=False)
