"""Counting and logging requests.

A request only adds to a list in its own process. Each process writes its counts to a shared folder once a second,
and a scrape adds up the files. Those of dead processes stay, so that no total ever falls.
"""

import asyncio
import logging
import threading
import uuid
from bisect import bisect_left
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import orjson

BOUNDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)  # seconds
_BUSY_ROUTES = frozenset({"/recommend", "/recommend/batch", "/explain", "/events"})
_SHARE_SECONDS = 1.0

# (method, route, status) -> the requests within each bound, those above the last, and all their seconds
Counts = dict[tuple[str, str, int], list[float]]

log = logging.getLogger(__name__)


def _no_counts() -> Counts:
    return defaultdict(lambda: [0.0] * (len(BOUNDS) + 2))


class Meter:
    def __init__(self) -> None:
        self.folder: Path | None = None  # shared by the processes that listen on one port
        self._name = uuid.uuid4().hex
        self._counts = _no_counts()
        self._writing = threading.Lock()

    def record(self, method: str, route: str, status: int, seconds: float, request_id: str) -> None:
        """Logs failures and changes, by the route's template, since a path or a query may hold ids."""
        counts = self._counts[method, route, status]
        counts[bisect_left(BOUNDS, seconds)] += 1
        counts[-1] += seconds
        if status >= 400 or (route not in _BUSY_ROUTES and method != "GET"):
            facts = {"status": status, "ms": round(seconds * 1000, 1), "request_id": request_id}
            log.info("%s %s", method, route, extra={"facts": facts})

    def totals(self) -> Counts:
        if self.folder is None:
            return dict(self._counts)
        self._write()
        totals = _no_counts()
        for path in self.folder.glob("*.json"):
            for (method, route, status), counts in orjson.loads(path.read_bytes()):
                key = method, route, status
                totals[key] = [total + count for total, count in zip(totals[key], counts, strict=True)]
        return totals

    @asynccontextmanager
    async def shared(self) -> AsyncIterator[None]:
        """Keeps this process's file up to date."""
        task = asyncio.create_task(self._keep_writing())
        try:
            yield
        finally:
            task.cancel()
            self._write()

    async def _keep_writing(self) -> None:
        while True:
            await asyncio.sleep(_SHARE_SECONDS)
            await asyncio.to_thread(self._write)

    def _write(self) -> None:
        if self.folder is None:
            return
        draft = self.folder / self._name
        with self._writing:
            try:
                draft.write_bytes(orjson.dumps(list(self._counts.items())))
                draft.replace(draft.with_suffix(".json"))
            except OSError as error:
                log.warning("This process's requests are missing from /metrics: %s.", error.strerror)
