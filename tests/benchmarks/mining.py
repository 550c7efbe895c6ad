"""The miners beside other libraries, and how they grow with threads and data."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from tests.benchmarks import peers
from tests.benchmarks.harness import THREADS, Row, best_of, generated_log, real_log, resident
from tests.logs import log_of
from whyrec.methods.registry import METHODS, Recipe
from whyrec.methods.training import train
from whyrec.miners.shards import MapShards

SETS = ("retailrocket", "rsc15-1_64", "fimi-retail", "completejourney-baskets", "onlineretail", "ml-1m")
MINERS = ("ar", "sr", "ibcf", "mob", "lin", "rudin")
LARGE, TENTH = "generated, 10M", "generated, 1M"
PATIENCE = 12  # a peer is stopped at this many times our time, so a ratio of 12 is a lower bound


def mined(method, sessions, threads=THREADS, **settings):
    recipe = Recipe(method=method, settings=settings)
    return METHODS[method].miner.mine(sessions, recipe.resolve(), MapShards(threads))


def ours(method, sessions, threads=THREADS, **settings):
    return best_of(lambda: mined(method, sessions, threads, **settings), 5, enough=1.5)


def against(path, name, sessions, seconds, rivals, target):
    """Against the fastest rival. Each is stopped once it is slower than one before it."""
    fastest, cap = None, max(PATIENCE * seconds, 1.0)
    for label, (peer, *arguments) in rivals.items():
        theirs = peers.seconds(peer, sessions, arguments, cap)
        if theirs is not None and theirs < cap:
            fastest, cap = label, theirs
    return Row.speedup(path, name, seconds, fastest or "none finished in", cap, target)


def mean_of(path, rows, target):
    """The geometric mean, which one lucky set cannot carry."""
    seconds, theirs = (geometric_mean(getattr(row, side) for row in rows) for side in ("ours", "theirs"))
    return Row.speedup(path, f"mean of {len(rows)}", seconds, "the fastest on each", theirs, target)


def pair_rows(sets):
    cosines = []
    for name, sessions in sets.items():
        rivals = {peer.__name__: (peer, 200) for peer in (peers.similaripy, peers.sparse_dot_topn, peers.implicit)}
        cosines.append(against("`ibcf`", name, sessions, ours("ibcf", sessions), rivals, 2))
        yield cosines[-1]
    yield mean_of("`ibcf`", cosines, 2)
    for method, peer in ("ar", peers.scipy_ar), ("sr", peers.scipy_sr):
        for name, sessions in sets.items():
            if method == "ar" or sessions.ordered:
                yield against(f"`{method}`", name, sessions, ours(method, sessions), {"SciPy": (peer, 20)}, 5)


def itemset_rows(sets, size):
    """Our finished rules against their itemsets alone, at the lowest support that fits and at five times that."""
    rows = []
    for name, sessions in sets.items():
        fitted = mined("rudin", sessions, max_size=size, min_support=1, raise_min_support=True).adjusted_settings
        for support in fitted.get("min_support", 1) * np.array([1, 5]):
            rivals = {
                f"{peer.__name__} {algorithm}": (peer, algorithm, int(support), size)
                for peer in (peers.pyfim, peers.rusket)
                for algorithm in ("fpgrowth", "eclat")
            }
            seconds = ours("rudin", sessions, max_size=size, min_support=int(support))
            rows.append(against(f"`rudin`, d = {size}, support {support}", name, sessions, seconds, rivals, 3))
            yield rows[-1]
    yield mean_of(f"`rudin`, d = {size}", rows, 6)


def growth_rows(large, tenth, methods=MINERS):
    times = {method: ours(method, large) for method in methods}
    for method in [method for method in ("mob", "lin") if method in methods]:
        yield Row.cost(f"`{method}`", LARGE, times[method], "our `rudin`", times["rudin"], 3)
    for method in methods:
        yield Row.speedup(f"`{method}`, two threads", LARGE, times[method], "one", ours(method, large, 1), 1.7)
    for method in methods:
        # A fixed support gives more than ten times the rules on ten times the data, and time may keep step with them.
        bound = max(12, round(len(mined(method, large)) / len(mined(method, tenth))))
        yield Row.cost(f"`{method}`, ten times the data", LARGE, times[method], TENTH, ours(method, tenth), bound)


def training_memory(method, log):
    """In MB: the peak above an idle process that has loaded its kernels, and the log and catalog together."""
    settings = Recipe(method=method).resolve()
    train(method, settings, log_of(["abc"] * 1_000), MapShards(THREADS))
    inputs = sum(
        column.nbytes for column in (log.session.codes, log.session.ids, log.item.codes, log.item.ids, log.time)
    )
    idle = resident("VmRSS") - inputs
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    sessions = train(method, settings, log, MapShards(THREADS)).sessions
    peak = resident("VmHWM") - idle
    catalog = sum(value.nbytes for value in vars(mined(method, sessions)).values() if isinstance(value, np.ndarray))
    return peak / 2**20, (inputs + catalog) / 2**20


def memory_rows(large, tenth, methods=MINERS):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        for method in methods:
            (peak, held), (small_peak, small_held) = fresh.map(training_memory, [method] * 2, [large, tenth])
            yield Row.cost(f"`{method}`, peak memory in training", LARGE, peak, "log and catalog", held, 3, "MB")
            bound = max(12, round(held / small_held))
            yield Row.cost(f"`{method}`, ten times the data", LARGE, peak, TENTH, small_peak, bound, "MB")


def measure(data):
    large, tenth = generated_log(), generated_log(0.1)
    sets = {name: real_log(data, name).sessions() for name in SETS if data} | {TENTH: tenth.sessions()}
    large_sessions = large.sessions()
    for method in MINERS:
        mined(method, sets[TENTH])
    yield from pair_rows(sets | {LARGE: large_sessions})
    for size in 3, 4:
        yield from itemset_rows({name: sets[name] for name in (SETS if data else [TENTH])}, size)
    yield from growth_rows(large_sessions, sets[TENTH])
    yield from memory_rows(large, tenth)
