"""Users' histories: their imported rows, from this host's cache, and their live events."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from whyrec.store import cache, columns, live_cache
from whyrec.store.bundles import Arrays
from whyrec.store.database import Store
from whyrec.store.live_cache import Timeline
from whyrec.store.snapshots import DatasetState

MAX_HISTORY = 1_000
_USERS_PER_FENCE = 16
_LIVE = f"SELECT time, item FROM events WHERE user_id = ? AND dataset = ? ORDER BY number DESC LIMIT {MAX_HISTORY}"


class ImportedRows:
    """One import, searched in place. Memory views index several times faster than NumPy arrays do."""

    def __init__(self, arrays: Arrays) -> None:
        facts = columns.header(arrays)
        self.by_time = facts["order"] != "file" and "time" in arrays
        self._first_time, self._unit = facts.get("first_time", 0), facts.get("time_unit", 0)
        self._offsets, self._text = _view(arrays["user.offsets"]), _view(arrays["user.text"])
        self._starts, self._items = _view(arrays["user.starts"]), _view(arrays["item"])
        self._times = _view(arrays["time"]) if self.by_time else None
        self._vocabulary: list[str] = columns.ids(arrays, "item").to_pylist()
        self._users = range(len(self._starts) - 1)
        self._fences = [self._id(place) for place in self._users[::_USERS_PER_FENCE]]

    def _id(self, place: int) -> bytes:
        return self._text[self._offsets[place] : self._offsets[place + 1]].tobytes()

    def _place(self, user: str) -> int | None:
        """A search of every so manyth id runs in C, and leaves a few steps. UTF-8 sorts as its code points do."""
        wanted = user.encode(errors="surrogatepass")
        end = bisect_right(self._fences, wanted) * _USERS_PER_FENCE
        near = self._users[max(end - _USERS_PER_FENCE, 0) : end]
        step = bisect_left(near, wanted, key=self._id)
        return near[step] if step < len(near) and self._id(near[step]) == wanted else None

    def timeline(self, user: str) -> Timeline:
        """The last rows. Without times that order them, all have the time 0."""
        if (place := self._place(user)) is None:
            return []
        rows = slice(self._starts[place], self._starts[place + 1])
        items, vocabulary = self._items[rows], self._vocabulary
        if self._times is None:
            return [(0, vocabulary[code]) for code in items[-MAX_HISTORY:]]
        steps = self._times[rows]
        if len(steps) > MAX_HISTORY:
            last = np.argsort(steps, kind="stable")[-MAX_HISTORY:]
            steps, items = _view(np.take(steps, last)), _view(np.take(items, last))
        first, unit = self._first_time, self._unit
        return [(first + step * unit, vocabulary[code]) for step, code in zip(steps, items, strict=True)]


def _view(array: Any) -> memoryview:
    return memoryview(array).cast("B").cast(array.dtype.char) if len(array) else memoryview(b"")


class Histories:
    """A dataset's histories. Make a new one when a snapshot brings other bundles or hidden users."""

    def __init__(self, store: Store, state: DatasetState) -> None:
        self._store, self.state = store, state
        self._parts = [ImportedRows(cache.mapped(store, bundle)) for bundle in state.bundles]
        self._by_time = all(part.by_time for part in self._parts)

    def of(self, users: Sequence[str], live: bool = True) -> list[list[str]]:
        """Each user's items, oldest first, each at its latest place. Without `live`, no server is asked."""
        state = self.state
        if live and users:
            recent = live_cache.read(self._store, state.name, state.created_revision, users, self._query)
        else:
            recent = [[] for _ in users]
        pairs = zip(users, recent, strict=True)
        return [[] if user in state.hidden_users else self._merged(user, events) for user, events in pairs]

    def _merged(self, user: str, events: Timeline) -> list[str]:
        timeline = [row for part in self._parts for row in part.timeline(user)]
        timeline += sorted(events, key=itemgetter(0))
        if self._by_time:
            timeline.sort(key=itemgetter(0))
        return list(dict.fromkeys(map(itemgetter(1), timeline[: -MAX_HISTORY - 1 : -1])))[::-1]

    def _query(self, users: Sequence[str]) -> list[Timeline]:
        found = self._store.fetch_each(_LIVE, [(user, self.state.name) for user in users])
        return [rows[::-1] for rows in found]
