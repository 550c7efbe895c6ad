"""Erasing a user or a session: hidden at once, then removed from the data and from the models."""

from collections import Counter

from pydantic import Field

from whyrec.errors import InputError
from whyrec.miners.settings import Settings
from whyrec.progress import Progress, silent
from whyrec.store import erasures, jobs, models, moves, traces, versions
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
    """Without a worker. If this process dies, the user stays hidden and the next worker finishes the erasure.

    With a dataset go those from which a rollback would bring the user back.
    """
    with store.change() as connection:
        others = [] if dataset is None else moves.within_reach(connection, dataset)
        ids = {jobs.new_id(): name for name in (dataset, *others)}
        for erasure_id, name in ids.items():
            erasures.begin(store, connection, erasure_id, id, name, subject)
    return _carry_out(store, list(ids), progress)


def run_erasure(store: Store, request: EraseRequest, progress: Progress = silent, job_id: str | None = None) -> Erased:
    """Safe to repeat, whatever the job's id."""
    return _carry_out(store, [request.erasure], progress)


def _carry_out(store: Store, ids: list[str], progress: Progress) -> Erased:
    """The result is that of the first erasure, with the counts of all."""
    traces.purge(store, ids, progress)
    records = [erasures.get(store, erasure_id) for erasure_id in ids]
    removed = sum((Counter(record.removed) for record in records), Counter[str]())
    reached = {*(record.dataset for record in records), *removed}
    retrained, not_retrained = {}, {}
    for model in models.listed(store):
        active = versions.get(store, model.name) if model.active_version else None
        if active and active.to_retire and reached & {None, active.dataset}:
            try:
                retrained[model.name] = run_training(
                    store, TrainRequest(model=model.name), progress, origin="erasure"
                ).number
            except InputError as error:
                not_retrained[model.name] = str(error)
    versions.drop_unused(store)
    first, *_ = [erasures.finish(store, erasure_id) for erasure_id in ids]
    whole = dict(first) | {"removed": removed, "receipts": sum(record.receipts for record in records)}
    return Erased(**whole, interactions=removed.total(), retrained=retrained, not_retrained=not_retrained)
