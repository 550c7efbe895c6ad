"""Item details. Each row carries the revision that last changed it, so that replicas read only what is new."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any

import orjson
from sqlalchemy import Connection, insert, literal, select, update

from whyrec.errors import Conflict, InputError
from whyrec.items import MAX_ATTRIBUTES, Attribute, ItemDetails, merged
from whyrec.store import datasets, tables
from whyrec.store.database import Store, current_revision
from whyrec.store.records import in_batches
from whyrec.store.tables import items

# As `available_until`, it takes back an earlier end.
NO_END = datetime(9999, 1, 1, tzinfo=UTC)
# As `attributes`, this very object removes them all.
NO_ATTRIBUTES: Mapping[str, Attribute] = MappingProxyType({})
_FIELDS = ("title", "categories", "available", "available_until", "attributes")
_MERGE = (
    "ON CONFLICT (dataset, item) DO UPDATE SET revision = excluded.revision, "
    "withdrawn = CASE WHEN excluded.available IS NULL THEN items.withdrawn ELSE excluded.withdrawn END, "
    + ", ".join(f"{name} = coalesce(excluded.{name}, items.{name})" for name in _FIELDS)
)


def merge(store: Store, dataset: str, details: Iterable[ItemDetails]) -> int:
    """Change the fields that are given; of two values for one, the later wins. Returns the number of items."""
    with store.change() as connection:
        datasets.require_or_begin(connection, dataset)
        return write(store, connection, dataset, details)


def write(
    store: Store, connection: Connection, dataset: str, details: Iterable[ItemDetails], *, withdrawn: bool | None = None
) -> int:
    """`merge` inside a caller's `store.change()`."""
    revision, details = current_revision(connection), list(details)
    attributes = _merged_attributes(connection, dataset, details)
    if changes := merged(details):
        # As the driver takes them: SQLAlchemy would spend several times as long on a row as the database does.
        dialect = connection.dialect
        as_moment = items.c.available_until.type.dialect_impl(dialect).bind_processor(dialect)
        assert as_moment
        rows = [
            (
                dataset,
                row.item,
                revision,
                withdrawn,
                row.title,
                _json(row.categories),
                row.available,
                row.available_until and as_moment(row.available_until),
                _json(attributes.get(row.item)),
            )
            for row in changes
        ]
        names = ("dataset", "item", "revision", "withdrawn", *_FIELDS)
        store.backend.insert_rows(connection, items, names, rows, _MERGE)
        connection.execute(update(tables.datasets).filter_by(name=dataset).values(items_revision=revision))
    return len(changes)


def _json(value: object) -> str | None:
    return None if value is None else orjson.dumps(value).decode()


def _merged_attributes(connection: Connection, dataset: str, details: list[ItemDetails]) -> dict[str, dict[str, Any]]:
    """All the attributes that each item will have, for the items whose attributes are given."""
    by_item: dict[str, dict[str, Any]] = {row.item: {} for row in details if row.attributes is not None}
    stored = select(items.c.item, items.c.attributes).where(items.c.dataset == dataset, items.c.attributes.is_not(None))
    for some in in_batches(by_item):
        by_item |= dict(connection.execute(stored.where(items.c.item.in_(some))).all())
    for row in details:
        if row.attributes is not None:
            together = {} if row.attributes is NO_ATTRIBUTES else {**by_item[row.item], **row.attributes}
            by_item[row.item] = {name: value for name, value in together.items() if value is not None}
    for item, attributes in by_item.items():
        if len(attributes) > MAX_ATTRIBUTES:
            raise InputError(
                f"The item {item!r} would have {len(attributes):,} attributes, and the limit is {MAX_ATTRIBUTES}."
            )
    return by_item


def replace_feed(
    store: Store, dataset: str, feed: list[ItemDetails], logged: Collection[str], *, force: bool = False
) -> tuple[int, int]:
    """Merge a feed of all that is on offer, and withdraw every other item that has details or is among `logged`.

    An item that was withdrawn is available again once it is back. Returns the numbers of merged and withdrawn items.
    """
    offered = {row.item for row in feed}
    with store.change() as connection:
        datasets.require_or_begin(connection, dataset)
        stored = connection.execute(select(*items.c["item", "available", "withdrawn"]).filter_by(dataset=dataset)).all()
        unavailable = {row.item for row in stored if row.available is False}
        available = {*logged, *(row.item for row in stored)} - unavailable
        gone = sorted(available - offered)
        if 2 * len(gone) > len(available) and not force:
            raise Conflict(
                f"The feed lacks {len(gone):,} of the {len(available):,} available items, such as {gone[0]!r}, so it "
                "may be cut short or have other ids. Nothing was changed. If it is right, add --force."
            )
        back = [ItemDetails(row.item, available=True) for row in stored if row.withdrawn and row.item in offered]
        write(store, connection, dataset, [ItemDetails(item, available=False) for item in gone], withdrawn=True)
        return write(store, connection, dataset, back + feed), len(gone)


def described(connection: Connection, dataset: str) -> set[str]:
    """The items that have details."""
    return set(connection.scalars(select(items.c.item).filter_by(dataset=dataset)))


def inherit(connection: Connection, dataset: str, earlier: str) -> None:
    """Start a new dataset with an earlier one's details, but for availability. Call it inside `store.change()`."""
    revision = current_revision(connection)
    names = ("item", "title", "categories", "attributes")
    known = select(literal(dataset), literal(revision), *items.c[names]).where(items.c.dataset == earlier)
    connection.execute(insert(items).from_select(["dataset", "revision", *names], known))
    connection.execute(update(tables.datasets).filter_by(name=dataset).values(items_revision=revision))


def changed(store: Store, dataset: str, after_revision: int = 0) -> list[ItemDetails]:
    """All that is known of each item that has changed since."""
    query = select(items.c.item, *items.c[_FIELDS]).where(items.c.dataset == dataset, items.c.revision > after_revision)
    with store.read() as connection:
        return [_details(row) for row in connection.execute(query)]


def listed(store: Store, dataset: str, wanted: Collection[str], limit: int, offset: int = 0) -> list[ItemDetails]:
    """In order of id: the `wanted` items that have details, or all if none is wanted."""
    query = select(items.c.item, *items.c[_FIELDS]).filter_by(dataset=dataset).order_by(items.c.item)
    if wanted:
        query = query.where(items.c.item.in_(wanted))
    with store.read() as connection:
        datasets.require(connection, dataset)
        return [_details(row) for row in connection.execute(query.limit(limit).offset(offset))]


def _details(row: Sequence[Any]) -> ItemDetails:
    item, title, categories, available, until, attributes = row
    return ItemDetails(
        item,
        title or None,
        tuple(categories) if categories else None,
        available,
        None if until == NO_END else until,
        {name: tuple(value) if isinstance(value, list) else value for name, value in attributes.items()}
        if attributes
        else None,
    )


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
