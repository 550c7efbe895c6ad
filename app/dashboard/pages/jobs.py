"""Jobs: their progress, and what to do next when one has finished."""

from typing import Annotated, Any

from fastapi import Query, Response

from whyrec.api.confinement import confined
from whyrec.dashboard.access import Visit, VisitDep, page_router
from whyrec.dashboard.forms import controls, input_text
from whyrec.dashboard.rendering import link
from whyrec.ingest.options import FileOptions
from whyrec.ingest.report import Report
from whyrec.store import datasets, jobs, workers
from whyrec.store.jobs import Job
from whyrec.store.names import DEFAULT

router = page_router("admin")

_ROWS = 25


def follow(visit: Visit, job: Job) -> Response:
    return visit.go_to(f"/dashboard/jobs/{job.id}")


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
        return follow(visit, job)
    visit.replica.refresh()  # the links on this page lead to what the job has made
    reading = _reading(visit, job) if job.kind == "import" else {}
    return visit.page("job.html", job=job, form=_form(job), training_form=_training_form, **reading)


@router.post("/dashboard/jobs/{job_id}/cancel")
@confined(job="job_id")
def cancel(visit: VisitDep, job_id: str) -> Response:
    return follow(visit, jobs.cancel(visit.store, job_id))


def _form(job: Job) -> str | None:
    """Where to ask for the job again. A training's form is filled in as it was."""
    asked = job.request
    match job.kind:
        case "import":
            return "/dashboard/data"
        case "evaluate":
            return link("/dashboard/evaluations/new", dataset=asked.get("dataset"), protocol=asked.get("protocol"))
        case "train":
            return _training_form(asked, exclude=input_text(asked.get("exclude_items")) or None)
    return None


def _training_form(asked: dict[str, Any], exclude: str | None) -> str:
    choices = {name: asked.get(name) for name in ("model", "dataset", "method", "preset", "activate")}
    settings = {f"set.{name}": input_text(value) for name, value in asked.get("settings", {}).items()}
    return link("/dashboard/train", choices | settings, exclude=exclude)


def _reading(visit: Visit, job: Job) -> dict[str, Any]:
    name = job.request.get("dataset", DEFAULT)
    return {
        "dataset": name,
        "report": job.result and Report.model_validate(job.result),
        "options": controls(FileOptions, job.request.get("options")),
        "held": sum(dataset.imported for dataset in datasets.listed(visit.store) if dataset.name == name),
    }
