"""Retention and tidying. It is safe to run at any time, and in several processes at once."""

import shutil
from datetime import timedelta

from whyrec.jobs.runner import scratch_folder
from whyrec.store import datasets, erasures, events, imports, jobs, receipts, traffic, uploads, versions
from whyrec.store.database import Store
from whyrec.store.records import now
from whyrec.workflows.experiments import seal_ended

JOB_RETENTION = timedelta(days=30)
UPLOAD_RETENTION = timedelta(hours=1)


def run_upkeep(store: Store) -> None:
    uploads.sweep(store, now() - UPLOAD_RETENTION)
    jobs.prune(store, now() - JOB_RETENTION)
    _clear_scratch(store)
    seal_ended(store)
    traffic.expire(store)
    events.expire(store)
    receipts.expire(store)
    _resume_erasures(store)
    versions.drop_unused(store)
    with store.read() as connection:
        names = datasets.names(connection)
    for dataset in names:
        imports.compact(store, dataset)


def _clear_scratch(store: Store) -> None:
    """A worker that dies leaves its attempt's files. They are listed first, so that none of a newer job is taken."""
    folders = list(scratch_folder(store.config).glob("*"))
    running = jobs.unfinished_ids(store)
    for folder in folders:
        if folder.name.partition(".")[0] not in running:
            shutil.rmtree(folder, ignore_errors=True)


def _resume_erasures(store: Store) -> None:
    """An erasure whose job has failed must still happen."""
    with store.write() as connection:
        for erasure in erasures.stranded(connection):
            jobs.add(store, connection, job_id=jobs.new_id(), kind="erase", request={"erasure": erasure})
