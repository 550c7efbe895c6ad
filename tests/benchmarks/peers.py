"""Other libraries doing the miners' work. Each runs in a child process, under a cap on memory and time.

A peer's function gets the sessions x items matrix, converts it as the library likes it, and returns the work to time.
"""

import multiprocessing
import os
import resource
import signal
import time
import warnings

import numpy as np
from scipy.sparse import csr_matrix

from tests.benchmarks.harness import THREADS

MEMORY = 5 * 2**30
LIBRARIES = ["fim", "implicit.nearest_neighbours", "pandas", "rusket", "similaripy", "sparse_dot_topn"]


def implicit(matrix, k):
    from implicit.nearest_neighbours import CosineRecommender

    # An item is its own nearest neighbour in all three libraries.
    matrix = matrix.astype(np.float64)
    return lambda: CosineRecommender(K=k + 1, num_threads=THREADS).fit(matrix, show_progress=False)


def similaripy(matrix, k):
    from similaripy import cosine

    return lambda: cosine(matrix.T, k=k + 1, verbose=False, num_threads=THREADS)


def sparse_dot_topn(matrix, k):
    from sparse_dot_topn import sp_matmul_topn

    def work():
        unit = matrix.copy()
        unit.data /= np.sqrt(np.bincount(unit.indices)).astype(np.float32)[unit.indices]
        return sp_matmul_topn(unit.T.tocsr(), unit, top_n=k + 1, n_threads=THREADS)

    return work


def top_of_each_row(scores, k):
    """In blocks of rows of similar length, so that no Python runs for a row."""
    lengths, best = np.diff(scores.indptr), []
    sizes = np.ceil(np.log2(np.maximum(lengths, 1)) * 2)
    for size in np.unique(sizes[lengths > k]):
        rows = np.flatnonzero((sizes == size) & (lengths > k))
        places = np.arange(lengths[rows].max())
        block = scores.data.take(scores.indptr[rows, None] + places, mode="clip") * (places < lengths[rows, None])
        best.append(scores.indices[scores.indptr[rows, None] + np.argpartition(block, -k, axis=1)[:, -k:]])
    return best


def scipy_ar(matrix, k):
    def work():
        by_item = matrix.T.tocsr()
        scores = by_item @ matrix
        partners = by_item @ (np.diff(matrix.indptr) - 1).astype(np.float32)
        scores.data /= np.repeat(np.maximum(partners, 1), np.diff(scores.indptr))
        return top_of_each_row(scores, k + 1)

    return work


def scipy_sr(matrix, k):
    """items x interactions, times the weight of each later item, which is interactions x items."""

    def work():
        places, items = np.arange(matrix.nnz, dtype=np.int32), matrix.indices
        later = np.repeat(matrix.indptr[1:], np.diff(matrix.indptr)) - places - 1
        starts = np.concatenate([[0], np.cumsum(later)]).astype(np.int32)
        gaps = np.arange(1, starts[-1] + 1, dtype=np.int32) - np.repeat(starts[:-1], later)
        shape = matrix.nnz, matrix.shape[1]
        weights = csr_matrix((1 / gaps.astype(np.float32), items[np.repeat(places, later) + gaps], starts), shape)
        shares = (1 / np.bincount(items)).astype(np.float32)[items]
        occurrences = csr_matrix((shares, items, np.arange(matrix.nnz + 1, dtype=np.int32)), shape)
        return top_of_each_row(occurrences.T.tocsr() @ weights, k)

    return work


def pyfim(matrix, algorithm, support, size):
    import fim

    baskets = [basket.tolist() for basket in np.split(matrix.indices, matrix.indptr[1:-1])]
    return lambda: getattr(fim, algorithm)(baskets, supp=-support, zmax=size)


def rusket(matrix, algorithm, support, size):
    from rusket import fpgrowth

    matrix.sort_indices()
    share = (support - 0.5) / matrix.shape[0]
    return lambda: fpgrowth(matrix, share, use_colnames=False, max_len=size, method=algorithm)


def seconds(peer, sessions, arguments, cap):
    """The peer's best time, `cap` if it was stopped there, or None if it ran out of memory."""
    os.environ.update(RAYON_NUM_THREADS=str(THREADS), RUST_BACKTRACE="0")
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, *LIBRARIES])
    columns = (
        np.ones(len(sessions.items), np.float32),
        sessions.items.astype(np.int32),
        sessions.starts.astype(np.int32),
    )
    matrix, best = csr_matrix(columns, (len(sessions), len(sessions.vocabulary))), context.RawValue("d", 0)
    child = context.Process(target=timed, args=(peer, matrix, arguments, cap, best))
    child.start()
    child.join()
    if child.exitcode == 1:
        raise RuntimeError(f"{peer.__name__} failed")
    return best.value or (cap if child.exitcode == -signal.SIGALRM else None)


def timed(peer, matrix, arguments, cap, best):
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    work, times = peer(matrix, *arguments), []
    while len(times) < 3 and sum(times) < 0.7:
        signal.setitimer(signal.ITIMER_REAL, cap)
        start = time.perf_counter()
        try:
            result = work()
        except MemoryError:
            return
        times.append(time.perf_counter() - start)
        best.value = min(times)
        del result  # freeing it is not timed
