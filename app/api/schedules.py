"""Schedules: jobs that recur."""

from pydantic import Field

from app.api.access import ReplicaDep, scoped_router
from app.api.jobs import JobRequest
from app.api.paging import Page, PagingDep
from app.jobs.queue import set_schedule
from app.store import schedules
from app.store.names import Name
from app.store.schedules import Schedule
from miners.settings import Settings

router = scoped_router("admin", prefix="/admin/schedules", tags=["Jobs"])


class Timetable(Settings):
    cron: str = Field(
        max_length=200, description="Minute, hour, day, month and weekday, in UTC.", examples=["30 3 * * *", "@daily"]
    )
    job: JobRequest = Field(description="What `POST /admin/jobs` takes.")


@router.put("/{name}")
def put_schedule(replica: ReplicaDep, name: Name, timetable: Timetable) -> Schedule:
    """Create or replace a schedule. A run is skipped while the one before it is unfinished."""
    return set_schedule(replica.store, name, timetable.cron, timetable.job.kind, timetable.job)


@router.get("")
def list_schedules(replica: ReplicaDep, paging: PagingDep) -> Page[Schedule]:
    return paging.slice(schedules.listed(replica.store))


@router.delete("/{name}", status_code=204)
def delete_schedule(replica: ReplicaDep, name: Name) -> None:
    """The jobs that it has started go on."""
    schedules.remove(replica.store, name)
