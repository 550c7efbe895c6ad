"""A model's move to another dataset. Titles and imports belong to a dataset; what is true today follows the model."""

from sqlalchemy import Connection, case, func, literal, or_, select, update

from whyrec.durations import MICROSECONDS
from whyrec.store import keys, live_cache
from whyrec.store.database import Store, current_revision
from whyrec.store.models import StoredModel
from whyrec.store.tables import datasets, events, items, models, versions


def move(store: Store, connection: Connection, model: StoredModel, dataset: str) -> None:
    """Call it inside `store.change()`. The dataset that the model leaves loses nothing."""
    keys.follow(connection, model.dataset, dataset)
    _copy_availability(store, connection, model.dataset, dataset)
    served = select(versions.c.dataset).where(versions.c.model == model.name)
    last_served = served.with_only_columns(func.max(versions.c.deactivated_at)).where(versions.c.dataset == dataset)
    if left_at := connection.scalar(last_served):
        visited = {model.dataset, *connection.scalars(served.where(versions.c.deactivated_at > left_at))}
        for source in sorted(visited - {dataset}):
            _copy_events(store, connection, source, dataset, round(left_at.timestamp() * MICROSECONDS))
    connection.execute(update(models).filter_by(name=model.name).values(dataset=dataset))


def within_reach(connection: Connection, dataset: str) -> list[str]:
    """The other datasets to which a rollback can take a model of this one, but for those that are someone else's."""
    is_its = (datasets.c.name == versions.c.dataset) & (datasets.c.created_at <= versions.c.created_at)
    trained = select(versions.c.model, versions.c.dataset).join(datasets, is_its).distinct()
    pairs = connection.execute(trained).all()
    own = {model for model, name in pairs if name == dataset}
    others = set(connection.scalars(select(models.c.dataset).where(models.c.name.not_in(own))))
    others |= keys.datasets_apart_from(connection, dataset)
    return sorted({name for model, name in pairs if model in own} - others - {dataset})


def _copy_availability(store: Store, connection: Connection, source: str, target: str) -> None:
    """Where both datasets state an item's availability, the row that was changed later holds."""
    revision, ours, theirs = current_revision(connection), items.alias(), items.alias()
    pairs = ours.outerjoin(theirs, (theirs.c.dataset == target) & (theirs.c.item == ours.c.item))
    is_later = ours.c.revision > theirs.c.revision
    wins = {
        name: ours.c[name].is_distinct_from(theirs.c[name])
        & ours.c[name].is_not(None)
        & (theirs.c[name].is_(None) | is_later)
        for name in ("available", "available_until")
    }
    fields = wins | {"withdrawn": wins["available"]}
    values = [case((won, ours.c[name]), else_=theirs.c[name]) for name, won in fields.items()]
    rows = select(literal(target), ours.c.item, literal(revision), *values).select_from(pairs)
    adding = store.backend.insert(items).from_select(
        ["dataset", "item", "revision", *fields], rows.where(ours.c.dataset == source, or_(*wins.values()))
    )
    changes = {name: adding.excluded[name] for name in ("revision", *fields)}
    connection.execute(adding.on_conflict_do_update(index_elements=["dataset", "item"], set_=changes))
    connection.execute(update(datasets).filter_by(name=target).values(items_revision=revision))


def _copy_events(store: Store, connection: Connection, source: str, target: str, since: int) -> None:
    """Copy the events that have arrived since then. A batch's time of arrival tells whether it was copied before."""
    store.backend.lock(connection, "events")
    held = select(events.c.received).where(events.c.dataset == target, events.c.received >= since).distinct().subquery()
    # A copy names no receipt, or its click would count twice.
    columns = [column for column in events.c if column.name not in ("number", "dataset", "receipt")]
    rows = (
        select(literal(target), *columns)
        .outerjoin_from(events, held, held.c.received == events.c.received)
        .where(events.c.dataset == source, events.c.received >= since, held.c.received.is_(None))
        .order_by(events.c.number)
    )
    adding = store.backend.insert(events).from_select(["dataset", *(column.name for column in columns)], rows)
    connection.execute(adding.on_conflict_do_nothing())
    newest = select(func.max(datasets.c.newest_event)).where(datasets.c.name.in_([source, target]))
    connection.execute(update(datasets).filter_by(name=target).values(newest_event=connection.scalar(newest)))
    live_cache.void(store, connection)
