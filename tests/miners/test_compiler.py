"""The cache of compiled kernels, tried on a copy of the package that holds three small modules more."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import whyrec

MODULES = {
    "far": "FACTOR = 2\n",
    "near": "from whyrec.far import FACTOR\n@lean\ndef scaled(value):\n    return value * FACTOR\n",
    "entry": "from whyrec.near import scaled\n@lean\ndef answer(value):\n    return scaled(value) + 1\n",
}


@pytest.fixture
def package(tmp_path):
    package = tmp_path / "site" / "whyrec"
    (package / "miners" / "kernels").mkdir(parents=True)
    for folder in package, package / "miners", package / "miners" / "kernels":
        (folder / "__init__.py").touch()
    for name in "jit.py", "compiler.py":
        shutil.copy(Path(whyrec.__path__[0], "miners", "kernels", name), package / "miners" / "kernels")
    for name, source in MODULES.items():
        (package / f"{name}.py").write_text("from whyrec.miners.kernels.jit import lean\n" + source)
    return package


def answer(package, **variables):
    """The kernel's result in a new process, and whether it had to be compiled."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "XDG", "HOME"))}
    command = [sys.executable, "-B", "-c", "from whyrec.entry import answer; print(answer(10))"]
    run = subprocess.run(command, cwd=package.parent, env=environment | variables, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return int(run.stdout), "Compiling" in run.stderr


def test_a_constant_two_imports_away_renews_the_cache_and_a_damaged_file_is_replaced(package):
    assert answer(package) == (21, True)
    (package / "far.py").write_text("FACTOR = 3\n")
    assert answer(package) == (31, True)
    for suffix in "nbc", "nbi":
        for file in package.rglob(f"*.{suffix}"):
            file.write_bytes(file.read_bytes()[:100])
        assert answer(package) == (31, True)
    assert answer(package) == (31, False)


def test_kernels_run_where_no_folder_can_be_written(package):
    # A file in the way stops even root.
    (package / "miners" / "kernels" / "__pycache__").touch()
    assert answer(package, HOME=os.devnull) == (21, True)
