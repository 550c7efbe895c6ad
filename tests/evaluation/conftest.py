import pytest

from tests.evaluation import logs


@pytest.fixture(scope="session")
def log():
    return logs.log_of(logs.rows())


@pytest.fixture
def file(tmp_path):
    return logs.write(tmp_path / "log.csv", logs.rows())
