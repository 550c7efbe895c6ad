"""A dataset's rows: storing an import's, and reading all of them back as training takes them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection, Row, func, insert, select, update

from whyrec.errors import InputError
from whyrec.interactions import Interactions, Labels
from whyrec.progress import Progress, silent
from whyrec.store import browser_events, bundles, columns, datasets, erasures, events, overlaps, tables
from whyrec.store.combined_log import combined, event_types
from whyrec.store.database import Store, current_revision
from whyrec.store.datasets import Mode, Revision
from whyrec.store.erased import rows_of_hidden
from whyrec.store.errors import starts_over
from whyrec.store.overlaps import Arrivals
from whyrec.store.records import now
from whyrec.store.tables import imports
from whyrec.undoing import settled

_EVENTS_PER_FETCH = 100_000
_LIVE_COLUMNS = {
    **dict.fromkeys(("session", "user", "item", "type"), pa.large_string()),
    "time": pa.int64(),
    "quantity": pa.float32(),
}


class Staged(NamedTuple):
    """An import's row in its table."""

    bundle: str
    interactions: int
    order: str
    timed: bool
    has_users: bool
    undone: int = 0
    known: int = 0
    known_bundle: str | None = None
    file: str | None = None
    options: dict[str, Any] | None = None
    columns: dict[str, str] | None = None


class Loaded(NamedTuple):
    interactions: Interactions
    revision: Revision


@contextmanager
def staged(store: Store, log: Interactions, progress: Progress = silent) -> Iterator[Staged]:
    """The rows as they are. A file's go through `imports.staged`, which holds them against the dataset first."""
    with bundles.staged(store, "interactions", columns.encode(log), progress) as bundle:
        yield Staged(bundle, len(log), log.order, log.time is not None, log.user is not None)


def publish(connection: Connection, dataset: str, rows: Staged, mode: Mode, job_id: str | None = None) -> int:
    """Returns the import's number. Call it inside `store.change()`."""
    datasets.ensure(connection, dataset)
    datasets.check_mode(connection, dataset, mode)
    if mode == "replace":
        bundles.drop(connection, datasets.bundles_of(datasets.parts(connection, dataset)))
        connection.execute(update(imports).filter_by(dataset=dataset).values(bundle=None, known_bundle=None))
    for bundle in filter(None, (rows.bundle, rows.known_bundle)):
        bundles.publish(connection, bundle)
    adding = insert(imports).values(**rows._asdict(), dataset=dataset, job_id=job_id, created_at=now())
    return int(connection.execute(adding.returning(imports.c.id)).scalar_one())


def read(store: Store, bundle: str) -> Interactions:
    return columns.decode(bundles.read(store, bundle))


@starts_over
def load(store: Store, dataset: str) -> Loaded:
    """The imports, then the live events that no import brought, less what was undone and those being erased."""
    with store.write() as connection:
        # Numbers are drawn before their events commit: wait for the writers, and none below the mark can appear later.
        store.backend.lock(connection, "events")
        last_event = connection.scalar(select(func.max(tables.events.c.number))) or 0
    with store.read() as connection:
        datasets.require(connection, dataset)
        held = datasets.parts(connection, dataset)
        hidden = erasures.hidden(connection, dataset)
        revision = Revision(
            number=current_revision(connection), imports=[part.id for part in held], last_event=last_event
        )
    live, logs = live_events(store, dataset, held, last_event), []
    for bundle, (first, *_) in datasets.by_bundle(held).items():
        log = read(store, bundle)
        logs.append(_with_told_types(log, live, datasets.names_sessions(first)) if live else log)
    if live and not live.known.all():
        logs.append(live.log.take(~live.known))
    if not logs:
        raise InputError(f"Dataset {dataset!r} holds no interactions. Import a file into it.")
    log = combined(logs, datasets.ordering(held))
    if (erased := rows_of_hidden(log, hidden)) is not None:
        log = log.take(~erased)
    return Loaded(replace(settled(log), quantity=None), revision)


def _with_told_types(log: Interactions, live: Arrivals, named: bool) -> Interactions:
    """Match the events against an import, whose rows stay in their place."""
    rows, arrived = live.match(log, named)
    told = overlaps.tells_type(overlaps.kinds_of(log, rows), overlaps.kinds_of(live.log, arrived))
    if not told.any():
        return log
    own, theirs = event_types(log), event_types(live.log)
    names = Labels.encode(pa.concat_arrays([own.ids, theirs.ids, pa.nulls(1, pa.large_string())]))
    codes = own.codes.copy()
    codes[rows[told]] = len(own.ids) + theirs.codes[arrived[told]]
    return replace(log, event=Labels(names.codes[codes], names.ids).take(slice(None)))


def live_events(store: Store, dataset: str, held: Sequence[Row[Any]], last_event: int = 2**62) -> Arrivals | None:
    """In order of time, and ready to be matched against imports."""
    sql = (
        f"SELECT number, session, user_id, item, {events.TYPE}, {events.TIME}, abs(quantity) FROM events "
        f"WHERE number > ? AND number <= ? AND dataset = ? AND {events.COUNTS} "
        f"ORDER BY number LIMIT {_EVENTS_PER_FETCH}"
    )
    batches, after = [], 0
    while rows := store.fetch(sql, (after, last_event, dataset)):
        after = rows[-1][0]
        batches.append(pa.record_batch(list(zip(*rows, strict=True))[1:], schema=pa.schema(_LIVE_COLUMNS)))
    if not batches:
        return None
    table = browser_events.trusted(pa.Table.from_batches(batches).sort_by("time"))
    if not len(table):
        return None
    users, named = table["user"], table["session"].is_valid().to_numpy()
    prefix = pa.scalar(events.own_session("", any(part.has_users for part in held)), pa.large_string())
    sessions = table["session"].fill_null(pc.binary_join_element_wise(prefix, users, pa.scalar("", pa.large_string())))
    log = Interactions(
        session=Labels.encode(sessions),
        item=Labels.encode(table["item"]),
        order="time",
        user=None if users.equals(sessions) else Labels.encode(users),
        time=table["time"].to_numpy(),
        event=None if table["type"].null_count == len(table) else Labels.encode(table["type"]),
        quantity=None if table["quantity"].null_count == len(table) else table["quantity"].to_numpy(),
    )
    return Arrivals(log, named, overlaps.LIVE_TOLERANCE)
