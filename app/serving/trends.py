"""What is rising now: the items that the last hour's users took more often than the training data would predict."""

import threading
import time
from collections.abc import Mapping
from typing import NamedTuple

from whyrec.errors import Unavailable
from whyrec.serving.model import ServedModel
from whyrec.store import events
from whyrec.store.database import Store

_WINDOW_SECONDS = 3_600
_MOST_EVENTS = 50_000
_FRESH_SECONDS = 1.0
_REST_SECONDS_PER_USER = 40e-6  # about twenty times what counting takes


class _Count(NamedTuple):
    users: Mapping[str, int]  # by item
    rising: dict[str | None, list[str]]  # by catalog
    began: float
    rests_until: float  # so that counting takes a small share of a busy process's time


class Trends:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._counts: dict[str, _Count] = {}
        self._last_events: dict[str, float] = {}
        self._counting = threading.Lock()

    def outdate(self, dataset: str) -> None:
        self._last_events[dataset] = time.monotonic()

    def at_hand(self, model: ServedModel) -> list[str] | None:
        """`rising`, if that needs no waiting."""
        count = self._counts.get(model.dataset)
        if count is None or not (self._counting.locked() or self._is_fresh(model.dataset)):
            return None
        return count.rising.get(model.catalog)

    def rising(self, model: ServedModel) -> list[str]:
        """The fastest first. While the database is away, the last count serves."""
        with self._counting:
            if not self._is_fresh(model.dataset):
                self._count(model.dataset)
        count = self._counts[model.dataset]
        if model.catalog not in count.rising:
            count.rising[model.catalog] = _by_excess(model, count.users)
        return count.rising[model.catalog]

    def _is_fresh(self, dataset: str) -> bool:
        count, now = self._counts.get(dataset), time.monotonic()
        if count is None:
            return False
        is_outdated = now > count.began + _FRESH_SECONDS or self._last_events.get(dataset, 0) >= count.began
        return now < count.rests_until or not is_outdated

    def _count(self, dataset: str) -> None:
        began = time.monotonic()
        users: Mapping[str, int]
        try:
            with self._store.briefly():
                users = events.recent_users(self._store, dataset, _WINDOW_SECONDS, _MOST_EVENTS)
        except Unavailable:
            users = self._counts[dataset].users if dataset in self._counts else {}
        self._counts[dataset] = _Count(users, {}, began, began + _REST_SECONDS_PER_USER * sum(users.values()))


def _by_excess(model: ServedModel, users: Mapping[str, int]) -> list[str]:
    index = model.index
    # A postage line that was left out of training would look like a new item that everyone takes.
    users = {item: count for item, count in users.items() if item not in model.inventory.excluded}
    per_support = sum(users.values()) / int(index.item_supports.sum())
    excess = {
        item: count - (per_support * index.item_supports.item(index.codes[item]) if item in index.codes else 0)
        for item, count in users.items()
    }
    # What fewer people took would tell of them, as a rule would, and would let one person steer everyone's lists.
    fewest = model.stored.settings["min_antecedent_support"]
    return sorted(
        (item for item in excess if excess[item] > 0 and users[item] >= fewest), key=lambda item: (-excess[item], item)
    )
