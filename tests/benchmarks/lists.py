"""Batch lists beside implicit's item-kNN, and how a list's time grows with its history."""

import os
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.sparse import csr_matrix

from tests.benchmarks.harness import THREADS, Row, best_of, generated_log, real_log
from whyrec.methods.registry import DEFAULT_METHOD, Recipe
from whyrec.methods.training import train
from whyrec.miners.shards import MapShards
from whyrec.rfer.retrieval import Histories, recommend

SETS = ("retailrocket", "rsc15-1_64", "30music-sample", "fimi-retail", "onlineretail", "ml-1m")
ITEMS_IN_BATCH = 200_000
N = 20


def matrix_of(sessions):
    shape = len(sessions), len(sessions.vocabulary)
    return csr_matrix(
        (np.ones(len(sessions.items)), sessions.items.astype(np.int32), sessions.starts.astype(np.int32)), shape
    )


def fitted_implicit(matrix):
    from implicit.nearest_neighbours import CosineRecommender

    peer = CosineRecommender(K=200, num_threads=THREADS)
    with warnings.catch_warnings(action="ignore"):
        peer.fit(matrix, show_progress=False)
    return peer


def against_implicit(name, log, method, target):
    trained = train(method, Recipe(method=method).resolve(), log, MapShards(THREADS))
    matrix = matrix_of(trained.sessions)
    peer = fitted_implicit(matrix)
    count = min(len(trained.sessions), round(ITEMS_IN_BATCH * len(trained.sessions) / matrix.nnz))
    chosen = np.sort(np.random.default_rng(0).choice(len(trained.sessions), count, replace=False))
    batch = matrix[chosen]
    histories = Histories(batch.indptr.astype(np.int64), batch.indices.copy())
    ours = best_of(lambda: recommend(trained.index, histories, trained.settings, N, map_shards=MapShards(THREADS)), 5)
    theirs = best_of(lambda: peer.recommend(np.arange(count), batch, N=N), 2, enough=3)
    return Row.speedup(f"{count:,} lists, `{method}`", name, ours, "implicit", theirs, target)


def through_the_command(name, log, implicit_seconds):
    """Start-up, reading, three reasons an item and writing are all on our side alone."""
    with TemporaryDirectory() as folder:
        histories, output = Path(folder, "log.parquet"), Path(folder, "lists.parquet")
        pq.write_table(pa.table({"session": log.session.decode(), "item": log.item.decode()}), histories)
        variables = {name: value for name, value in os.environ.items() if not name.startswith("WHYREC_")}
        variables |= {"WHYREC_HOME": f"{folder}/home", "WHYREC_THREADS": str(THREADS)}

        def whyrec(*words):
            subprocess.run([sys.executable, "-m", "whyrec", *words], env=variables, check=True, capture_output=True)

        whyrec("train", histories, "--method", "ibcf")
        ours = best_of(lambda: whyrec("recommend", "--batch", histories, "--output", output, "-n", str(N)), 2)
    path = f"`recommend --batch`, {len(log.session.ids):,} lists with reasons, to Parquet"
    return Row.speedup(path, name, ours, "implicit's lists alone", implicit_seconds)


def implicit_for_all(log):
    matrix = matrix_of(log.sessions())
    peer = fitted_implicit(matrix)
    return best_of(lambda: peer.recommend(np.arange(matrix.shape[0]), matrix, N=N), 1)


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
    yield through_the_command("generated, 1M", tenth, implicit_for_all(tenth))
    for method in dict.fromkeys([DEFAULT_METHOD, "ibcf", "lin", "rudin"]):
        yield long_against_short("generated, 1M", tenth, method)
