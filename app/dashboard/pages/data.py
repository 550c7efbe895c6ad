"""Datasets, and a file's way into one: upload, a dry run, and the user's word that it was read rightly."""

import hashlib
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi import Response
from starlette.datastructures import FormData, UploadFile

from whyrec.api.confinement import confined
from whyrec.dashboard.access import Visit, VisitDep, page_router
from whyrec.dashboard.forms import FormDep, controls, filled
from whyrec.errors import InputError
from whyrec.ingest.options import DetailsColumns, DetailsOptions, FileOptions, FormatOptions
from whyrec.ingest.report import Report
from whyrec.jobs import queue
from whyrec.store import imports, items, jobs, uploads, versions
from whyrec.store.jobs import Job
from whyrec.store.names import DEFAULT, Name
from whyrec.validation import validated
from whyrec.workflows.imports import ImportRequest

router = page_router("admin")


@router.get("/dashboard/data")
@confined()
def list_datasets(visit: VisitDep, dataset: str = "") -> Response:
    found = visit.datasets()
    return visit.page(
        "data.html",
        datasets=found,
        imports=[(one.name, held) for one in found for held in imports.listed(visit.store, one.name)],
        dataset=dataset or visit.grant.default_dataset,
        options=controls(FileOptions, filled(FileOptions, visit.request.query_params)),
    )


@router.post("/dashboard/datasets/{name}/imports/{number}/remove")
@confined(dataset="name")
def remove_import(visit: VisitDep, name: Name, number: int) -> Response:
    imports.remove(visit.store, name, number)
    versions.drop_unused(visit.store)
    return visit.show_change()


@router.post("/dashboard/imports", max_body_size=uploads.MAX_BYTES)
@confined()
def upload(visit: VisitDep, form: FormDep) -> Response:
    file, details = _upload(form, "file"), _upload(form, "items")
    if file:
        return visit.follow(
            queue.submit_import(visit.store, _trial(_request(visit, form)), file, details, dry_run=True)
        )
    if details:
        return _merge_details(visit, form, details)
    raise InputError("Choose a file of interactions, or one of item details.")


@router.post("/dashboard/imports/{job_id}")
@confined(job="job_id")
def resubmit(visit: VisitDep, job_id: str, form: FormDep) -> Response:
    request = _request(visit, form)
    dry_run = "dry_run" in form or _would_replace_unseen(visit, request, jobs.get(visit.store, job_id))
    request = _trial(request) if dry_run else request
    return visit.follow(queue.resubmit_import(visit.store, job_id, request, dry_run=dry_run))


def reading(visit: Visit, job: Job) -> dict[str, Any]:
    """The values for an import's page."""
    name, report = job.request.get("dataset", DEFAULT), job.result and Report.model_validate(job.result)
    found = {f"{role}_column": column for role, column in report.columns.items()} if report else {}
    return {
        "dataset": name,
        "report": report,
        "options": controls(FileOptions, job.request.get("options"), found),
        "held": sum(dataset.imported for dataset in visit.datasets() if dataset.name == name),
        "is_kept": uploads.are_kept(visit.store, job.id),
    }


def _upload(form: FormData, field: str) -> queue.Upload | None:
    file = form.get(field)
    return queue.Upload(file.filename, file.file) if isinstance(file, UploadFile) and file.filename else None


def _request(visit: Visit, form: FormData) -> ImportRequest:
    options = validated(FileOptions, filled(FileOptions, form), "option")
    values = filled(ImportRequest, form)
    return validated(
        ImportRequest, values | {"dataset": visit.grant.dataset(values.get("dataset")), "options": options}
    )


def _trial(request: ImportRequest) -> ImportRequest:
    """Until the person chooses, a file is read as an append would read it."""
    return request.model_copy(update={"mode": "append"}) if request.mode == "new" else request


def _would_replace_unseen(visit: Visit, request: ImportRequest, trial: Job) -> bool:
    """Replacing cannot be undone, so it needs a preview that was read as the import will be."""
    if request.mode != "replace":
        return False
    borrowed = trial.request.get("mode") == "append" and any(
        held.options for held in imports.listed(visit.store, request.dataset)[-1:]
    )
    return borrowed or request.options != FileOptions(**trial.request.get("options", {}))


def _merge_details(visit: Visit, form: FormData, upload: queue.Upload) -> Response:
    """The file stays in its form beside the preview, and comes again with the digest of what was previewed."""
    from whyrec.ingest.details import read_details

    dataset, columns = _request(visit, form).dataset, filled(DetailsColumns, form, "details.")
    options = validated(DetailsOptions, filled(FormatOptions, form) | columns, "option")
    seen = f"{dataset}:{hashlib.file_digest(upload.file, 'sha256').hexdigest()}"  # type: ignore[call-overload]
    read, error = None, None
    with TemporaryDirectory() as folder:
        upload.file.seek(0)
        with (path := Path(folder, upload.file_name)).open("wb") as copy:
            shutil.copyfileobj(upload.file, copy)
        try:
            read = read_details(path, options, sample=True)
        except InputError as refusal:
            error = str(refusal)
    if read and form.get("confirmed") == seen:
        count = items.merge(visit.store, dataset, read.items)
        visit.replica.refresh()
        return visit.page("details.html", dataset=dataset, report=read.report, merged=count)
    found = {f"{role}_column": column for role, column in read.report.columns.items()} if read else {}
    exists = any(one.name == dataset for one in visit.datasets())
    logged = imports.item_ids(visit.store, dataset) if exists else set()
    return visit.page(
        "details.html",
        dataset=dataset,
        report=read and read.report,
        error=error,
        known=len(logged.intersection(row.item for row in read.items)) if read else 0,
        options=controls(DetailsColumns, columns, found),
        seen=seen,
    )
