"""Receipts: answers that were given, kept so that they can be explained and their clicks counted."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, func, select

from whyrec.durations import seconds
from whyrec.errors import Gone, NotFound
from whyrec.store import clicks, erasures, models, participants, traffic
from whyrec.store.database import Store
from whyrec.store.receipt_ids import first_id_at
from whyrec.store.records import Record
from whyrec.store.tables import receipts, versions

_COLUMNS = ("id", "model", "version", "user_id", "body", "session", "listed", "placement")
_ROWS_PER_DELETE = 20_000


class Receipt(NamedTuple):
    id: str
    model: str
    version: int
    user: str | None
    body: bytes
    session: str | None = None
    listed: str | None = None  # the answer's items, as a JSON array
    placement: str | None = None


class ClickThrough(Record):
    version: int
    receipts: int = Field(description="Answers with a receipt that is still kept.")
    clicked: int = Field(description="Those that a sign of interest in one of their items names.")
    rate: float


def _first_kept(store: Store) -> str:
    """Ids below this have expired."""
    return first_id_at(time.time() - seconds(store.config.receipt_retention))


def add(store: Store, batch: Sequence[Receipt]) -> None:
    """Store a batch, but for the receipts of users just erased, and drop the oldest ones over the cap."""
    with store.write() as connection:
        store.backend.lock(connection, "events", shared=True)
        if erased := erasures.recent(connection):
            held_in = {model: _datasets_of(connection, model) for model in {row.model for row in batch}}
            batch = [
                row for row in batch if not erasures.any_among(erased, _fingerprints(store, row), held_in[row.model])
            ]
        if batch:
            store.backend.insert_rows(connection, receipts, _COLUMNS, list(batch))
            newest = connection.execute(select(func.max(receipts.c.number))).scalar_one()
            if newest > store.config.max_receipts:
                _drop(store, connection, receipts.c.number <= newest - store.config.max_receipts)


def _datasets_of(connection: Connection, model: str) -> list[str]:
    """Those from which the histories in a model's receipts can be."""
    return list(connection.scalars(select(versions.c.dataset).filter_by(model=model).distinct()))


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
        hidden = [erasures.hidden(connection, name) for name in _datasets_of(connection, row.model)] if row else []
        if row is None or any(row.user_id in one.users or row.session in one.sessions for one in hidden):
            raise NotFound(f"There is no receipt {receipt_id!r}.")
    return Receipt(*row)


def _is_over_cap(store: Store, connection: Connection, receipt_id: str) -> bool:
    if (connection.scalar(select(func.max(receipts.c.number))) or 0) <= store.config.max_receipts:
        return False
    return bool(receipt_id < connection.execute(select(receipts.c.id).order_by("number").limit(1)).scalar_one())


def click_through(store: Store, model: str) -> list[ClickThrough]:
    """Newest version first."""
    kept = receipts.c.model == model, receipts.c.id >= _first_kept(store)
    counts = select(receipts.c.version, func.count()).where(*kept).group_by(receipts.c.version)
    with store.read() as connection:
        models.require(connection, model)
        given = dict(connection.execute(counts).all())
        clicked = Counter(click.version for click in clicks.on_receipts(connection, *kept))
    return [
        ClickThrough(version=version, receipts=count, clicked=clicked[version], rate=clicked[version] / count)
        for version, count in sorted(given.items(), reverse=True)
    ]


def expire(store: Store) -> None:
    expired = select(receipts.c.number).where(receipts.c.id < _first_kept(store)).order_by(receipts.c.id)
    while True:
        with store.write() as connection:
            if not _drop(store, connection, receipts.c.number.in_(expired.limit(_ROWS_PER_DELETE))):
                return


def _drop(store: Store, connection: Connection, condition: ColumnElement[bool]) -> int:
    """Their clicks live on as counts."""
    if found := clicks.on_receipts(connection, condition, lock=True):
        participants.keep_clicks(connection, found)
        traffic.add(store, connection, traffic.of_clicks(found))
    return connection.execute(receipts.delete().where(condition)).rowcount
