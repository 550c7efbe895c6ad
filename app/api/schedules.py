"""Schedules: jobs that recur."""

from pydantic import Field

from whyrec.api.access import GrantDep, ReplicaDep, scoped_router
from whyrec.api.confinement import confined
from whyrec.api.jobs import JobRequest
from whyrec.api.paging import Page, PagingDep
from whyrec.jobs.ownership import within
from whyrec.jobs.queue import set_schedule
from whyrec.miners.settings import Settings
from whyrec.store import schedules
from whyrec.store.names import Name
from whyrec.store.schedules import Schedule

router = scoped_router("admin", prefix="/admin/schedules", tags=["Jobs"])


class Timetable(Settings):
    cron: str = Field(
        max_length=200, description="Minute, hour, day, month and weekday, in UTC.", examples=["30 3 * * *", "@daily"]
    )
    job: JobRequest = Field(description="What `POST /admin/jobs` takes.")


@router.put("/{name}")
@confined()
def put_schedule(replica: ReplicaDep, grant: GrantDep, name: Name, timetable: Timetable) -> Schedule:
    """Create or replace a schedule. A run is skipped while the one before it is unfinished."""
    schedules.check_reach(replica.store, name, grant)
    job = within(replica.store, grant, timetable.job)
    return set_schedule(replica.store, name, timetable.cron, job.kind, job)


@router.get("")
@confined()
def list_schedules(replica: ReplicaDep, grant: GrantDep, paging: PagingDep) -> Page[Schedule]:
    return paging.slice(schedules.listed(replica.store, grant))


@router.delete("/{name}", status_code=204)
@confined()
def delete_schedule(replica: ReplicaDep, grant: GrantDep, name: Name) -> None:
    """The jobs that it has started go on."""
    schedules.check_reach(replica.store, name, grant)
    schedules.remove(replica.store, name)
