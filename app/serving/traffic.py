"""Counting the lists that a process gives. They are added up and written off the request path."""

import threading
import time
from collections import defaultdict, deque
from itertools import chain
from typing import Any

from whyrec.serving.requests import RecommendRequest
from whyrec.store import traffic
from whyrec.store.database import Store
from whyrec.store.traffic import HOUR, Bucket, ListCounts

_MOST_WAITING = 100_000


class TrafficBook:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._noted: deque[tuple[str, str, tuple[str, ...], int, int, int]] = deque(maxlen=_MOST_WAITING)
        self._counted: dict[Bucket, ListCounts] = defaultdict(ListCounts)
        self._writing = threading.Lock()

    def note(self, request: RecommendRequest, answer: dict[str, Any]) -> None:
        page = answer["recommendations"]
        items, filled = tuple([one["item"] for one in page]), [one["source"] for one in page].count("popular")
        asked, unknown = len(set(request.in_hand)), len(answer["unknown_items"])
        self._noted.append((answer["model"], request.placement or "", items, filled, asked, unknown))

    def flush(self) -> None:
        """Write those noted so far. What fails is kept for the next call."""
        with self._store.holding(self._writing):
            hour, lists = int(time.time() // HOUR), defaultdict(list)
            for _ in range(len(self._noted)):
                noted = self._noted.popleft()
                lists[noted[:2]].append(noted[2:])
            for source, rows in lists.items():
                pages, *sums = zip(*rows, strict=True)
                counts = ListCounts(len(pages), sum(map(len, pages)), *map(sum, sums))  # type: ignore[arg-type]
                counts.top_items.update(chain.from_iterable(pages))
                self._counted[Bucket(hour, *source)].add(counts)
            if self._counted:
                with self._store.write() as connection:
                    traffic.add(self._store, connection, self._counted)
                self._counted.clear()
