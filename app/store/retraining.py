"""Automatic retraining: whether a model's live events call for it, and queueing it."""

from datetime import timedelta
from math import ceil

from pydantic import Field
from sqlalchemy import Connection, case, func, select, text, update

from whyrec.store import jobs, models, tables, versions
from whyrec.store.database import Store
from whyrec.store.models import AutoRetrain, StoredModel
from whyrec.store.people import PERSON
from whyrec.store.records import Record, now
from whyrec.store.tables import events
from whyrec.store.versions import Version
from whyrec.undoing import Effect, effect_of

# The `schedule` of such a job. No schedule can have this name.
AUTOMATIC = "(automatic)"
INTERVAL = timedelta(days=1)
QUIET = timedelta(hours=1)
# New interactions must come to this share of the active version's, with a cap on each person's.
CHANGED_SHARE = 0.05
MAX_PER_PERSON = 20
MIN_PEOPLE = 10


class Retraining(Record):
    """Whether a model retrains by itself, and what it is waiting for."""

    model: str
    auto_retrain: AutoRetrain
    waiting: str | None = Field(description="Why no retraining is due. Null if a worker is about to queue one.")


def status(store: Store, name: str) -> Retraining:
    with store.read() as connection:
        model = models.require(connection, name)
        return Retraining(model=name, auto_retrain=model.auto_retrain, waiting=_obstacle(connection, model))


def turn(store: Store, name: str, *, on: bool) -> Retraining:
    """Turning it on also ends a pause."""
    with store.change() as connection:
        models.require(connection, name)
        connection.execute(update(tables.models).filter_by(name=name).values(auto_retrain="on" if on else "off"))
    return status(store, name)


def queue_due(store: Store) -> None:
    """Of several workers that find a model due, one queues its job."""
    for model in models.listed(store):
        with store.read() as connection:
            if _obstacle(connection, model):
                continue
        unchanged = update(tables.models).filter_by(name=model.name, auto_retrained_at=model.auto_retrained_at)
        with store.write() as connection:
            if connection.execute(unchanged.values(auto_retrained_at=now())).rowcount:
                request = {"model": model.name}
                jobs.add(store, connection, job_id=jobs.new_id(), kind="train", request=request, schedule=AUTOMATIC)


def _obstacle(connection: Connection, model: StoredModel) -> str | None:
    if model.auto_retrain == "off":
        return "It is turned off."
    if model.auto_retrain == "paused":
        return "A rollback or an activation has paused it, until you turn it on or train the model again."
    if model.active_version is None:
        return "The model has no active version."
    active = versions.require(connection, model.name)
    if active.origin == "import":
        return "The active version was imported."
    if schedule := connection.scalar(select(tables.schedules.c.name).where(jobs.trains(tables.schedules, model.name))):
        return f"The schedule {schedule!r} trains the model."
    if model.auto_retrained_at and model.auto_retrained_at > now() - INTERVAL:
        return "The model has retrained by itself within the last day."
    lately, ended = now() - QUIET, tables.jobs.c.finished_at
    job = select(tables.jobs.c.id).where(jobs.trains(tables.jobs, model.name), ended.is_(None) | (ended > lately))
    version = select(tables.versions.c.number).filter_by(model=model.name).where(tables.versions.c.created_at > lately)
    if connection.scalar(select(job.exists() | version.exists())):
        return "A training of the model is under way, or has ended within the last hour."
    return _too_little_change(connection, model, active)


def _too_little_change(connection: Connection, model: StoredModel, active: Version) -> str | None:
    is_new = (events.c.dataset == model.dataset) & (events.c.number > active.data_revision.last_event)
    types = connection.scalars(select(events.c.type).where(is_new).distinct())
    ignored = [name for name in types if name and effect_of(name) >= Effect.NONE]
    taken = (
        select(func.count(events.c.item.distinct()).label("items"))
        .where(is_new, func.coalesce(events.c.type, "").not_in(ignored))
        .group_by(text(PERSON))
        .subquery()
    ).c["items"]
    capped = case((taken > MAX_PER_PERSON, MAX_PER_PERSON), else_=taken)
    people, count = connection.execute(select(func.count(taken), func.coalesce(func.sum(capped), 0))).one()
    needed = ceil(CHANGED_SHARE * active.interactions)
    if people >= MIN_PEOPLE and count >= needed:
        return None
    return (
        f"It needs {needed:,} new interactions from {MIN_PEOPLE} people or more since version {active.number}, "
        f"and has {count:,} from {people:,}."
    )
