"""Jobs: their progress, and what to do next when one has finished."""

from typing import Annotated, Any

from fastapi import Query, Response

from whyrec.api.confinement import confined
from whyrec.charges import charges_in
from whyrec.dashboard.access import Visit, VisitDep, page_router
from whyrec.dashboard.pages.data import reading
from whyrec.dashboard.pages.evaluations import evaluation_form
from whyrec.dashboard.pages.training import training_form
from whyrec.dashboard.rendering import link
from whyrec.store import jobs, workers
from whyrec.store.jobs import Job

router = page_router("admin")

_ROWS = 25


@router.get("/dashboard/jobs")
@confined()
def list_jobs(visit: VisitDep, offset: Annotated[int, Query(ge=0, lt=2**31)] = 0) -> Response:
    found = jobs.recent(visit.store, limit=_ROWS + 1, offset=offset, grant=visit.grant)
    return visit.page("jobs.html", jobs=found[:_ROWS], offset=offset, step=_ROWS, has_more=len(found) > _ROWS)


@router.get("/dashboard/jobs/{job_id}")
@confined(job="job_id")
def show(visit: VisitDep, job_id: str) -> Response:
    job = jobs.get(visit.store, job_id)
    if not job.finished:
        return visit.page("job.html", job=job, has_worker=bool(workers.alive(visit.store)))
    if visit.is_partial:
        return visit.follow(job)
    visit.replica.refresh()  # the links on this page lead to what the job has made
    outcome = reading(visit, job) if job.kind == "import" else _training(visit, job) if job.kind == "train" else {}
    return visit.page("job.html", job=job, form=_form(job), **outcome)


@router.post("/dashboard/jobs/{job_id}/cancel")
@confined(job="job_id")
def cancel(visit: VisitDep, job_id: str) -> Response:
    return visit.follow(jobs.cancel(visit.store, job_id))


def _form(job: Job) -> str | None:
    """Where to ask for the job again, filled in as it was."""
    match job.kind:
        case "import":
            return link("/dashboard/data", job.request.get("options"), dataset=job.request.get("dataset"))
        case "evaluate":
            return link("/dashboard/evaluations/new", evaluation_form(job.request))
        case "train":
            return link("/dashboard/train", training_form(job.request))
    return None


def _training(visit: Visit, job: Job) -> dict[str, Any]:
    """The result tells how things stood when it ended, and the snapshot how they stand now."""
    if not (made := job.result):
        return {}
    name, snapshot = made["model"], visit.replica.snapshot
    again = made["recipe"] | {"model": name, "dataset": made["dataset"], "activate": job.request.get("activate", True)}
    return {
        "model": snapshot.models.get(name) if visit.grant.reaches_model(name) else None,
        "is_ready": made["version"] in snapshot.versions.get(name, ()),
        "notes": [charges_in(note) for note in made["notes"]],
        "again": training_form(again),
    }
