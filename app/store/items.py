"""Item details. Each row carries the revision that last changed it, so that replicas read only what is new."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, func, select, update

from app.errors import Conflict
from app.items import ItemDetails
from app.store import datasets, tables
from app.store.database import Store, current_revision
from app.store.names import DEFAULT
from app.store.tables import items

# As `available_until`, it takes back an earlier end.
NO_END = datetime(9999, 1, 1, tzinfo=UTC)
_FIELDS = ("title", "categories", "available", "available_until")


def merge(store: Store, dataset: str, details: Iterable[ItemDetails]) -> int:
    """Change the fields that are given; of two values for one, the later wins. Returns the number of items."""
    with store.change() as connection:
        (datasets.ensure if dataset == DEFAULT else datasets.require)(connection, dataset)
        return write(store, connection, dataset, details)


def write(store: Store, connection: Connection, dataset: str, details: Iterable[ItemDetails]) -> int:
    """`merge` inside a caller's `store.change()`."""
    revision = current_revision(connection)
    rows: dict[str, dict[str, Any]] = {}
    for detail in details:
        row = rows.setdefault(
            detail.item, dict.fromkeys(_FIELDS) | {"dataset": dataset, "item": detail.item, "revision": revision}
        )
        row.update((name, value) for name in _FIELDS if (value := getattr(detail, name)) is not None)
    if rows:
        adding = store.backend.insert(items)
        merged = {name: func.coalesce(adding.excluded[name], items.c[name]) for name in _FIELDS}
        saving = adding.on_conflict_do_update(index_elements=["dataset", "item"], set_=merged | {"revision": revision})
        connection.execute(saving, list(rows.values()))
        connection.execute(update(tables.datasets).filter_by(name=dataset).values(items_revision=revision))
    return len(rows)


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


def check_none_stranded(connection: Connection, model: str, details: Iterable[ItemDetails]) -> None:
    """Refuse to move a model to a new dataset with these details, if live events or availability would stay behind."""
    dataset = connection.scalar(select(tables.models.c.dataset).filter_by(name=model)) or model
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
