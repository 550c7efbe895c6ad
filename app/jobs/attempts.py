"""One attempt at a job: the work behind each kind, and what its process tells the worker."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from whyrec.config import Config
from whyrec.errors import Cancelled, InputError, Unavailable
from whyrec.logs import log_failure
from whyrec.progress import Progress
from whyrec.store import jobs, uploads
from whyrec.store.database import Store
from whyrec.store.jobs import Job
from whyrec.store.retraining import AUTOMATIC
from whyrec.store.versions import Origin
from whyrec.validation import problems
from whyrec.workflows.erasures import EraseRequest, run_erasure
from whyrec.workflows.evaluations import EvaluateRequest, run_evaluation
from whyrec.workflows.imports import ImportRequest, preview_import, run_import
from whyrec.workflows.trainings import TrainRequest, run_training

log = logging.getLogger(__name__)


class JobStage(NamedTuple):
    name: str
    share: float


class Succeeded(NamedTuple):
    result: dict[str, Any]


class Failed(NamedTuple):
    """Another attempt would fail in the same way."""

    error: str


class Interrupted(NamedTuple):
    """Another attempt may succeed."""

    cause: str


Outcome = Succeeded | Failed | Interrupted


def execute(config: Config, job: Job, tell: Callable[[JobStage | Outcome], None]) -> None:
    """Tells of each stage, and lastly of the outcome."""
    try:
        with Store.open(config) as store, jobs.attempting(job):
            result = perform(store, job, lambda stage, share: tell(JobStage(stage, share)))
        tell(Succeeded(result))
    except Exception as error:
        tell(_outcome_of(error, job))


def perform(store: Store, job: Job, progress: Progress) -> dict[str, Any]:
    """Safe to repeat: a job publishes its work once."""
    result: object
    match job.kind:
        case "import":
            result = _import(store, job, progress)
        case "train":
            request = TrainRequest.model_validate(job.request)
            origin: Origin = "automatic" if job.schedule == AUTOMATIC else "schedule" if job.schedule else "request"
            result = run_training(store, request, progress, job.id, origin, job.created_at)
        case "evaluate":
            result = run_evaluation(store, EvaluateRequest.model_validate(job.request), progress, job.id)
        case "erase":
            result = run_erasure(store, EraseRequest.model_validate(job.request), progress)
    document: dict[str, Any] = to_jsonable_python(result, inf_nan_mode="null")
    return document


def _import(store: Store, job: Job, progress: Progress) -> object:
    """The uploads go to files without a name, which vanish however the process ends."""
    asked = dict(job.request)
    dry_run, staged = asked.pop("dry_run"), asked.pop("uploads")
    request = ImportRequest.model_validate(asked)
    progress("fetching the upload", 0.0)
    with ExitStack() as stack:
        files = {field: stack.enter_context(TemporaryFile(dir=store.config.home)) for field in staged}
        for field, file in files.items():
            uploads.fetch(store, job.id, field, staged[field]["sha256"], file)
        if dry_run:
            return preview_import(store, request, files["file"], files.get("items"), progress)
        return run_import(store, request, files["file"], files.get("items"), progress, job.id, staged["file"]["name"])


def _outcome_of(error: Exception, job: Job) -> Failed | Interrupted:
    match error:
        case InputError():
            return Failed(str(error))
        case ValidationError():
            return Failed(problems(error))
        case Unavailable():
            return Interrupted(f"this came up: {error}".rstrip("."))
        case Cancelled():
            return Failed("The job was cancelled.")
        case MemoryError():
            return Failed("The worker ran out of memory.")
        case OSError(strerror=str(reason)):
            return Failed(f"The worker's machine failed: {reason}.")
    log_failure(log, f"Job {job.id} failed.", error)
    return Failed(f"The job met a fault in whyrec ({type(error).__name__}). The worker's log shows where.")
