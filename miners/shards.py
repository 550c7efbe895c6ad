"""Running a kernel over the shards of a task."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import TypeVar

Shared = TypeVar("Shared")
Shard = TypeVar("Shard")
Result = TypeVar("Result")

_PROGRESS_SECONDS = 0.2


@dataclass(frozen=True)
class MapShards:
    """Calls `kernel(shared, shard)` for each shard and returns the results in shard order.

    `progress` hears the finished share several times a second, and stops the work by raising.
    """

    threads: int = os.cpu_count() or 1
    scheduler: str | None = None
    progress: Callable[[float], None] = lambda share: None

    def __call__(
        self, kernel: Callable[[Shared, Shard], Result], shared: Shared, shards: Sequence[Shard]
    ) -> list[Result]:
        pool = ThreadPoolExecutor(self.threads)
        try:
            futures = [pool.submit(kernel, shared, shard) for shard in shards]
            while waiting := wait(futures, _PROGRESS_SECONDS).not_done:
                self.progress(1 - len(waiting) / len(futures))
            return [future.result() for future in futures]
        finally:
            pool.shutdown(cancel_futures=True)
