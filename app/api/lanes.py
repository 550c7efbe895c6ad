"""Threads for routes that wait for the database. Writes, other reads and lists never queue behind one another.

Lists use the web framework's own pool, which these lanes leave free.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any, TypeVar

from whyrec.errors import Unavailable
from whyrec.patience import patience

Result = TypeVar("Result")

_THREADS = 10  # fewer than the store has connections of either kind, which leaves some for lists and chores


class Lane:
    def __init__(self, name: str) -> None:
        self._name = name
        self._threads = ThreadPoolExecutor(_THREADS, name)

    async def run(self, work: Callable[..., Result], /, *arguments: Any, **keywords: Any) -> Result:
        """Work that has found no thread within the request's patience is refused, and never starts."""
        queued = self._threads.submit(copy_context().run, work, *arguments, **keywords)
        refusal = asyncio.get_running_loop().call_later(patience.get(), queued.cancel)
        outcome = asyncio.wrap_future(queued)
        await asyncio.wait([outcome])
        refusal.cancel()
        if outcome.cancelled():
            raise Unavailable(f"Earlier {self._name} are still waiting for the database. Try again.")
        return outcome.result()


READS, WRITES = Lane("reads"), Lane("writes")


def in_lane(endpoint: Callable[..., Any], methods: Collection[str]) -> Callable[..., Awaitable[Any]]:
    """A route's plain function, in the lane that its method implies. A coroutine chooses for itself."""
    if iscoroutinefunction(endpoint):
        return endpoint
    lane = READS if "GET" in methods else WRITES

    @wraps(endpoint)
    async def queued(**values: Any) -> Any:
        return await lane.run(endpoint, **values)

    return queued
