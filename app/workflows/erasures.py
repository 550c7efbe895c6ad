"""Erasing a user or a session: hidden at once, then removed from the data and from the models."""

from pydantic import Field

from whyrec.errors import InputError
from whyrec.miners.settings import Settings
from whyrec.progress import Progress, silent
from whyrec.store import erasures, jobs, models, purging, versions
from whyrec.store.database import Store
from whyrec.store.erasures import Erasure, Subject
from whyrec.store.jobs import Job
from whyrec.workflows.trainings import TrainRequest, run_training


class EraseRequest(Settings):
    """Jobs are kept for a while, so this names the erasure and not the user."""

    erasure: str
    dataset: str | None = None  # tells whose job it is


class Erased(Erasure):
    interactions: int = Field(description="Imported rows and live events that were removed, in all.")
    retrained: dict[str, int] = Field(description="Each retrained model's new version.")
    not_retrained: dict[str, str] = Field(
        description="Why a model could not be retrained. Its version serves on, and is retired once another does."
    )


def request_erasure(store: Store, id: str, dataset: str | None = None, subject: Subject = "user") -> Job:
    """Hide the user in one dataset or in all, and queue the job that removes them. The erasure has the job's id."""
    job_id = jobs.new_id()
    with store.change() as connection:
        erasures.begin(store, connection, job_id, id, dataset, subject)
        request = EraseRequest(erasure=job_id, dataset=dataset).model_dump(exclude_none=True)
        return jobs.add(store, connection, job_id=job_id, kind="erase", request=request)


def erase_now(
    store: Store, id: str, dataset: str | None = None, progress: Progress = silent, subject: Subject = "user"
) -> Erased:
    """Without a worker. If this process dies, the user stays hidden and the next worker finishes the erasure."""
    request = EraseRequest(erasure=jobs.new_id())
    with store.change() as connection:
        erasures.begin(store, connection, request.erasure, id, dataset, subject)
    return run_erasure(store, request, progress)


def run_erasure(store: Store, request: EraseRequest, progress: Progress = silent, job_id: str | None = None) -> Erased:
    """Safe to repeat, whatever the job's id."""
    purging.purge(store, request.erasure, progress)
    erasure = erasures.get(store, request.erasure)
    retrained, not_retrained = {}, {}
    for model in models.listed(store):
        active = versions.get(store, model.name) if model.active_version else None
        if active and active.to_retire and erasure.dataset in (None, active.dataset):
            try:
                retrained[model.name] = run_training(
                    store, TrainRequest(model=model.name), progress, origin="erasure"
                ).number
            except InputError as error:
                not_retrained[model.name] = str(error)
    versions.drop_unused(store)
    erasure = erasures.finish(store, request.erasure)
    removed = sum(erasure.removed.values())
    return Erased(**dict(erasure), interactions=removed, retrained=retrained, not_retrained=not_retrained)
