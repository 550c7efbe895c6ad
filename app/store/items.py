"""Item details. Each row carries the revision that last changed it, so that replicas read only what is new."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import UTC, datetime

import orjson
from sqlalchemy import Connection, insert, literal, select, update

from whyrec.errors import Conflict
from whyrec.items import ItemDetails
from whyrec.store import datasets, tables
from whyrec.store.database import Store, current_revision
from whyrec.store.tables import items

# As `available_until`, it takes back an earlier end.
NO_END = datetime(9999, 1, 1, tzinfo=UTC)
_FIELDS = ("title", "categories", "available", "available_until")
_MERGE = "ON CONFLICT (dataset, item) DO UPDATE SET revision = excluded.revision, " + ", ".join(
    f"{name} = coalesce(excluded.{name}, items.{name})" for name in _FIELDS
)


def merge(store: Store, dataset: str, details: Iterable[ItemDetails]) -> int:
    """Change the fields that are given; of two values for one, the later wins. Returns the number of items."""
    with store.change() as connection:
        datasets.require_or_begin(connection, dataset)
        return write(store, connection, dataset, details)


def write(store: Store, connection: Connection, dataset: str, details: Iterable[ItemDetails]) -> int:
    """`merge` inside a caller's `store.change()`."""
    revision = current_revision(connection)
    merged: dict[str, ItemDetails] = {}
    for row in details:
        if earlier := merged.get(row.item):
            row = replace(earlier, **{name: value for name in _FIELDS if (value := getattr(row, name)) is not None})
        merged[row.item] = row
    if merged:
        # As the driver takes them: SQLAlchemy would spend several times as long on a row as the database does.
        dialect = connection.dialect
        as_moment = items.c.available_until.type.dialect_impl(dialect).bind_processor(dialect)
        assert as_moment
        rows = [
            (
                dataset,
                row.item,
                revision,
                row.title,
                None if row.categories is None else orjson.dumps(row.categories).decode(),
                row.available,
                row.available_until and as_moment(row.available_until),
            )
            for row in merged.values()
        ]
        store.backend.insert_rows(connection, items, ("dataset", "item", "revision", *_FIELDS), rows, _MERGE)
        connection.execute(update(tables.datasets).filter_by(name=dataset).values(items_revision=revision))
    return len(merged)


def inherit(connection: Connection, dataset: str, earlier: str) -> None:
    """Start a new dataset with the titles and categories of an earlier one. Call it inside `store.change()`."""
    revision = current_revision(connection)
    known = select(literal(dataset), literal(revision), *items.c["item", "title", "categories"]).where(
        items.c.dataset == earlier
    )
    connection.execute(insert(items).from_select(["dataset", "revision", "item", "title", "categories"], known))
    connection.execute(update(tables.datasets).filter_by(name=dataset).values(items_revision=revision))


def changed(store: Store, dataset: str, after_revision: int = 0) -> list[ItemDetails]:
    """All that is known of each item that has changed since."""
    query = select(items.c.item, *items.c[_FIELDS]).where(items.c.dataset == dataset, items.c.revision > after_revision)
    with store.read() as connection:
        return [
            ItemDetails(
                item,
                title or None,
                tuple(categories) if categories else None,
                available,
                None if until == NO_END else until,
            )
            for item, title, categories, available, until in connection.execute(query)
        ]


def titles(store: Store, dataset: str, wanted: Collection[str] | None = None) -> dict[str, str]:
    """Of all items that have one, or of a few."""
    query = select(items.c.item, items.c.title).where(items.c.dataset == dataset, items.c.title != "")
    if wanted is not None and len(wanted) <= 1_000:
        query = query.where(items.c.item.in_(list(wanted)))
    with store.read() as connection:
        found = dict(connection.execute(query).all())
    return found if wanted is None else {item: found[item] for item in wanted if item in found}


def check_none_stranded(connection: Connection, model: str, dataset: str, details: Iterable[ItemDetails]) -> None:
    """Refuse to move a model to a new dataset with these details, if events or availability would stay behind."""
    limited = items.c.available.is_(False) | (items.c.available_until < NO_END)
    limits = connection.execute(select(items).where(items.c.dataset == dataset, limited)).all()
    brought = {row.item: row for row in details if row.available is not None or row.available_until}
    if connection.scalar(select(tables.events.c.number).filter_by(dataset=dataset).limit(1)):
        stranded = "live events"
    elif lost := [row.item for row in limits if row.item not in brought]:
        stranded = f"the availability of {lost[0]!r}" + f" and {len(lost) - 1:,} more" * (len(lost) > 1)
    else:
        return
    raise Conflict(
        f"Training on a file makes a new dataset, and would leave {stranded} behind in dataset {dataset!r}. Run: "
        f"whyrec import FILE --dataset {dataset} --replace (or --append), then: whyrec train --model {model} "
        f"--dataset {dataset}"
    )
