"""Placements, which are saved request options, and the experiments that their arms make."""

import secrets
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from whyrec.errors import Gone, NotFound, TooLarge
from whyrec.store import tables
from whyrec.store.database import Store
from whyrec.store.names import DEFAULT, check_name
from whyrec.store.records import Record, now
from whyrec.store.tables import events, experiments, participants, placements, versions

MAX_PLACEMENTS = 1_000

Options = dict[str, Any]  # request fields, as JSON; an arm's also hold its name, share and holdout
Goal = Literal["revenue", "orders", "clicks"]


class Experiment(Record):
    id: str  # a secret: with it, one could work out who gets which arm
    placement: str
    number: int
    arms: list[Options]
    goal: Goal | None
    models: list[str]
    last_event_before: int
    started_at: datetime
    ended_at: datetime | None
    sealed: dict[str, Any] | None  # its results, once it has ended and its participants are forgotten


class Placement(Record):
    name: str
    options: Options
    experiment: Experiment | None = None  # the one that runs
    updated_at: datetime

    @property
    def arms(self) -> list[Options]:
        return self.experiment.arms if self.experiment else []

    @property
    def goal(self) -> Goal | None:
        return self.experiment.goal if self.experiment else None

    @property
    def versions(self) -> set[tuple[str, int | None]]:
        """Each model that it names, with a version or None for the active one."""
        return _versions(self.options, self.arms)

    @property
    def models(self) -> set[str]:
        return {model for model, _ in self.versions}


def on_top(options: Mapping[str, Any], own: Mapping[str, Any]) -> Options:
    """Each of `own` replaces the option of its name. A version belongs to its model, and goes with it."""
    merged = {**options, **own}
    if "version" not in own and merged.get("model", DEFAULT) != options.get("model", DEFAULT):
        merged.pop("version", None)
    return merged


def arm_options(arm: Options) -> Options:
    """Those that it puts on top of its placement's."""
    return {name: value for name, value in arm.items() if name not in ("name", "share", "holdout")}


def _versions(options: Options, arms: Sequence[Options]) -> set[tuple[str, int | None]]:
    merged = [options, *(on_top(options, arm) for arm in arms)]
    return {(one.get("model", DEFAULT), one.get("version")) for one in merged}


def everyone(connection: Connection) -> dict[str, Placement]:
    running = {one.placement: one for one in experiments_where(connection, experiments.c.ended_at.is_(None))}
    rows = sorted(connection.execute(select(placements)), key=lambda row: row.name)
    return {row.name: Placement(**row._mapping, experiment=running.get(row.name)) for row in rows}


def experiments_where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Experiment]:
    """Oldest first."""
    rows = connection.execute(select(experiments).where(*conditions).order_by(experiments.c.number))
    return [Experiment.model_validate(row) for row in rows]


def experiments_of(store: Store, name: str) -> list[Experiment]:
    with store.read() as connection:
        return experiments_where(connection, experiments.c.placement == name)


def datasets_of(connection: Connection, experiment: Experiment) -> set[str]:
    """All that its models have been on since it began, as each training on a new file may move one."""
    current = select(tables.models.c.dataset).where(tables.models.c.name.in_(experiment.models))
    left = select(versions.c.dataset).where(
        versions.c.model.in_(experiment.models), versions.c.deactivated_at > experiment.started_at
    )
    return set(connection.scalars(current.union(left)))


def missing(name: str) -> NotFound:
    return NotFound(f"There is no placement {name!r}. `whyrec placements` lists them.")


def get(store: Store, name: str) -> Placement:
    with store.read() as connection:
        if (found := everyone(connection).get(name)) is None:
            raise missing(name)
    return found


def listed(store: Store) -> list[Placement]:
    with store.read() as connection:
        return list(everyone(connection).values())


def put(store: Store, name: str, options: Options, arms: Sequence[Options] = (), goal: Goal | None = None) -> Placement:
    """Replace the whole placement. Other arms than before end its experiment, and begin the next."""
    check_name(name)
    with store.change() as connection:
        _require_versions(connection, options, arms)
        _write(store, connection, name, options, list(arms), goal)
        known = everyone(connection)
        if len(known) > MAX_PLACEMENTS:
            raise TooLarge(f"There may be {MAX_PLACEMENTS:,} placements.")
    return known[name]


def _require_versions(connection: Connection, options: Options, arms: Sequence[Options]) -> None:
    """Only the model `default` may be still to come."""
    for model, number in _versions(options, arms) - {(DEFAULT, None)}:
        found = select(versions.c.status, versions.c.to_retire).filter_by(model=model)
        row = connection.execute(found.filter_by(number=number) if number else found.limit(1)).first()
        if row is None:
            raise NotFound(f"Model {model!r} has no version {number}." if number else f"There is no model {model!r}.")
        if number and (row.status != "ready" or row.to_retire):
            raise Gone(f"Version {number} of model {model!r} has been removed, or is about to be.")


def _write(
    store: Store, connection: Connection, name: str, options: Options, arms: list[Options], goal: Goal | None
) -> None:
    row = {"options": options, "updated_at": now()}
    saving = store.backend.insert(placements).values(name=name, **row)
    connection.execute(saving.on_conflict_do_update(index_elements=["name"], set_=row))
    earlier = experiments_where(connection, experiments.c.placement == name)
    models = {model for model, _ in _versions(options, arms)}
    if earlier and earlier[-1].ended_at is None and earlier[-1].arms == arms:
        going_on = update(experiments).filter_by(id=earlier[-1].id)
        connection.execute(going_on.values(goal=goal, models=sorted(models.union(earlier[-1].models))))
        return
    _end_experiment(connection, name)
    if arms:
        last_event = connection.scalar(select(func.max(events.c.number))) or 0
        begun = {"id": secrets.token_hex(8), "placement": name, "number": len(earlier) + 1, "started_at": now()}
        connection.execute(
            insert(experiments).values(
                **begun, arms=arms, goal=goal, models=sorted(models), last_event_before=last_event
            )
        )


def _end_experiment(connection: Connection, name: str) -> None:
    connection.execute(update(experiments).filter_by(placement=name, ended_at=None).values(ended_at=now()))


def remove(store: Store, name: str) -> None:
    """Its experiment ends. The results stay."""
    with store.change() as connection:
        if not connection.execute(placements.delete().filter_by(name=name)).rowcount:
            raise missing(name)
        _end_experiment(connection, name)


def unsealed(store: Store, ended_before: datetime) -> list[Experiment]:
    with store.read() as connection:
        return experiments_where(connection, experiments.c.sealed.is_(None), experiments.c.ended_at < ended_before)


def seal(store: Store, experiment: Experiment, results: dict[str, Any]) -> None:
    """The results take the place of the participants. Of two workers' results, the first stay."""
    with store.write() as connection:
        this = update(experiments).filter_by(id=experiment.id).where(experiments.c.sealed.is_(None))
        connection.execute(this.values(sealed=results))
        connection.execute(participants.delete().filter_by(experiment=experiment.id))


def release(store: Store, connection: Connection, model: str, number: int) -> None:
    """The placements that name a retired version go on with the active one. An experiment on it ends."""
    for one in everyone(connection).values():
        if (model, number) in one.versions:
            options = dict(one.options)
            if (options.get("model", DEFAULT), options.get("version")) == (model, number):
                del options["version"]
            _write(store, connection, one.name, options, [], None)
