"""A model's numbered versions: publishing, activating and pruning them."""

from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, and_, exists, func, insert, select, update

from whyrec.errors import Conflict, NotFound
from whyrec.store import bundles, cache, catalogs, models, tables
from whyrec.store.database import Store
from whyrec.store.datasets import Revision
from whyrec.store.records import Record, now
from whyrec.store.tables import receipts, versions

if TYPE_CHECKING:
    from whyrec.rfer.strategy import Strategy

KEPT_VERSIONS = 5
# Replicas serve a replaced version a little longer, and write its receipts later still.
GRACE = timedelta(minutes=1)

_ACTIVE = func.coalesce(tables.models.c.active_version, 0) == versions.c.number
_VERSIONS = select(versions, _ACTIVE.label("active")).join_from(versions, tables.models)


class Favourite(Record):
    item: str
    title: str | None
    share: float = Field(description="The share of sampled top tens that hold the item.")


class Draft(Record):
    """A version before it has a number."""

    model: str
    method: str
    recipe: dict[str, Any] = Field(description="What was asked for. Retraining asks for the same.")
    settings: dict[str, Any] = Field(description="Every setting, as used.")
    dataset: str
    data_revision: Revision
    data_hash: str = Field(description="SHA-256 of the dataset's rows.")
    interactions: int = Field(description="The interactions that were mined, after filters and without repeats.")
    sessions: int
    items: int
    rules: int
    seconds: dict[str, float]
    most_recommended: list[Favourite]
    notes: list[str] = Field([], description="What its training had to change, or found odd.")
    held_back: str | None = Field(None, description="Why its training did not activate it.")


class Version(Draft):
    number: int
    status: Literal["ready", "pruned", "retired"] = Field(description="Only a `ready` version still has its rules.")
    active: bool
    catalog: str | None = Field(description="The id of its stored catalog.")
    to_retire: bool = Field(description="It was mined with an erased user, and goes as soon as it is not active.")
    created_at: datetime

    @property
    def strategy(self) -> "Strategy":
        from whyrec.rfer.strategy import Strategy

        return Strategy(**{name: self.settings[name] for name in Strategy.model_fields if name in self.settings})


def where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Version]:
    """Newest first."""
    query = _VERSIONS.where(*conditions).order_by(versions.c.number.desc())
    return [Version.model_validate(row) for row in connection.execute(query)]


def require(connection: Connection, model: str, number: int | None = None) -> Version:
    active = models.require(connection, model).active_version
    if number is None and active is None:
        raise NotFound(f"Model {model!r} has no active version. Activate one, or train again.")
    number = active if number is None else number
    found = (
        where(connection, versions.c.model == model, versions.c.number == number) if 0 < (number or 0) < 2**31 else []
    )
    if not found:
        raise NotFound(f"Model {model!r} has no version {number}.")
    return found[0]


def get(store: Store, model: str, number: int | None = None) -> Version:
    """By default, the active version."""
    with store.read() as connection:
        return require(connection, model, number)


def listed(store: Store, model: str, limit: int | None = None, offset: int = 0) -> list[Version]:
    """Newest first."""
    query = _VERSIONS.where(versions.c.model == model).order_by(versions.c.number.desc()).limit(limit).offset(offset)
    with store.read() as connection:
        models.require(connection, model)
        return [Version.model_validate(row) for row in connection.execute(query)]


def of_job(connection: Connection, job_id: str | None) -> Version | None:
    return next(iter(where(connection, versions.c.job_id == job_id)), None) if job_id else None


def publish(connection: Connection, draft: Draft, catalog: str, *, activate: bool, job_id: str | None) -> Version:
    """Give a staged catalog the model's next number. Call it inside `store.change()`."""
    bundles.publish(connection, catalog)
    excluded = {"excluded_items": draft.settings.get("exclude_items", [])}
    if not connection.execute(update(tables.models).filter_by(name=draft.model).values(excluded)).rowcount:
        model = {"name": draft.model, "dataset": draft.dataset, "created_at": now()}
        connection.execute(insert(tables.models).values(model | excluded))
    number = (connection.scalar(select(func.max(versions.c.number)).filter_by(model=draft.model)) or 0) + 1
    row = {"number": number, "job_id": job_id, "status": "ready", "catalog": catalog, "created_at": now()}
    connection.execute(insert(versions).values(draft.model_dump(mode="json") | row))
    return (_switch if activate else require)(connection, draft.model, number)


def activate(store: Store, model: str, number: int) -> Version:
    """A version whose catalog cannot be loaded is refused."""
    catalogs.load(store, get(store, model, number))
    with store.change() as connection:
        return _switch(connection, model, number)


def roll_back(store: Store, model: str) -> Version:
    """Activate the version that was active before this one."""
    previous = models.get(store, model).previous_version
    if previous is None:
        raise Conflict(f"Model {model!r} has no earlier version to return to.")
    return activate(store, model, previous)


def _switch(connection: Connection, name: str, number: int) -> Version:
    model, version = models.require(connection, name), require(connection, name, number)
    if version.active:
        return version
    if version.status != "ready" or version.to_retire:
        raise Conflict(f"Version {number} of model {name!r} is being removed.")
    values: dict[str, Any] = {"active_version": number, "previous_version": model.active_version}
    # Only a version newer than all that have served moves the model: events and availability arrive where it is.
    has_dataset = exists().where(tables.datasets.c.name == version.dataset)
    replaced = select(func.max(versions.c.number)).filter_by(model=name).where(versions.c.deactivated_at.is_not(None))
    is_newest = number > max(model.active_version or 0, connection.scalar(replaced) or 0)
    if is_newest and connection.scalar(select(has_dataset)):
        values["dataset"] = version.dataset
    connection.execute(update(tables.models).filter_by(name=name).values(values))
    connection.execute(update(versions).filter_by(model=name, number=model.active_version).values(deactivated_at=now()))
    return require(connection, name, number)


def drop_unused(store: Store) -> None:
    """Prune old versions, and free the chunks and this host's files of whatever has been dropped."""
    _prune(store)
    bundles.sweep(store)
    cache.sweep(store)


def _prune(store: Store) -> None:
    """Drop the catalogs that nothing needs. A version's record stays."""
    newer = versions.alias()
    newest = select(func.max(newer.c.number)).where(newer.c.model == versions.c.model).scalar_subquery()
    outdated = and_(
        versions.c.number <= newest - KEPT_VERSIONS,
        versions.c.number.is_distinct_from(tables.models.c.previous_version),
        versions.c.deactivated_at.is_(None) | (versions.c.deactivated_at < now() - GRACE),
        ~exists().where(receipts.c.model == versions.c.model, receipts.c.version == versions.c.number),
    )
    needless = versions.c.status == "ready", ~_ACTIVE, outdated | versions.c.to_retire
    with store.read() as connection:
        if not where(connection, *needless):
            return
    with store.change() as connection:
        for version in where(connection, *needless):
            bundles.drop(connection, [version.catalog])
            this = update(versions).filter_by(model=version.model, number=version.number)
            connection.execute(this.values(status="retired" if version.to_retire else "pruned", catalog=None))
            its_model = update(tables.models).filter_by(name=version.model, previous_version=version.number)
            connection.execute(its_model.values(previous_version=None))
