"""Small logs with a known structure."""

import numpy as np

from whyrec.methods.blend import Blend
from whyrec.miners.blend import miner
from whyrec.miners.sessions import Sessions
from whyrec.miners.shards import MapShards
from whyrec.rfer.index import build_index
from whyrec.rfer.retrieval import Histories, recommend


def sessions_of(rows, ordered=True, times=None):
    items = np.concatenate(rows).astype(np.uint32)
    vocabulary = [f"{code:04}" for code in range(items.max() + 1)]
    return Sessions(vocabulary, np.cumsum([0, *map(len, rows)]), items, ordered, times)


def walks(count, items=60, step=1, length=6, seed=0):
    """Sessions that go round a ring of items, `step` at a time."""
    return [
        (first + step * np.arange(length)) % items for first in np.random.default_rng(seed).integers(0, items, count)
    ]


def jumbles(count, items=40, longest=12, seed=0):
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(2, items + 2)
    lengths = random.integers(1, longest, count)
    return [random.choice(items, length, replace=False, p=shares / shares.sum()) for length in lengths]


def hourly(rows):
    """One session an hour."""
    return np.repeat(np.arange(len(rows)) * 3_600_000_000, list(map(len, rows)))


def mined(sessions, threads=1, **settings):
    return miner.mine(sessions, Blend(**{"fit_steps": 60} | settings), MapShards(threads))


def top(catalog, histories, n=1):
    flat = Histories(np.cumsum([0, *map(len, histories)]), np.concatenate(histories).astype(np.int32))
    return recommend(build_index(catalog), flat, Blend(), n).items
