"""A dataset's rows: storing an import, and reading all of them back."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection, Row, func, insert, select, update

from whyrec.errors import InputError
from whyrec.interactions import Interactions, Labels
from whyrec.progress import Progress, silent
from whyrec.store import bundles, columns, datasets, erasures
from whyrec.store.combining import combined
from whyrec.store.database import Store, current_revision
from whyrec.store.datasets import Mode, Revision
from whyrec.store.errors import Superseded, starts_over
from whyrec.store.records import now
from whyrec.store.tables import events, imports

MAX_PARTS = 8
_EVENTS_PER_FETCH = 100_000


class Staged(NamedTuple):
    bundle: str
    interactions: int
    order: str
    timed: bool
    has_users: bool


class Loaded(NamedTuple):
    interactions: Interactions
    revision: Revision


@contextmanager
def staged(store: Store, log: Interactions, progress: Progress = silent) -> Iterator[Staged]:
    with bundles.staged(store, "interactions", columns.encode(log), progress) as bundle:
        yield Staged(bundle, len(log), log.order, log.time is not None, log.user is not None)


def publish(connection: Connection, dataset: str, rows: Staged, mode: Mode, job_id: str | None = None) -> int:
    """Returns the import's number. Call it inside `store.change()`."""
    datasets.ensure(connection, dataset)
    datasets.check_mode(connection, dataset, mode)
    if mode == "replace":
        _drop(connection, datasets.parts(connection, dataset))
    bundles.publish(connection, rows.bundle)
    adding = insert(imports).values(**rows._asdict(), dataset=dataset, job_id=job_id, created_at=now())
    return int(connection.execute(adding.returning(imports.c.id)).scalar_one())


def is_published(connection: Connection, job_id: str | None) -> bool:
    return job_id is not None and connection.scalar(select(imports.c.id).filter_by(job_id=job_id)) is not None


def substitute(connection: Connection, dataset: str, old: Sequence[Row[Any]], rows: Staged) -> None:
    """Put rewritten rows in the place of these imports, under the number of the first."""
    if not {part.bundle for part in old} <= {part.bundle for part in datasets.parts(connection, dataset)}:
        raise Superseded(f"Dataset {dataset!r} changed while it was being rewritten. Try again.")
    _drop(connection, old)
    bundles.publish(connection, rows.bundle)
    connection.execute(update(imports).filter_by(id=old[0].id).values(rows._asdict()))


def _drop(connection: Connection, parts: Sequence[Row[Any]]) -> None:
    bundles.drop(connection, [part.bundle for part in parts])
    connection.execute(update(imports).where(imports.c.id.in_([part.id for part in parts])).values(bundle=None))


def read_part(store: Store, part: Row[Any]) -> Interactions:
    return columns.decode(bundles.read(store, part.bundle))


@starts_over
def compact(store: Store, dataset: str) -> None:
    """Merge a dataset's imports once they are many, since a history is looked up in each."""
    with store.read() as connection:
        held = datasets.parts(connection, dataset)
    # Merging imports with and without times would lose the times for good.
    if len(held) > MAX_PARTS and len({(part.order, part.timed) for part in held}) == 1:
        with staged(store, combined([read_part(store, part) for part in held])) as rows, store.change() as connection:
            substitute(connection, dataset, held, rows)


@starts_over
def load(store: Store, dataset: str) -> Loaded:
    """The imports, then the live events, without the users who are being erased."""
    with store.write() as connection:
        # Numbers are drawn before their events commit: wait for the writers, and none below the mark can appear later.
        store.backend.lock(connection, "events")
        last_event = connection.scalar(select(func.max(events.c.number))) or 0
    with store.read() as connection:
        datasets.require(connection, dataset)
        held = datasets.parts(connection, dataset)
        hidden = erasures.hidden_users(connection, dataset)
        revision = Revision(
            number=current_revision(connection), imports=[part.id for part in held], last_event=last_event
        )
    logs = [read_part(store, part) for part in held]
    if live := _live(store, dataset, last_event, has_users=any(part.has_users for part in held)):
        logs.append(live)
    if not logs:
        raise InputError(f"Dataset {dataset!r} holds no interactions. Import a file into it.")
    return Loaded(without_users(combined(logs), hidden), revision)


def without_users(log: Interactions, users: Collection[str]) -> Interactions:
    if not users:
        return log
    is_named = pc.is_in(log.users.ids, pa.array(list(users), pa.large_string())).to_numpy(zero_copy_only=False)
    # The spare last cell is where MISSING points.
    return log.take(~np.append(is_named, False)[log.users.codes]) if is_named.any() else log


def _live(store: Store, dataset: str, last_event: int, *, has_users: bool) -> Interactions | None:
    # Where users have a column of their own, a user's id could be the id of somebody else's session.
    own_session = "'user:' || user_id" if has_users else "user_id"
    sql = (
        f"SELECT number, coalesce(session, {own_session}), user_id, item, time FROM events "
        f"WHERE number > ? AND number <= ? AND dataset = ? ORDER BY number LIMIT {_EVENTS_PER_FETCH}"
    )
    types = {"session": pa.large_string(), "user": pa.large_string(), "item": pa.large_string(), "time": pa.int64()}
    batches, after = [], 0
    while rows := store.fetch(sql, (after, last_event, dataset)):
        after = rows[-1][0]
        batches.append(pa.record_batch(list(zip(*rows, strict=True))[1:], schema=pa.schema(types)))
    if not batches:
        return None
    table = pa.Table.from_batches(batches).sort_by("time")
    log = Interactions(
        Labels.encode(table["session"]), Labels.encode(table["item"]), "time", time=table["time"].to_numpy()
    )
    return log if table["user"].equals(table["session"]) else replace(log, user=Labels.encode(table["user"]))
