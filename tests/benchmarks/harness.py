"""What the benchmarks share: a table row, a timer, and data."""

import gc
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from whyrec.interactions import Interactions, Labels

THREADS = 2


@dataclass(frozen=True)
class Row:
    """One line of the table. `ours` and `theirs` are in `unit`, and `ratio` is what the target is about."""

    path: str
    data: str
    ours: float
    against: str
    theirs: float
    ratio: float
    target: float | None = None
    at_most: bool = False  # whether the target is a ceiling
    unit: str = "s"

    @classmethod
    def speedup(cls, path, data, ours, against, theirs, target=None):
        """Our time must be `target` times shorter."""
        return cls(path, data, ours, against, theirs, theirs / ours, target)

    @classmethod
    def cost(cls, path, data, ours, against, theirs, target=None, unit="s"):
        """Our figure must be at most `target` times theirs."""
        return cls(path, data, ours, against, theirs, ours / theirs, target, True, unit)

    @property
    def met(self):
        return self.target is None or (self.ratio <= self.target if self.at_most else self.ratio >= self.target)


def best_of(work, repeats=3, enough=10.0):
    """The shortest of several runs, in seconds. It stops repeating after `enough` seconds; warm up slow work first."""
    times = []
    while len(times) < repeats and sum(times) < enough:
        gc.collect()
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def resident(field, process="self"):
    """Bytes, from Linux's account of a process."""
    return int(Path(f"/proc/{process}/status").read_text().split(f"{field}:")[1].split()[0]) * 1024


def real_log(data, name):
    """A Parquet file of the data folder, read as `whyrec train` reads it."""
    from whyrec.ingest.options import FileOptions
    from whyrec.ingest.reader import read_log

    return read_log(data / f"{name}.parquet", FileOptions()).interactions


def generated_log(share=1.0, seed=0, item_count=34_000):
    """A log of the size of paper 1's largest set, or a share of its sessions, over the same 34,000 items.

    Popularity follows a power law. Most of a session stays near one place in the catalog, and lengths have a long tail.
    """
    random = np.random.default_rng(seed)
    session_count, row_count = round(1_200_000 * share), round(10_000_000 * share)
    eagerness = np.minimum(random.lognormal(0, 1.05, session_count), 250)
    lengths = 2 + random.multinomial(row_count - 2 * session_count, eagerness / eagerness.sum())
    sessions = np.repeat(np.arange(session_count, dtype=np.int32), lengths)
    # Items lie on a circle, each on an arc as long as it is popular.
    arcs = np.cumsum(random.permutation(1 / (np.arange(item_count) + 20.0) ** 0.95))
    places = random.random(session_count)[sessions] + random.laplace(0, 0.002, row_count)
    places = np.where(random.random(row_count) < 0.2, random.random(row_count), places % 1)
    items = np.minimum(np.searchsorted(arcs / arcs[-1], places), item_count - 1).astype(np.int32)
    began = np.sort(random.integers(1_700_000_000, 1_700_000_000 + 90 * 86_400, session_count))
    steps = np.arange(row_count) - np.repeat(np.cumsum(lengths) - lengths, lengths)

    def labels(codes, count, prefix):
        return Labels(codes, pa.array([f"{prefix}{code:07}" for code in range(count)], pa.large_string()))

    return Interactions(
        session=labels(sessions, session_count, "s"),
        item=labels(items, item_count, "i").take(slice(None)),
        order="time",
        time=(began[sessions] + 30 * steps) * 1_000_000,
    )
