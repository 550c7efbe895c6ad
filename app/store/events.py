"""Live events: one row each, durable when `add` returns, and counted once however often an id is sent."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, exists, func, select

from whyrec.durations import MICROSECONDS, seconds
from whyrec.errors import InputError, NotFound
from whyrec.store import datasets, live_cache, tables
from whyrec.store.database import Store
from whyrec.store.errors import Deadlock
from whyrec.store.tables import events, imports

_COLUMNS = ("dataset", "id", "user_id", "session", "item", "time", "received", "receipt")
_ROWS_PER_DELETE = 10_000
_DAY = 86_400 * MICROSECONDS
# A row if the dataset exists, which tells whether its users have a column of their own.
_HAS_USERS = select(
    exists().where(imports.c.dataset == tables.datasets.c.name, imports.c.has_users, imports.c.bundle.is_not(None))
).where(tables.datasets.c.name == bindparam("dataset"))


class Event(NamedTuple):
    """It needs a user or a session."""

    item: str
    user: str | None = None
    session: str | None = None
    id: str | None = None
    time: int | None = None  # microseconds since 1970 UTC; by default, its arrival
    receipt: str | None = None


def _clock() -> int:
    return time.time_ns() // 1000


def add(store: Store, dataset: str, batch: Sequence[Event]) -> int:
    """Returns how many were new. Of events with one id, the first to arrive stays."""
    if any(event[1] is None and event[2] is None for event in batch):
        raise InputError("An event needs a user or a session.")
    try:
        return _insert(store, dataset, batch)
    except Deadlock:  # with a batch that holds the same ids in another order
        pass
    except NotFound:
        with store.change() as connection:
            datasets.require_or_begin(connection, dataset)
    return _insert(store, dataset, batch, alone=True)


def _insert(store: Store, dataset: str, batch: Sequence[Event], *, alone: bool = False) -> int:
    arrival = _clock()
    with store.write() as connection:
        store.backend.lock(connection, "events", shared=not alone)
        if (named := connection.scalar(_HAS_USERS, {"dataset": dataset})) is None:
            datasets.require(connection, dataset)
        if not batch:
            return 0
        # Where users have a column of their own, a session's id could be some other user's.
        rows = [
            (
                dataset,
                id,
                user if user is not None or named else session,
                session,
                item,
                arrival if at is None else at,
                arrival,
                receipt,
            )
            for item, user, session, id, at, receipt in batch
        ]
        added = store.backend.insert_rows(connection, events, _COLUMNS, rows)
    # Also after a repeat: its first sender may have died between the commit and this line.
    live_cache.forget(store, dataset, {row[2] for row in rows if row[2] is not None})
    return added


def recent_users(store: Store, dataset: str, seconds: float, limit: int) -> dict[str, int]:
    """How many users took each item in the `seconds` before the newest event, of the last day's last `limit` events."""
    moment = _clock()
    visitor = func.coalesce(events.c.user_id, events.c.session).label("visitor")
    own = select(events.c.item, events.c.time, events.c.received, visitor).filter_by(dataset=dataset)
    # A quiet dataset beside a busy one must not cost a walk through the whole table.
    reach = select(func.max(events.c.number)).correlate(None).scalar_subquery() - 10 * limit
    tail = own.where(events.c.number > reach).order_by(events.c.number.desc()).limit(limit).subquery()
    recent = select(tail).where(tail.c.received > moment - _DAY, tail.c.time <= moment + 60 * MICROSECONDS).cte()
    since = select(func.max(recent.c.time)).scalar_subquery() - round(seconds * MICROSECONDS)
    counts = select(recent.c.item, func.count(recent.c.visitor.distinct())).where(recent.c.time >= since)
    with store.read() as connection:
        return dict(connection.execute(counts.group_by(recent.c.item)).all())


def expire(store: Store) -> None:
    """Delete the events that arrived longer ago than the retention, oldest first."""
    cutoff = _clock() - seconds(store.config.event_retention) * MICROSECONDS
    oldest = select(events.c.number).order_by(events.c.number).limit(_ROWS_PER_DELETE)
    expired = events.c.number.in_(oldest) & (events.c.received < cutoff)
    while True:
        with store.read() as connection:
            if connection.scalar(select(events.c.number).where(expired).limit(1)) is None:
                return
        with store.write() as connection:
            live_cache.void(store, connection)
            connection.execute(events.delete().where(expired))
