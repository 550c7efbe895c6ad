"""Erasing a user."""

from pydantic import Field

from whyrec.api.access import ReplicaDep, scoped_router
from whyrec.serving.requests import Body, Id
from whyrec.store.jobs import Job
from whyrec.workflows.erasures import request_erasure

router = scoped_router("admin", tags=["Live data"])


class ErasureRequest(Body):
    user: Id = Field(examples=["ada"])


@router.post("/admin/erasures", status_code=202)
def erase_user(request: ErasureRequest, replica: ReplicaDep) -> Job:
    """The user is hidden at once. The job then removes them from every dataset, retrains, and retires the versions
    that were mined with them."""
    job = request_erasure(replica.store, request.user)
    replica.refresh()
    return job
