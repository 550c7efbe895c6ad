import json
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

# Set before numba loads.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(__file__).parent.parent / ".cache" / "numba"))
for name in [name for name in os.environ if name.startswith("WHYREC_")]:
    del os.environ[name]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws constants from the modules loaded so far, so inputs would depend on the tests before.
providers._get_local_constants = lambda: providers._local_constants

pytest_plugins = ["tests.services"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test touches the user's own data folder."""
    monkeypatch.setenv("WHYREC_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def whyrec(capsys):
    """Runs the command line in this process, expecting an exit code. With --json, `.json` is the parsed output."""
    from whyrec.cli.main import main

    def run(*words, code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        out, err = capsys.readouterr()
        assert stop.value.code == code, err
        return SimpleNamespace(out=out, err=err, json=json.loads(out) if "--json" in words and not code else None)

    return run
