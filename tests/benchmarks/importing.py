"""`whyrec import` of ten million CSV rows, storing included, against DuckDB reading the file into a table.

Each side runs in a process of its own. Its time and peak memory are taken above those for a file of ten rows, which
leaves out starting Python and loading libraries. The rows for the whole command leave nothing out.
"""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from tests.benchmarks.harness import THREADS, Row

ROWS = 10_000_000
ITEM = "(pow(hash(row, 1) % 1000000 / 1e6, 3) * 34000)::INT"
SHAPES = {
    "users interleaved, numbers and epochs": (
        f"hash(row) % {{sessions}} AS user_id, {ITEM} AS item_id, 1700000000 + row // 2 AS timestamp"
    ),
    "by session, text ids and ISO times": (
        f"left(md5((row // 8)::TEXT), 12) AS session, 'sku-' || {ITEM} AS item, "
        "make_timestamp((1700000000 + row // 2) * 1000000) AS time"
    ),
}
DUCKDB = (
    f"import duckdb, sys; duckdb.execute('SET threads = {THREADS}; CREATE TABLE log AS FROM read_csv(?)', sys.argv[1:])"
)
# A child starts with its parent's peak memory, so a small process stands between.
METER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def cost(words, home):
    """The seconds and peak megabytes of the quickest of three runs."""
    runs = []
    for _ in range(3):
        shutil.rmtree(home, ignore_errors=True)
        start = time.perf_counter()
        peak = subprocess.check_output(
            [sys.executable, "-S", "-c", METER, sys.executable, *words],
            env={name: value for name, value in os.environ.items() if not name.startswith("WHYREC_")}
            | {"WHYREC_HOME": str(home), "OMP_NUM_THREADS": str(THREADS)},
        )
        runs.append((time.perf_counter() - start, int(peak) * 1024 / 1e6))
    return min(runs)


def measure(data):
    with TemporaryDirectory() as folder:
        path, home = Path(folder, "log.csv"), Path(folder, "home")
        for name, columns in SHAPES.items():
            ours, theirs = {}, {}
            for rows in (10, ROWS // 10, ROWS):
                query = f"SELECT {columns.format(sessions=rows // 8)} FROM range({rows}) AS rows(row)"
                with duckdb.connect() as connection:
                    connection.execute("SET enable_progress_bar = false").sql(query).write_csv(str(path))
                ours[rows] = cost(["-m", "whyrec", "import", path], home)
                if rows != ROWS // 10:
                    theirs[rows] = cost(["-c", DUCKDB, path], home)
            (seconds, peak), (idle_seconds, idle_peak) = ours[ROWS], ours[10]
            reading, tenth = theirs[ROWS][0] - theirs[10][0], ours[ROWS // 10][0]
            yield Row.cost("import, 10 million rows", name, seconds - idle_seconds, "duckdb read_csv", reading, 3)
            yield Row.cost("import, whole command", name, seconds, "duckdb, whole process", theirs[ROWS][0], 3)
            yield Row.cost("import, memory", name, peak - idle_peak, "the file", path.stat().st_size / 1e6, 3, "MB")
            yield Row.cost("import, ten times the rows", name, seconds, "1 million rows", tenth, 12)
