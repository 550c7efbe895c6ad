"""Whole commands, start-up included, beside the first release. Each side is installed afresh, as a user's would be."""

import os
import subprocess
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.benchmarks.harness import THREADS, Row, best_of
from tests.installed import ROOT, install

RELEASE = "69df0be"
SMALL_ROWS = 690


class Installation:
    def __init__(self, folder, revision):
        install(f"git+{ROOT.as_uri()}@{revision}", folder)
        self.folder, self.homes = folder, count()
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("WHYREC_", "NUMBA_", "PYTHON"))
        }
        self.environment["WHYREC_THREADS"] = str(THREADS)

    def new_home(self):
        self.environment["WHYREC_HOME"] = str(self.folder / f"home-{next(self.homes)}")

    def seconds(self, *words, repeats=1):
        command = [self.folder / "bin" / "whyrec", *words]
        return best_of(lambda: subprocess.run(command, env=self.environment, check=True, capture_output=True), repeats)


def both_sides(folder):
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    for name in "ours", "theirs":
        (folder / name).mkdir()
    return Installation(folder / "ours", head), Installation(folder / "theirs", RELEASE)


def write_orders(path, rows):
    """Orders of about four lines, over 40 products in groups of five."""
    random = np.random.default_rng(0)
    orders = np.sort(random.integers(rows // 4, size=rows))
    items = np.where(
        random.random(rows) < 0.8, orders % 8 * 5 + random.integers(5, size=rows), random.integers(40, size=rows)
    )
    path.write_text("order,item\n" + "".join(f"o{order},p{item}\n" for order, item in zip(orders, items, strict=True)))


def measure(data):
    with TemporaryDirectory() as name:
        sides, small = both_sides(Path(name)), Path(name, "orders.csv")

        def row(path, about, target, *words, repeats=1):
            ours, theirs = (side.seconds(*words, repeats=repeats) for side in sides)
            return Row.speedup(path, about, ours, RELEASE, theirs, target)

        write_orders(small, SMALL_ROWS)
        for side in sides:
            side.new_home()
        yield row("first `train` after install", f"{SMALL_ROWS} rows", 3, "train", small)
        yield row("`train`, warm", f"{SMALL_ROWS} rows", 2, "train", small, repeats=3)
        if not data:
            return
        for side in sides:
            side.new_home()
            side.seconds("train", data / "onlineretail.parquet", "--items", data / "onlineretail.items.parquet")
        for words in ["recommend", "22053"], ["explain", "23084", "--history", "22053"], ["rules", "--item", "22053"]:
            yield row(f"`{words[0]}`", "onlineretail", 3, *words, repeats=5)
