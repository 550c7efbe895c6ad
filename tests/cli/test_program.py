import subprocess
import sys

from whyrec.cli.output import table


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "whyrec", "train", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numba", "duckdb", "sqlalchemy", "fastapi"}


def test_only_a_first_run_compiles_and_it_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    code = "from tests.logs import log_of; log_of(['ab']).sessions()"
    first, second = (subprocess.run([sys.executable, "-c", code], capture_output=True, check=True) for _ in range(2))
    assert first.stderr.count(b"Compiling") == 1
    assert second.stderr == b""


def test_a_bad_variable_is_named(whyrec, monkeypatch):
    monkeypatch.setenv("WHYREC_THREADS", "many")
    assert "threads" in whyrec("recommend", "a", code=2).err


def test_a_title_cannot_steer_the_terminal():
    assert table(["title"], [["\x1b[2Jtwo\nlines"]]) == ["title", r"\x1b[2Jtwo lines"]
