"""Running a kernel over the shards of a task, on threads or on a Dask cluster."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from itertools import pairwise
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from whyrec.miners.arrays import Bools
from whyrec.miners.cores import usable_cores
from whyrec.miners.errors import Cancelled

Shared = TypeVar("Shared")
Shard = TypeVar("Shard")
Result = TypeVar("Result")
# An executor: it yields results by shard number, or nothing after a short wait. Closing it stops the work.
Arrivals = Generator[dict[int, Any], None, None]

_PROGRESS_SECONDS = 0.2
_SET_UP_STEPS = 40_000  # more shards cost more set-up, and fewer leave a longer wait for the last
_MOST_STEPS = 400_000_000  # more work would leave a cluster's cores idle
_USUAL_SHARDS = 48

# Its one cell turns true when nobody wants the running shard's result any more. Long kernels watch it.
stop_flag: ContextVar[Bools] = ContextVar("stop_flag")


@dataclass(frozen=True)
class MapShards:
    """Calls `kernel(shared, shard)` for each shard and returns the results in shard order.

    `progress` hears the finished share several times a second, and `watch` sees each result as it arrives. Either
    stops the work by raising. With a `scheduler`, the kernel and its arguments must pickle.
    """

    threads: int = usable_cores()
    scheduler: str | None = None
    progress: Callable[[float], None] = lambda share: None

    def __call__(
        self,
        kernel: Callable[[Shared, Shard], Result],
        shared: Shared,
        shards: Sequence[Shard],
        watch: Callable[[Result], None] = lambda result: None,
    ) -> list[Result]:
        if self.scheduler:
            from whyrec.miners.cluster import on_cluster

            running = on_cluster(self.scheduler, kernel, shared, shards)
        else:
            running = _on_threads(self.threads, kernel, shared, shards)
        results: dict[int, Result] = {}
        # This call may itself be part of a shard, as in tuning.
        outer_stop, due = stop_flag.get([False]), monotonic() + _PROGRESS_SECONDS
        self.progress(0)
        with closing(running):
            for arrived in running:
                for result in arrived.values():
                    watch(result)
                results |= arrived
                if outer_stop[0]:
                    raise Cancelled
                if monotonic() >= due:
                    self.progress(len(results) / len(shards))
                    due = monotonic() + _PROGRESS_SECONDS
        return [results[number] for number in range(len(shards))]

    @property
    def local(self) -> "MapShards":
        """For kernels that write into this process's arrays."""
        return replace(self, scheduler=None)

    def during(self, begin: float, end: float) -> "MapShards":
        """For one step of a longer task: it reports progress within this stretch of the whole."""
        return replace(self, progress=lambda share: self.progress(begin + share * (end - begin)))


def run_shard(stop: Bools, kernel: Callable[[Shared, Shard], Result], shared: Shared, shard: Shard) -> Result:
    stop_flag.set(stop)
    return kernel(shared, shard)


def arrivals(futures: dict[int, Any]) -> Arrivals:
    """Takes each future out of `futures` once it has given its result."""
    finished: SimpleQueue[int] = SimpleQueue()
    for number, future in futures.items():
        future.add_done_callback(lambda _, number=number: finished.put(number))
    while futures:
        try:
            number = finished.get(timeout=_PROGRESS_SECONDS)
        except Empty:
            yield {}
        else:
            yield {number: futures[number].result()}
            del futures[number]


def _on_threads(threads: int, kernel: Callable[..., Any], shared: Any, shards: Sequence[Any]) -> Arrivals:
    pool, stop = ThreadPoolExecutor(threads), np.zeros(1, np.bool_)
    try:
        futures = (pool.submit(copy_context().run, run_shard, stop, kernel, shared, shard) for shard in shards)
        yield from arrivals(dict(enumerate(futures)))
    finally:
        stop[0] = True
        pool.shutdown(wait=False, cancel_futures=True)


def split(steps_before: NDArray[Any], count: int | None = None) -> list[tuple[int, int]]:
    """Cut tasks into at least one run, of about equal work. `steps_before` is [tasks + 1], the work's running total."""
    total, tasks = float(steps_before[-1]), len(steps_before) - 1
    count = count or int(max(min((total / _SET_UP_STEPS) ** 0.5, _USUAL_SHARDS), total / _MOST_STEPS, 1))
    marks = np.linspace(0, total, min(count, tasks + 1), endpoint=False)[1:]
    cuts = np.searchsorted(steps_before, marks.astype(steps_before.dtype)).tolist()
    return list(pairwise(sorted({0, *cuts, tasks}))) or [(0, 0)]


def running_total(counts: Sequence[int] | NDArray[Any]) -> NDArray[np.int64]:
    """[len + 1], from 0."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
