"""Asking for jobs, now or on a schedule. To follow or cancel one, see whyrec.store.jobs."""

import re
from contextlib import nullcontext, suppress
from datetime import datetime
from typing import Any, BinaryIO, NamedTuple

from croniter import CroniterError, croniter
from pydantic import BaseModel

from whyrec.errors import Conflict, InputError, NotFound
from whyrec.store import jobs, schedules, uploads
from whyrec.store.database import Store
from whyrec.store.jobs import Job, Kind
from whyrec.store.records import now
from whyrec.workflows.evaluations import EvaluateRequest, check_evaluation
from whyrec.workflows.imports import ImportRequest, check_import
from whyrec.workflows.trainings import TrainRequest, check_training


class Upload(NamedTuple):
    name: str
    file: BinaryIO

    @property
    def file_name(self) -> str:
        """Safe to save under, and with the extensions that tell the file's format."""
        last_part = re.split(r"[/\\]", self.name)[-1]
        return re.sub(r"[^A-Za-z0-9._-]", "_", last_part)[-100:].lstrip(".") or "upload"


def _stored_form(request: BaseModel) -> dict[str, Any]:
    return request.model_dump(mode="json", exclude_unset=True)


def _check(store: Store, request: BaseModel, idempotency_key: str | None = None) -> None:
    """Refuse a job that is bound to fail. A repeated request is let through, as its first job may be the obstacle."""
    if idempotency_key and jobs.has_key(store, idempotency_key):
        return
    dataset_may_come = jobs.importing(store)
    with suppress(NotFound) if dataset_may_come else nullcontext():
        match request:
            case ImportRequest():
                check_import(store, request)
            case TrainRequest():
                check_training(store, request)
            case EvaluateRequest():
                check_evaluation(store, request)


def submit(store: Store, kind: Kind, request: BaseModel, idempotency_key: str | None = None) -> Job:
    """The same key and request give the same job, for as long as that job is kept."""
    _check(store, request, idempotency_key)
    stored = _stored_form(request)
    with store.write() as connection:
        return jobs.add(
            store, connection, job_id=jobs.new_id(), kind=kind, request=stored, idempotency_key=idempotency_key
        )


def submit_import(
    store: Store,
    request: ImportRequest,
    file: Upload,
    items: Upload | None = None,
    *,
    dry_run: bool = False,
    idempotency_key: str | None = None,
) -> Job:
    """A dry run only reports how the file reads, and keeps it for `resubmit_import`."""
    if not dry_run:
        _check(store, request, idempotency_key)
    job_id, job = jobs.new_id(), None
    try:
        staged = {
            field: {"name": upload.file_name, "sha256": uploads.stage(store, job_id, field, upload.file)}
            for field, upload in (("file", file), ("items", items))
            if upload
        }
        stored = _stored_form(request) | {"uploads": staged, "dry_run": dry_run}
        with store.write() as connection:
            job = jobs.add(
                store, connection, job_id=job_id, kind="import", request=stored, idempotency_key=idempotency_key
            )
        return job
    finally:
        if job is None or job.id != job_id:
            with store.write() as connection:
                uploads.discard(connection, job_id)


def resubmit_import(store: Store, job_id: str, request: ImportRequest, *, dry_run: bool = False) -> Job:
    """Import the files of a finished dry run, or try them again with other options."""
    trial = jobs.get(store, job_id)
    if not (trial.finished and trial.request.get("dry_run")):
        raise Conflict(f"Job {job_id} is not a finished dry run of an import.")
    if not dry_run:
        _check(store, request)
    stored = _stored_form(request) | {"uploads": trial.request["uploads"], "dry_run": dry_run}
    with store.write() as connection:
        job = jobs.add(store, connection, job_id=jobs.new_id(), kind="import", request=stored)
        uploads.hand_over(connection, trial.id, job.id)
    return job


def set_schedule(store: Store, name: str, cron: str, kind: Kind, request: BaseModel) -> schedules.Schedule:
    first = _next_run(cron, now())
    _check(store, request)
    return schedules.put(store, name=name, cron=cron, kind=kind, request=_stored_form(request), next_run_at=first)


def fire_due(store: Store) -> None:
    """Runs that were missed while no worker was up become one run."""
    moment = now()
    for schedule in schedules.listed(store):
        if schedule.next_run_at <= moment:
            schedules.fire(store, schedule, _next_run(schedule.cron, moment))


def _next_run(cron: str, after: datetime) -> datetime:
    with suppress(CroniterError):
        if len(cron.split()) == 5 or cron.startswith("@"):
            moment: datetime = croniter(cron, after, max_years_between_matches=8).get_next(datetime)
            return moment
    raise InputError(f"{cron!r} names no time. Write minute, hour, day, month and weekday, such as '30 3 * * *'.")
