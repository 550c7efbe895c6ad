"""Erasing a user or a session."""

from typing import Self

from pydantic import ConfigDict, model_validator

from whyrec.api.access import ReplicaDep, scoped_router
from whyrec.serving.requests import Body, Id
from whyrec.store.jobs import Job
from whyrec.workflows.erasures import request_erasure

router = scoped_router("admin", tags=["Live data"])


class ErasureRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"user": "ada"}]})

    user: Id | None = None
    session: Id | None = None

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.user is None) == (self.session is None):
            raise ValueError("give a user or a session, and not both")
        return self


@router.post("/admin/erasures", status_code=202)
def erase_user(request: ErasureRequest, replica: ReplicaDep) -> Job:
    """The user or session is hidden at once. The job then removes their rows from every dataset, retrains, and
    retires the versions that were mined with them."""
    job = request_erasure(
        replica.store, request.user or request.session or "", subject="user" if request.user else "session"
    )
    replica.refresh()
    for dataset in replica.snapshot.datasets:
        replica.trends.outdate(dataset)
    return job
