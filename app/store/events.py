"""Live events: one row each, durable when `add` returns, and counted once however often an id is sent."""

import time
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, bindparam, exists, func, select, text, update

from whyrec.durations import MICROSECONDS, seconds
from whyrec.errors import InputError, NotFound
from whyrec.store import datasets, live_cache, tables
from whyrec.store.database import Store
from whyrec.store.errors import Deadlock
from whyrec.store.records import in_batches
from whyrec.store.tables import events, imports

MAX_LIVE_HISTORY = 10_000

# How an event is read, in SQL. It counts as no later than its arrival, and its quantity as it would in a file.
TIME = "CASE WHEN time < received THEN time ELSE received END"
TYPE = "CASE WHEN quantity < 0 THEN 'return' ELSE type END"
COUNTS = "coalesce(quantity, 1) <> 0"

_HISTORY = f"SELECT {TIME}, number, received, item, session, {TYPE}, abs(quantity)"
_COLUMNS = ("dataset", "id", "user_id", "session", "item", "time", "received", "receipt", "type", "quantity", "value")
_ROWS_PER_DELETE = 10_000
# A row if the dataset exists: whether its users have a column of their own, and the time of its newest event.
_DATASET = select(
    exists().where(imports.c.dataset == tables.datasets.c.name, imports.c.has_users, imports.c.bundle.is_not(None)),
    tables.datasets.c.newest_event,
).where(tables.datasets.c.name == bindparam("dataset"))
# An event without a user holds null there, or its session where sessions serve as users. The empty text keeps the
# planner off the index of users, where it would walk every event that has none.
_JOIN_SESSIONS = """
UPDATE events SET user_id = (SELECT later.user_id {0} ORDER BY later.number LIMIT 1)
WHERE session IN :sessions AND dataset = :dataset AND (user_id || '' IS NULL OR user_id || '' = session)
AND EXISTS (SELECT 1 {0}) RETURNING session
""".format("""FROM events later WHERE later.session = events.session AND later.dataset = events.dataset
AND later.number > events.number AND later.user_id <> later.session""")
_JOIN = text(_JOIN_SESSIONS).bindparams(bindparam("sessions", expanding=True))


class Event(NamedTuple):
    """It needs a user or a session."""

    item: str
    user: str | None = None
    session: str | None = None
    id: str | None = None
    time: int | None = None  # microseconds since 1970 UTC; by default, its arrival
    receipt: str | None = None
    type: str | None = None
    quantity: float | None = None
    value: float | None = None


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
        if (found := connection.execute(_DATASET, {"dataset": dataset}).first()) is None:
            datasets.require(connection, dataset)
        if not batch:
            return 0
        has_users, newest = found or (False, None)
        # Where users have a column of their own, a session's id could be some other user's.
        rows = [
            (
                dataset,
                id,
                user if user is not None or has_users else session,
                session,
                item,
                arrival if at is None else at,
                arrival,
                receipt,
                kind,
                quantity,
                value,
            )
            for item, user, session, id, at, receipt, kind, quantity, value in batch
        ]
        added = store.backend.insert_rows(connection, events, _COLUMNS, rows)
        joined = _join_sessions(connection, dataset, batch)
        # Writers would queue for the dataset's row if each of them changed it.
        if added and (latest := min(max(row[5] for row in rows), arrival)) > (newest or 0) + MICROSECONDS:
            is_older = func.coalesce(tables.datasets.c.newest_event, 0) < latest
            moving = update(tables.datasets).filter_by(name=dataset).where(is_older)
            connection.execute(moving.values(newest_event=latest))
    # Also after a repeat: its first sender may have died between the commit and this line.
    live_cache.forget(store, dataset, {row[2] for row in rows if row[2] is not None} | joined)
    return added


def _join_sessions(connection: Connection, dataset: str, batch: Sequence[Event]) -> set[str]:
    """Give each event without a user to the next user that its session names. Returns the sessions that changed."""
    named = {event[2] for event in batch if event[1] is not None and event[2] is not None}
    changes = (connection.scalars(_JOIN, {"dataset": dataset, "sessions": some}) for some in in_batches(named))
    return {session for changed in changes for session in changed}


def own_session(user: str, has_users: bool) -> str:
    """The session of an event that names none. Where users have a column of their own, order 17 is not user 17."""
    return f"user:{user}" if has_users else user


def of_each(store: Store, dataset: str, column: Literal["user_id", "session"], ids: Sequence[str]) -> list[list[Any]]:
    """Each one's events, as rows of time, number, arrival, item, session, type, quantity and, for a session, user.

    Of those before the last `MAX_LIVE_HISTORY`, each item's last of each type is given, so that no flood hides it.
    """
    theirs = f"WHERE {column} = ? AND dataset = ? AND {COUNTS}"
    # A user's rows are cached in Redis, which must not learn their id.
    selecting = f"{_HISTORY}, {'user_id' if column == 'session' else 'NULL'} FROM events"
    latest = f"{selecting} {theirs} ORDER BY number DESC LIMIT {MAX_LIVE_HISTORY}"
    found = store.fetch_each(latest, [(id, dataset) for id in ids])
    for id, rows in zip(ids, found, strict=True):
        if len(rows) == MAX_LIVE_HISTORY:
            last = f"SELECT max(number) FROM events {theirs} AND number < ? GROUP BY item, type, quantity < 0"
            older = f"{selecting} WHERE number IN ({last}) ORDER BY number DESC LIMIT {MAX_LIVE_HISTORY}"
            rows += store.fetch(older, (id, dataset, rows[-1][1]))
    return found


def users(store: Store, dataset: str) -> list[str]:
    named = select(events.c.user_id).where(events.c.dataset == dataset, events.c.user_id.is_not(None)).distinct()
    with store.read() as connection:
        return list(connection.scalars(named))


def newest(store: Store, dataset: str) -> int:
    """The time of the dataset's newest event, to within a second; or 0."""
    rows = store.fetch("SELECT newest_event FROM datasets WHERE name = ?", (dataset,))
    return (rows[0][0] or 0) if rows else 0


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
