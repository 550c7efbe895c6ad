"""`blend` beside implicit's cosine item-kNN on 10 million interactions: training, and batch lists."""

import numpy as np

from tests.benchmarks.harness import THREADS, Row, best_of, generated_log
from tests.benchmarks.lists import against_implicit, fitted_implicit, matrix_of
from tests.benchmarks.mining import growth_rows, memory_rows
from whyrec.methods.registry import Recipe
from whyrec.methods.training import train
from whyrec.miners.shards import MapShards


def training(name, log, target=None):
    """Ours runs from the log's rows to the index; implicit is handed its matrix."""
    settings, matrix = Recipe(method="blend").resolve(), matrix_of(log.sessions())
    ours = best_of(lambda: train("blend", settings, log, MapShards(THREADS)), 2)
    theirs = best_of(lambda: fitted_implicit(matrix), 2)
    return Row.cost("training, `blend`", name, ours, "implicit", theirs, target)


def measure(data):
    train("blend", Recipe(method="blend").resolve(), generated_log(0.005), MapShards(THREADS))  # compiles
    log = generated_log()
    yield training("generated, 10M, without its repeats", log.take(np.sort(log.session_rows()[1])), 2.5)
    yield training("generated, 10M", log)
    yield against_implicit("generated, 10M", log, "blend", 5)
    tenth = generated_log(0.1)
    yield from growth_rows(log.sessions(), tenth.sessions(), ["blend"])
    yield from memory_rows(log, tenth, ["blend"])
