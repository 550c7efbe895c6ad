"""Datasets, and a file's way into one: upload, a dry run, and the user's word that it was read rightly."""

from typing import Any

from fastapi import Response
from starlette.datastructures import FormData, UploadFile

from whyrec.api.confinement import confined
from whyrec.dashboard.access import Visit, VisitDep, page_router
from whyrec.dashboard.forms import FormDep, controls, filled
from whyrec.dashboard.pages.jobs import follow
from whyrec.errors import InputError
from whyrec.ingest.options import FileOptions
from whyrec.jobs import queue
from whyrec.store import uploads
from whyrec.validation import validated
from whyrec.workflows.imports import ImportRequest

router = page_router("admin")


@router.get("/dashboard/data")
@confined()
def list_datasets(visit: VisitDep) -> Response:
    return visit.page("data.html", datasets=visit.datasets(), options=controls(FileOptions))


@router.post("/dashboard/imports", max_body_size=uploads.MAX_BYTES)
@confined()
def upload(visit: VisitDep, form: FormDep) -> Response:
    file = _upload(form, "file")
    if file is None:
        raise InputError("Choose a file of interactions.")
    return follow(
        visit, queue.submit_import(visit.store, _request(visit, form), file, _upload(form, "items"), dry_run=True)
    )


@router.post("/dashboard/imports/{job_id}")
@confined(job="job_id")
def resubmit(visit: VisitDep, job_id: str, form: FormDep, dry_run: bool = False) -> Response:
    return follow(visit, queue.resubmit_import(visit.store, job_id, _request(visit, form), dry_run=dry_run))


def _upload(form: FormData, field: str) -> queue.Upload | None:
    file = form.get(field)
    return queue.Upload(file.filename, file.file) if isinstance(file, UploadFile) and file.filename else None


def _request(visit: Visit, form: FormData) -> ImportRequest:
    values: dict[str, Any] = {name: form[name] for name in ("dataset", "mode") if form.get(name)}
    if visit.grant.is_bound:
        values["dataset"] = visit.grant.dataset(values.get("dataset"))
    return validated(ImportRequest, values | {"options": validated(FileOptions, filled(FileOptions, form), "option")})
