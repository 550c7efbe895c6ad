"""Jobs: queueing, following and cancelling."""

from typing import Annotated, Literal

from fastapi import Body, Header, Response
from pydantic import Field

from whyrec.api.access import GrantDep, ReplicaDep, scoped_router
from whyrec.api.confinement import confined
from whyrec.api.paging import Page, PagingDep
from whyrec.jobs import ownership, queue
from whyrec.store import jobs
from whyrec.store.jobs import Job, Kind, Status
from whyrec.workflows.evaluations import EvaluateRequest
from whyrec.workflows.trainings import TrainRequest

router = scoped_router("admin", prefix="/admin/jobs", tags=["Jobs"])


class TrainJob(TrainRequest):
    kind: Literal["train"] = Field(exclude=True)


class EvaluateJob(EvaluateRequest):
    kind: Literal["evaluate"] = Field(exclude=True)


JobRequest = Annotated[TrainJob | EvaluateJob, Field(discriminator="kind")]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        pattern=r"^[!-~]{1,200}$",
        description="Send the same key with the same request again, and you get the first job instead of a second.",
    ),
]


def accepted(job: Job, response: Response) -> Job:
    response.headers["Location"] = f"{router.prefix}/{job.id}"
    return job


@router.post("", status_code=202)
@confined()
def submit_job(
    replica: ReplicaDep,
    grant: GrantDep,
    request: Annotated[JobRequest, Body()],
    response: Response,
    key: IdempotencyKey = None,
) -> Job:
    """Queue a training or an evaluation. Follow it at the address in `Location`."""
    request = ownership.within(replica.store, grant, request)
    return accepted(queue.submit(replica.store, request.kind, request, ownership.own_key(grant, key)), response)


@router.get("")
@confined()
def list_jobs(
    replica: ReplicaDep, grant: GrantDep, paging: PagingDep, kind: Kind | None = None, status: Status | None = None
) -> Page[Job]:
    """Newest first. A finished job is kept for 30 days."""
    return paging.page(
        jobs.recent(replica.store, limit=paging.limit + 1, offset=paging.offset, kind=kind, status=status, grant=grant)
    )


@router.get("/{id}")
@confined(job="id")
def get_job(replica: ReplicaDep, id: str) -> Job:
    return jobs.get(replica.store, id)


@router.post("/{id}/cancel")
@confined(job="id")
def cancel_job(replica: ReplicaDep, id: str) -> Job:
    """A cancelled job leaves nothing behind. Once a job has stored its work it is too late, and the answer is 409."""
    return jobs.cancel(replica.store, id)
