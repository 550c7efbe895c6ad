"""Datasets: imports, live events and item details under one name."""

from datetime import datetime
from itertools import chain, count
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import Connection, Row, func, insert, select

from whyrec.errors import Conflict, NotFound
from whyrec.store import bundles
from whyrec.store.database import Store, current_revision
from whyrec.store.names import DEFAULT, check_name
from whyrec.store.records import Record, now
from whyrec.store.tables import datasets, events, imports, items, models

Mode = Literal["new", "append", "replace"]


class Revision(Record):
    """What a dataset held at one moment."""

    number: int = Field(description="The store's revision counter at that moment.")
    imports: list[int] = Field(description="The numbers of its imports, oldest first.")
    last_event: int = Field(description="The number of the last live event that it includes.")


class Dataset(Record):
    name: str
    imported: int = Field(description="Interactions from files.")
    events: int = Field(description="Live events.")
    imports: int
    item_details: int = Field(description="Items that have a title, categories or availability.")
    order: str | None = Field(description="What orders a session's items: time, file or none.")
    models: list[str] = Field(description="The models that train on it.")
    created_at: datetime


def names(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(datasets.c.name)))


def require(connection: Connection, name: str) -> None:
    if name not in (known := names(connection)):
        choices = f"The datasets are: {', '.join(known)}." if known else "Nothing has been imported yet."
        raise NotFound(f"There is no dataset {name!r}. {choices}")


def ensure(connection: Connection, name: str) -> None:
    """Make the dataset if it is missing. Call it inside `store.change()`."""
    if check_name(name) not in names(connection):
        row = {"name": name, "created_revision": current_revision(connection), "created_at": now()}
        connection.execute(insert(datasets).values(row))


def require_or_begin(connection: Connection, name: str) -> None:
    """Live data may come before the first import. After it, a dataset made in passing would be one that no model reads.

    Call it inside `store.change()`.
    """
    (ensure if name == DEFAULT and not names(connection) else require)(connection, name)


def parts(connection: Connection, name: str) -> list[Row[Any]]:
    """The imports that the dataset holds, oldest first."""
    held = select(imports).where(imports.c.dataset == name, imports.c.bundle.is_not(None))
    return list(connection.execute(held.order_by(imports.c.id)))


def check_mode(connection: Connection, dataset: str, mode: Mode) -> None:
    if mode == "new" and (held := parts(connection, dataset)):
        raise Conflict(
            f"Dataset {dataset!r} already holds {sum(part.interactions for part in held):,} imported interactions. "
            "Add to them with --append, or import in their place with --replace."
        )


def common_order(orders: list[tuple[str, bool]]) -> str:
    """The order of several imports together, from each one's order and whether it has times."""
    if any(order == "none" for order, _ in orders):
        return "none"
    return "time" if all(order == "time" and timed for order, timed in orders) else "file"


def get(store: Store, name: str) -> Dataset:
    with store.read() as connection:
        require(connection, name)
        return _described(connection, name)


def listed(store: Store) -> list[Dataset]:
    with store.read() as connection:
        return [_described(connection, name) for name in names(connection)]


def _described(connection: Connection, name: str) -> Dataset:
    held = parts(connection, name)
    return Dataset(
        name=name,
        imported=sum(part.interactions for part in held),
        events=connection.execute(select(func.count()).where(events.c.dataset == name)).scalar_one(),
        imports=len(held),
        item_details=connection.execute(select(func.count()).where(items.c.dataset == name)).scalar_one(),
        order=common_order([(part.order, part.timed) for part in held]) if held else None,
        models=trained_on(connection, name),
        created_at=connection.execute(select(datasets.c.created_at).filter_by(name=name)).scalar_one(),
    )


def trained_on(connection: Connection, name: str) -> list[str]:
    return sorted(connection.scalars(select(models.c.name).filter_by(dataset=name)))


def unused_name(connection: Connection, wish: str) -> str:
    """`wish`, or else it with a number."""
    taken = set(names(connection))
    return next(name for name in chain([wish], (f"{wish[:54]}-{number}" for number in count(2))) if name not in taken)


def delete(store: Store, name: str) -> None:
    """With its live events and item details. A dataset that a model trains on is refused."""
    with store.change() as connection:
        require(connection, name)
        if users := trained_on(connection, name):
            raise Conflict(f"Model {users[0]!r} trains on dataset {name!r}. Delete it, or train it on another, first.")
        store.backend.lock(connection, "events")
        bundles.drop(connection, [part.bundle for part in parts(connection, name)])
        connection.execute(events.delete().filter_by(dataset=name))
        connection.execute(datasets.delete().filter_by(name=name))
