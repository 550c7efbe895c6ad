"""Batch lists beside implicit's item-kNN, and how a list's time grows with its history."""

import warnings

import numpy as np
from scipy.sparse import csr_matrix

from app.methods.registry import DEFAULT_METHOD, Recipe
from app.methods.training import train
from app.rfer.retrieval import Histories, recommend
from miners.shards import MapShards
from tests.benchmarks.harness import THREADS, Row, best_of, generated_log, real_log

SETS = ("retailrocket", "rsc15-1_64", "30music-sample", "fimi-retail", "onlineretail", "ml-1m")
ITEMS_IN_BATCH = 200_000
N = 20


def matrix_of(sessions):
    shape = len(sessions), len(sessions.vocabulary)
    return csr_matrix(
        (np.ones(len(sessions.items)), sessions.items.astype(np.int32), sessions.starts.astype(np.int32)), shape
    )


def against_implicit(name, log, method, target):
    from implicit.nearest_neighbours import CosineRecommender

    trained = train(method, Recipe(method=method).resolve(), log, MapShards(THREADS))
    matrix, peer = matrix_of(trained.sessions), CosineRecommender(K=200, num_threads=THREADS)
    with warnings.catch_warnings(action="ignore"):
        peer.fit(matrix, show_progress=False)
    count = min(len(trained.sessions), round(ITEMS_IN_BATCH * len(trained.sessions) / matrix.nnz))
    chosen = np.sort(np.random.default_rng(0).choice(len(trained.sessions), count, replace=False))
    batch = matrix[chosen]
    histories = Histories(batch.indptr.astype(np.int64), batch.indices.copy())
    ours = best_of(lambda: recommend(trained.index, histories, trained.settings, N, map_shards=MapShards(THREADS)), 5)
    theirs = best_of(lambda: peer.recommend(np.arange(count), batch, N=N), 2, enough=3)
    return Row.speedup(f"{count:,} lists, `{method}`", name, ours, "implicit", theirs, target)


def long_against_short(name, log, method):
    trained = train(method, Recipe(method=method).resolve(), log, MapShards(THREADS))
    random, supports = np.random.default_rng(0), trained.index.item_supports

    def microseconds(length, count):
        drawn = [random.choice(len(supports), length, replace=False, p=supports / supports.sum()) for _ in range(count)]
        histories = Histories(np.arange(count + 1) * length, np.concatenate(drawn).astype(np.int32))
        return best_of(lambda: recommend(trained.index, histories, trained.settings, 10, reasons=3), 5) / count * 1e6

    long, short = microseconds(1_000, 50), microseconds(10, 1_000)
    # Longer rules match in more ways than the history has items, so they have no fixed bound.
    target = 100 if trained.index.antecedents.shape[1] == 1 else None
    return Row.cost(f"a 1,000-item history, `{method}`", name, long, "10 items", short, target, "µs")


def measure(data):
    tenth = generated_log(0.1)
    yield against_implicit("generated, 1M", tenth, "ibcf", 15)
    for name in SETS if data else ():
        yield against_implicit(name, real_log(data, name), "ibcf", 15)
    for method in dict.fromkeys([DEFAULT_METHOD, "ibcf", "lin", "rudin"]):
        yield long_against_short("generated, 1M", tenth, method)
