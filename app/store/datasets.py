"""Datasets: imports, live events and item details under one name."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import chain, count
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from pydantic import Field
from sqlalchemy import Connection, Row, func, insert, select, update

from whyrec.errors import Conflict, NotFound
from whyrec.store import bundles
from whyrec.store.database import Store, current_revision
from whyrec.store.names import DEFAULT, check_name
from whyrec.store.records import Record, now
from whyrec.store.tables import datasets, events, imports, items, keys, models

if TYPE_CHECKING:
    from whyrec.interactions import Interactions, Order

Mode = Literal["new", "append", "replace"]


class Ordering(NamedTuple):
    order: "Order"
    timed: bool


class Revision(Record):
    """What a dataset held at one moment."""

    number: int = Field(description="The store's revision counter at that moment.")
    imports: list[int] = Field(description="The numbers of its imports, oldest first.")
    last_event: int = Field(description="The number of the last live event that it includes.")


class Dataset(Record):
    name: str
    imported: int = Field(description="Interactions from files. One that several brought counts once.")
    events: int = Field(description="Live events.")
    imports: int
    item_details: int = Field(description="Items that have a title, categories, attributes or availability.")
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
            f"Dataset {dataset!r} already holds {_imported(held):,} imported interactions. "
            "Add to them with --append, or import in their place with --replace."
        )


def _imported(held: Sequence[Row[Any]]) -> int:
    return sum(part.interactions - part.undone for part in held)


def by_bundle(held: Sequence[Row[Any]]) -> dict[str, list[Row[Any]]]:
    """Imports that were merged share a bundle, and lie in it in turn."""
    groups: dict[str, list[Row[Any]]] = {}
    for part in held:
        groups.setdefault(part.bundle, []).append(part)
    return groups


def bundles_of(held: Sequence[Row[Any]]) -> set[str]:
    return {bundle for part in held for bundle in (part.bundle, part.known_bundle) if bundle}


def names_sessions(part: Row[Any]) -> bool:
    """Whether an import's sessions have the file's own ids. Of the earliest imports, the columns are not known."""
    if part.columns is None:
        return bool(part.has_users or not part.timed)
    return "session" in part.columns and not part.options.get("session_gap")


def ordering(held: Sequence[Row[Any]], beside: "Interactions | None" = None) -> Ordering:
    sources = [(part.order, part.timed, part.interactions + part.known) for part in held]
    return common_ordering(
        sources if beside is None else [*sources, (beside.order, beside.time is not None, len(beside))]
    )


def common_ordering(sources: Iterable[tuple["Order", bool, int]]) -> Ordering:
    """What most rows have, from each source's order, whether it has times, and its rows."""
    orders: Counter[str] = Counter()
    times: Counter[bool] = Counter()
    for order, timed, rows in sources:
        # A source that an erasure has emptied still tells what kind of data this is.
        orders[order] += rows or 1
        times[timed] += rows or 1
    timed = times[True] >= times[False]
    if 2 * orders["none"] > orders.total():
        return Ordering("none", timed)
    return Ordering("time" if timed and orders["time"] >= orders["file"] else "file", timed)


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
        imported=_imported(held),
        events=connection.execute(select(func.count()).where(events.c.dataset == name)).scalar_one(),
        imports=len(held),
        item_details=connection.execute(select(func.count()).where(items.c.dataset == name)).scalar_one(),
        order=ordering(held).order if held else None,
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
        bundles.drop(connection, bundles_of(parts(connection, name)))
        connection.execute(events.delete().filter_by(dataset=name))
        connection.execute(datasets.delete().filter_by(name=name))
        # The next dataset of this name may be someone else's.
        for key, bound in connection.execute(select(keys.c.id, keys.c.datasets)).all():
            if name in (bound or ()):
                connection.execute(
                    update(keys).filter_by(id=key).values(datasets=[one for one in bound if one != name])
                )
