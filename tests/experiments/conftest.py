import pytest


@pytest.fixture
def gate(tmp_path, monkeypatch):
    """The folder through which `toy.walk` reports, and is held up."""
    folder = tmp_path / "gate"
    folder.mkdir()
    monkeypatch.setenv("TOY_GATE", str(folder))
    return folder
