import pytest


@pytest.fixture
def write(tmp_path):
    """Save text, byte for byte, under a name in a temporary folder."""

    def write_file(text, name="rho.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return write_file
