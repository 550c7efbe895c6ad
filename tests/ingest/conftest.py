import pytest

from whyrec.ingest.options import FileOptions
from whyrec.ingest.reader import read_log


@pytest.fixture
def file(tmp_path):
    """Saves text or bytes under a name that says nothing of the format."""

    def save(content):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(file):
    return lambda content, **options: read_log(file(content), FileOptions(**options))
