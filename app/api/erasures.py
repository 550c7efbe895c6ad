"""Erasing a user or a session."""

from typing import Self

from pydantic import ConfigDict, model_validator

from whyrec.api.access import GrantDep, ReplicaDep, scoped_router
from whyrec.api.confinement import confined
from whyrec.model.requests import Body, Id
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
@confined()
def erase_user(request: ErasureRequest, replica: ReplicaDep, grant: GrantDep) -> Job:
    """The user or session is hidden at once. The job then removes their rows from every dataset, retrains, and
    retires the versions that were mined with them. A bound key erases in its own datasets, with a job for each, and
    gets that of its default dataset, which is queued last."""
    datasets: list[str | None] = [None]
    if grant.datasets is not None:
        datasets = [*(name for name in grant.datasets if name != grant.default_dataset), grant.dataset()]
    for dataset in datasets:
        job = request_erasure(
            replica.store, request.user or request.session or "", dataset, "user" if request.user else "session"
        )
    replica.refresh()
    return job
