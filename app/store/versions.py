"""A model's numbered versions: publishing, activating and pruning them."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, exists, func, insert, or_, select, update

from whyrec.errors import Conflict, NotFound
from whyrec.store import bundles, cache, catalogs, models, moves, placements, tables
from whyrec.store.database import Store
from whyrec.store.datasets import Revision
from whyrec.store.records import Record, now
from whyrec.store.tables import receipts, versions

if TYPE_CHECKING:
    from whyrec.rfer.strategy import Strategy

KEPT_VERSIONS = 5
# Replicas serve a replaced version a little longer, and write its receipts later still.
GRACE = timedelta(minutes=1)

Origin = Literal["request", "schedule", "automatic", "erasure", "import"]

_ACTIVE = func.coalesce(tables.models.c.active_version, 0) == versions.c.number
_VERSIONS = select(versions, _ACTIVE.label("active")).join_from(versions, tables.models)


class Favourite(Record):
    item: str
    title: str | None
    share: float = Field(description="The share of sampled top tens that hold the item.")


class DataProfile(Record):
    """What a version's data was like. Times are microseconds since 1970 UTC."""

    cohesion: float | None = Field(None, description="How many times as often as by chance pairs of items recur.")
    cohesion_error: float = Field(0.0, description="Its standard deviation under chance.")
    last_quarter: int | None = Field(None, description="When the newest quarter of the interactions begins.")
    newest: int | None = None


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
    origin: Origin = Field("request", description="What led to it. With `import`, it was trained elsewhere.")
    requested_at: datetime = Field(default_factory=now, description="When its training was asked for.")
    profile: DataProfile | None = None


class Version(Draft):
    number: int
    status: Literal["ready", "pruned", "retired"] = Field(description="Only a `ready` version still has its rules.")
    active: bool
    catalog: str | None = Field(description="The id of its stored catalog.")
    to_retire: bool = Field(description="It was mined with an erased user, and goes as soon as it is not active.")
    created_at: datetime
    deactivated_at: datetime | None = Field(None, description="When another version last took its place.")

    @property
    def strategy(self) -> "Strategy":
        from whyrec.rfer.strategy import Strategy

        return Strategy(**{name: self.settings[name] for name in Strategy.model_fields if name in self.settings})


def where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Version]:
    """Newest first."""
    query = _VERSIONS.where(*conditions).order_by(versions.c.number.desc())
    return [Version.model_validate(row) for row in connection.execute(query)]


def require(connection: Connection, model: str, number: int | None = None) -> Version:
    serving = models.require(connection, model).active_version
    if number is None and serving is None:
        raise NotFound(f"Model {model!r} has no active version. Activate one, or train again.")
    number = serving if number is None else number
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


def listed(
    store: Store, model: str, limit: int | None = None, offset: int = 0, datasets: Sequence[str] | None = None
) -> list[Version]:
    """Newest first."""
    query = _VERSIONS.where(versions.c.model == model).order_by(versions.c.number.desc()).limit(limit).offset(offset)
    if datasets is not None:
        query = query.where(versions.c.dataset.in_(datasets))
    with store.read() as connection:
        models.require(connection, model)
        return [Version.model_validate(row) for row in connection.execute(query)]


def of_job(connection: Connection, job_id: str | None) -> Version | None:
    return next(iter(where(connection, versions.c.job_id == job_id)), None) if job_id else None


def active(connection: Connection, model: str) -> Version | None:
    return next(iter(where(connection, versions.c.model == model, _ACTIVE)), None)


def publish(
    store: Store, connection: Connection, draft: Draft, catalog: str, *, activate: bool, job_id: str | None = None
) -> Version:
    """Give a staged catalog the model's next number. Call it inside `store.change()`."""
    bundles.publish(connection, catalog)
    model = {"name": draft.model, "dataset": draft.dataset, "excluded_items": [], "created_at": now()}
    connection.execute(store.backend.insert(tables.models).values(model).on_conflict_do_nothing())
    number = (connection.scalar(select(func.max(versions.c.number)).filter_by(model=draft.model)) or 0) + 1
    row = {"number": number, "job_id": job_id, "status": "ready", "catalog": catalog, "created_at": now()}
    connection.execute(
        insert(versions).values(draft.model_dump(mode="json") | row | {"requested_at": draft.requested_at})
    )
    if activate:
        _switch(store, connection, require(connection, draft.model, number))
        if draft.origin == "request":
            _shift_auto_retrain(connection, draft.model, "paused", "on")
    return require(connection, draft.model, number)


def activate(store: Store, model: str, number: int, replacing: int | None = None) -> Version:
    """Serve a version by hand, which pauses automatic retraining. Repeating it changes nothing.

    It is refused if the catalog cannot be loaded, or if the caller saw `replacing` serve and another version does.
    """
    catalogs.load(store, get(store, model, number))
    with store.change() as connection:
        version, serving = require(connection, model, number), models.require(connection, model).active_version
        if version.active:
            return version
        if replacing not in (None, serving):
            raise _stale(model, serving, replacing)
        if version.status != "ready" or version.to_retire:
            raise Conflict(f"Version {number} of model {model!r} is being removed.")
        _switch(store, connection, version)
        _shift_auto_retrain(connection, model, "on", "paused")
        return require(connection, model, number)


def roll_back(store: Store, name: str, number: int | None = None, replacing: int | None = None) -> Version:
    """Activate the version that was active before this one. With its `number`, repeating it changes nothing."""
    model = models.get(store, name)
    if number is not None and number == model.active_version:
        return get(store, name, number)
    if model.previous_version is None:
        raise Conflict(f"Model {name!r} has no earlier version to return to.")
    if number not in (None, model.previous_version):
        raise Conflict(
            f"Model {name!r} would return to version {model.previous_version}, not {number}. Nothing was changed."
        )
    if replacing not in (None, model.active_version):
        raise _stale(name, model.active_version, replacing)
    return activate(store, name, model.previous_version, model.active_version)


def _stale(model: str, serving: int | None, replacing: int | None) -> Conflict:
    return Conflict(f"Model {model!r} serves version {serving} now, not {replacing}. Nothing was changed.")


def _shift_auto_retrain(connection: Connection, model: str, old: models.AutoRetrain, new: models.AutoRetrain) -> None:
    connection.execute(update(tables.models).filter_by(name=model, auto_retrain=old).values(auto_retrain=new))


def _switch(store: Store, connection: Connection, version: Version) -> None:
    """The model takes on the version's exclusions, and its dataset unless that has been deleted since."""
    model, datasets = models.require(connection, version.model), tables.datasets
    its_dataset = exists().where(datasets.c.name == version.dataset, datasets.c.created_at <= version.created_at)
    if version.dataset != model.dataset and connection.scalar(select(its_dataset)):
        moves.move(store, connection, model, version.dataset)
    values = {
        "active_version": version.number,
        "previous_version": model.active_version,
        "excluded_items": version.settings.get("exclude_items", []),
    }
    connection.execute(update(tables.models).filter_by(name=model.name).values(values))
    replaced = update(versions).filter_by(model=model.name, number=model.active_version)
    connection.execute(replaced.values(deactivated_at=now()))


def drop_unused(store: Store) -> None:
    """Prune old versions, and free the chunks and this host's files of whatever has been dropped."""
    _prune(store)
    bundles.sweep(store)
    cache.sweep(store)


def _is_needed() -> ColumnElement[bool]:
    """The reasons to keep the catalog of a version that is not active. An erasure overrules them."""
    newer = versions.alias()
    newest = select(func.max(newer.c.number)).where(newer.c.model == versions.c.model).scalar_subquery()
    return or_(
        versions.c.number > newest - KEPT_VERSIONS,
        versions.c.number.is_not_distinct_from(tables.models.c.previous_version),
        versions.c.deactivated_at.is_not(None) & (versions.c.deactivated_at >= now() - GRACE),
        exists().where(receipts.c.model == versions.c.model, receipts.c.version == versions.c.number),
    )


def _needless(connection: Connection) -> list[Version]:
    named = {wanted for placement in placements.everyone(connection).values() for wanted in placement.versions}
    found = where(connection, versions.c.status == "ready", ~_ACTIVE, ~_is_needed() | versions.c.to_retire)
    return [version for version in found if version.to_retire or (version.model, version.number) not in named]


def _prune(store: Store) -> None:
    """Drop the catalogs that nothing needs. A version's record stays."""
    with store.read() as connection:
        if not _needless(connection):
            return
    with store.change() as connection:
        for version in _needless(connection):
            placements.release(store, connection, version.model, version.number)
            bundles.drop(connection, [version.catalog])
            this = update(versions).filter_by(model=version.model, number=version.number)
            connection.execute(this.values(status="retired" if version.to_retire else "pruned", catalog=None))
            its_model = update(tables.models).filter_by(name=version.model, previous_version=version.number)
            connection.execute(its_model.values(previous_version=None))
