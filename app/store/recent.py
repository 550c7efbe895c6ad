"""A dataset's recent events, as live counts read them: in the order of their numbers, up to a mark."""

import time
from collections.abc import Iterator
from typing import Any

from whyrec.store.database import Store
from whyrec.store.events import COUNTS, TIME, TYPE
from whyrec.store.people import PERSON

_NUMBERS_PER_FETCH = 10_000
_WRITERS_SECONDS, _GLANCE_SECONDS = 1.0, 0.005
_BETWEEN = f"""SELECT number, received, {TIME}, user_id, session, item, {TYPE}, {PERSON} FROM events
WHERE number > ? AND number <= ? AND dataset = ? AND {COUNTS} ORDER BY number"""


def last_number(store: Store) -> int:
    return store.fetch("SELECT max(number) FROM events")[0][0] or 0


def settled(store: Store, known: int = 0) -> tuple[int, int]:
    """The lowest event number, and a mark below which no event will appear later. `known` is such a mark.

    Numbers are drawn before their events commit, so this waits for the writers of the moment. It takes no lock that
    would hold up others, and gives `known` if they take long.
    """
    last = max(known, last_number(store))
    deadline, writers = time.monotonic() + _WRITERS_SECONDS, _writers(store) if last > known else set()
    while writers and time.monotonic() < deadline:
        time.sleep(_GLANCE_SECONDS)
        writers &= _writers(store)
    mark = known if writers else last
    return store.fetch("SELECT min(number) FROM events")[0][0] or mark + 1, mark


def _writers(store: Store) -> set[str]:
    sql = store.backend.event_writers
    return {row[0] for row in store.fetch(sql)} if sql else set()


def between(store: Store, dataset: str, after: int, last: int, backwards: bool = False) -> Iterator[list[Any]]:
    """Rows of number, arrival, time, user, session, item, type and person, in short parts that each ascend."""
    starts = range(after, last, _NUMBERS_PER_FETCH)
    for start in reversed(starts) if backwards else starts:
        if rows := store.fetch(_BETWEEN, (start, min(start + _NUMBERS_PER_FETCH, last), dataset)):
            yield rows


def next_arrival(store: Store, dataset: str, mark: int) -> int | None:
    """When the first event after the mark arrived."""
    sql = "SELECT received FROM events WHERE number > ? AND dataset = ? ORDER BY number LIMIT 1"
    return next((row[0] for row in store.fetch(sql, (mark, dataset))), None)
