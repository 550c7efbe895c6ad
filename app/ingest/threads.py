"""Parts of a file, worked on side by side. Arrow and NumPy release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from whyrec.miners.cores import usable_cores

THREADS = min(usable_cores(), 4)

Result = TypeVar("Result")
Tag = TypeVar("Tag")


def in_order(tasks: Iterable[tuple[Callable[[], Result], Tag]]) -> Iterator[tuple[Result, Tag]]:
    """Each task's result, with its tag. Unlike Executor.map, this takes only a few tasks ahead."""
    with ThreadPoolExecutor(THREADS) as pool:
        pending: deque[tuple[Future[Result], Tag]] = deque()
        for task, tag in tasks:
            pending.append((pool.submit(task), tag))
            if len(pending) > THREADS:
                future, oldest = pending.popleft()
                yield future.result(), oldest
        for future, tag in pending:
            yield future.result(), tag
