import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file whose name says nothing, and gives its path."""

    def save(data, name="in [1]*.dat"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        return path

    return save
