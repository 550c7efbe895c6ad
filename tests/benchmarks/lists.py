"""Batch lists and `whyrec.fit` beside their peers, and how a list's time grows with its history."""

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

import whyrec
from tests.benchmarks import peers
from tests.benchmarks.harness import THREADS, Row, best_of, generated_log, real_log
from whyrec.methods.registry import DEFAULT_METHOD, Recipe
from whyrec.methods.training import train
from whyrec.miners.shards import MapShards
from whyrec.rfer.retrieval import Histories, recommend

SETS = ("retailrocket", "rsc15-1_64", "30music-sample", "fimi-retail", "onlineretail", "ml-1m")
ITEMS_IN_BATCH = 200_000
N = 20


def table_of(log):
    return pa.table({"session": log.session.decode(), "item": log.item.decode()})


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
        pq.write_table(table_of(log), histories)
        variables = {name: value for name, value in os.environ.items() if not name.startswith("WHYREC_")}
        variables |= {"WHYREC_HOME": f"{folder}/home", "WHYREC_THREADS": str(THREADS)}

        def command(*words):
            subprocess.run([sys.executable, "-m", "whyrec", *words], env=variables, check=True, capture_output=True)

        command("train", histories, "--method", "ibcf")
        ours = best_of(lambda: command("recommend", "--batch", histories, "--output", output, "-n", str(N)), 2)
    path = f"`recommend --batch`, {len(log.session.ids):,} lists with reasons, to Parquet"
    return Row.speedup(path, name, ours, "implicit's lists alone", implicit_seconds, 4)


def through_the_library(name, log, implicit_seconds):
    """Reading the frame, three reasons an item, titles and sentences are all on our side alone."""
    frame = table_of(log).to_pandas()
    model = whyrec.fit(frame, method="ibcf", threads=THREADS)
    ours = best_of(lambda: model.recommend_many(frame, n=N))
    path = f"`model.recommend_many`, {len(log.session.ids):,} lists with reasons"
    return Row.speedup(path, name, ours, "implicit's lists alone", implicit_seconds, 10)


def fit_against_peers(name, log):
    """Both sides start from a pandas frame of text ids, and keep 200 neighbours an item."""
    frame = table_of(log).to_pandas()

    def encoded():
        (sessions, _), (items, _) = frame["session"].factorize(), frame["item"].factorize()
        matrix = csr_matrix((np.ones(len(frame), np.float32), (sessions, items)))
        matrix.data[:] = 1
        return matrix

    ours = best_of(lambda: whyrec.fit(frame, method="ibcf", threads=THREADS), 5)
    with warnings.catch_warnings(action="ignore"):
        theirs, fastest = min(
            (best_of(lambda peer=peer: peer(encoded(), 200)(), 3, enough=3), peer.__name__)
            for peer in (peers.implicit, peers.similaripy, peers.sparse_dot_topn)
        )
    return Row.speedup('`whyrec.fit(frame, method="ibcf")`', name, ours, f"encoding, then {fastest}", theirs, 2)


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
    implicit_seconds = implicit_for_all(tenth)
    yield through_the_library("generated, 1M", tenth, implicit_seconds)
    yield through_the_command("generated, 1M", tenth, implicit_seconds)
    yield fit_against_peers("generated, 1M", tenth)
    for name in SETS if data else ():
        yield fit_against_peers(name, real_log(data, name))
    for method in dict.fromkeys([DEFAULT_METHOD, "ibcf", "lin", "rudin"]):
        yield long_against_short("generated, 1M", tenth, method)
