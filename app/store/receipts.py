"""Receipts: answers that were given, kept so that they can be explained and their clicks counted."""

import secrets
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import orjson
from pydantic import Field
from sqlalchemy import Connection, func, select

from whyrec.durations import MICROSECONDS, seconds
from whyrec.errors import Gone, NotFound
from whyrec.store import erasures, models
from whyrec.store.database import Store
from whyrec.store.records import Record
from whyrec.store.tables import events, receipts

_TIME_DIGITS = 14
_COLUMNS = ("id", "model", "version", "user_id", "body", "session", "listed")
_ROWS_PER_DELETE = 20_000


class Receipt(NamedTuple):
    id: str
    model: str
    version: int
    user: str | None
    body: bytes
    session: str | None = None
    listed: str | None = None  # the answer's items, as a JSON array


class ClickThrough(Record):
    version: int
    receipts: int = Field(description="Answers with a receipt that is still kept.")
    clicked: int = Field(description="Those that a sign of interest in one of their items names.")
    rate: float


def new_id() -> str:
    """32 hexadecimal digits that begin with the time, so that an id tells whether it has expired."""
    return f"{time.time_ns() // 1000:0{_TIME_DIGITS}x}{secrets.token_hex(9)}"


def made_at(receipt_id: str) -> float:
    """In Unix seconds."""
    return int(receipt_id[:_TIME_DIGITS], 16) / MICROSECONDS


def _first_kept(store: Store) -> str:
    """Ids below this have expired."""
    since = max(time.time() - seconds(store.config.receipt_retention), 0)
    return f"{int(since * MICROSECONDS):0{_TIME_DIGITS}x}"


def add(store: Store, batch: Sequence[Receipt]) -> None:
    """Store a batch, but for the receipts of users just erased, and drop the oldest ones over the cap."""
    with store.write() as connection:
        store.backend.lock(connection, "events", shared=True)
        if erased := erasures.recent_fingerprints(connection):
            batch = [row for row in batch if erased.isdisjoint(_fingerprints(store, row))]
        if batch:
            store.backend.insert_rows(connection, receipts, _COLUMNS, list(batch))
            newest = connection.execute(select(func.max(receipts.c.number))).scalar_one()
            if newest > store.config.max_receipts:
                connection.execute(receipts.delete().where(receipts.c.number <= newest - store.config.max_receipts))


def _fingerprints(store: Store, receipt: Receipt) -> Iterator[str]:
    if receipt.user is not None:
        yield erasures.fingerprint(store, receipt.user)
    if receipt.session is not None:
        yield erasures.fingerprint(store, receipt.session, "session")


def get(store: Store, receipt_id: str) -> Receipt:
    with store.read() as connection:
        row = connection.execute(select(*receipts.c[_COLUMNS]).filter_by(id=receipt_id)).first()
        if receipt_id < _first_kept(store) or (row is None and _is_over_cap(store, connection, receipt_id)):
            raise Gone(
                f"This receipt has expired: the last {store.config.max_receipts:,} are kept, "
                f"for {store.config.receipt_retention}."
            )
        hidden = erasures.hidden(connection)
        if row is None or row.user_id in hidden.users or row.session in hidden.sessions:
            raise NotFound(f"There is no receipt {receipt_id!r}.")
    return Receipt(*row)


def _is_over_cap(store: Store, connection: Connection, receipt_id: str) -> bool:
    if (connection.scalar(select(func.max(receipts.c.number))) or 0) <= store.config.max_receipts:
        return False
    return bool(receipt_id < connection.execute(select(receipts.c.id).order_by("number").limit(1)).scalar_one())


def click_through(store: Store, model: str) -> list[ClickThrough]:
    """Newest version first."""
    from whyrec.undoing import Effect, effect_of

    kept = receipts.c.model == model, receipts.c.id >= _first_kept(store)
    counts = select(receipts.c.version, func.count()).where(*kept).group_by(receipts.c.version)
    naming = (
        select(*receipts.c["version", "id", "listed"], events.c.item, events.c.type)
        .join_from(receipts, events, events.c.receipt == receipts.c.id)
        .where(*kept, func.coalesce(events.c.quantity, 1) > 0)
    )
    with store.read() as connection:
        models.require(connection, model)
        given = dict(connection.execute(counts).all())
        clicks = {
            (row.version, row.id)
            for row in connection.execute(naming)
            if effect_of(row.type) < Effect.NONE and (row.listed is None or row.item in orjson.loads(row.listed))
        }
    clicked = Counter(version for version, _ in clicks)
    return [
        ClickThrough(version=version, receipts=count, clicked=clicked[version], rate=clicked[version] / count)
        for version, count in sorted(given.items(), reverse=True)
    ]


def expire(store: Store) -> None:
    expired = select(receipts.c.number).where(receipts.c.id < _first_kept(store)).limit(_ROWS_PER_DELETE)
    while True:
        with store.write() as connection:
            if not connection.execute(receipts.delete().where(receipts.c.number.in_(expired))).rowcount:
                return
