"""Schedules: jobs that recur."""

from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import delete, select, update

from whyrec.errors import NotFound
from whyrec.store import jobs, tables
from whyrec.store.database import Store
from whyrec.store.grants import Grant
from whyrec.store.records import Record, now
from whyrec.store.tables import schedules


class Schedule(Record):
    name: str
    cron: str
    kind: jobs.Kind
    request: dict[str, Any]
    next_run_at: datetime
    last_job: str | None = Field(description="The id of the job that it started last.")
    created_at: datetime


def put(
    store: Store, *, name: str, cron: str, kind: jobs.Kind, request: dict[str, Any], next_run_at: datetime
) -> Schedule:
    values = {"cron": cron, "kind": kind, "request": request, "next_run_at": next_run_at}
    insert = store.backend.insert(schedules).values(name=name, created_at=now(), **values)
    with store.write() as connection:
        saving = insert.on_conflict_do_update(index_elements=["name"], set_=values).returning(schedules)
        return Schedule.model_validate(connection.execute(saving).one())


def listed(store: Store, grant: Grant | None = None) -> list[Schedule]:
    query = select(schedules).where(jobs.reached(schedules, grant)).order_by("name")
    with store.read() as connection:
        return [Schedule.model_validate(row) for row in connection.execute(query)]


def check_reach(store: Store, name: str, grant: Grant) -> None:
    """Refuse the name of a schedule that the key does not reach. A free name passes."""
    with store.read() as connection:
        if connection.scalar(select(schedules.c.name).filter_by(name=name).where(~jobs.reached(schedules, grant))):
            raise grant.refusal(f"schedule {name!r}")


def remove(store: Store, name: str) -> None:
    with store.write() as connection:
        if not connection.execute(delete(schedules).where(schedules.c.name == name)).rowcount:
            raise NotFound(f"There is no schedule {name!r}.")


def fire(store: Store, schedule: Schedule, next_run_at: datetime) -> None:
    """Queue a due schedule's job, unless its last is unfinished. Of several workers that try, one moves it on."""
    named = schedules.c.name == schedule.name
    moving_on = update(schedules).where(named, schedules.c.next_run_at == schedule.next_run_at)
    unfinished = select(tables.jobs.c.id).filter_by(id=schedule.last_job, finished_at=None)
    with store.write() as connection:
        if connection.execute(moving_on.values(next_run_at=next_run_at)).rowcount and not connection.scalar(unfinished):
            job_id = jobs.new_id()
            jobs.add(
                store, connection, job_id=job_id, kind=schedule.kind, request=schedule.request, schedule=schedule.name
            )
            connection.execute(update(schedules).where(named).values(last_job=job_id))
