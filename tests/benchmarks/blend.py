"""`blend` beside implicit's cosine item-kNN on 10 million interactions: training, and batch lists."""

import warnings

from app.methods.registry import Recipe
from app.methods.training import train
from miners.shards import MapShards
from tests.benchmarks.harness import THREADS, Row, best_of, generated_log
from tests.benchmarks.lists import against_implicit, matrix_of


def training(name, log):
    """Ours runs from the log's rows to the index; implicit is handed its matrix."""
    from implicit.nearest_neighbours import CosineRecommender

    settings, matrix = Recipe(method="blend").resolve(), matrix_of(log.sessions())
    ours = best_of(lambda: train("blend", settings, log, MapShards(THREADS)), 2)
    with warnings.catch_warnings(action="ignore"):
        theirs = best_of(lambda: CosineRecommender(K=200, num_threads=THREADS).fit(matrix, show_progress=False), 2)
    return Row.cost("training, `blend`", name, ours, "implicit", theirs, 5)


def measure(data):
    train("blend", Recipe(method="blend").resolve(), generated_log(0.001), MapShards(THREADS))  # compiles
    log = generated_log()
    yield training("generated, 10M", log)
    yield against_implicit("generated, 10M", log, "blend", 5)
