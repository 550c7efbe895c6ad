import os
from pathlib import Path

# Set before numba loads. Its cache does not record bounds checks, so checked code gets a folder of its own.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(__file__).parent.parent / ".cache" / "numba-checked"))
for name in [name for name in os.environ if name.startswith("WHYREC_")]:
    del os.environ[name]

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

pytest_plugins = ["tests.services"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test touches the user's own data folder."""
    monkeypatch.setenv("WHYREC_HOME", str(tmp_path / "home"))
    return tmp_path / "home"
