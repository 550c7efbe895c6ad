"""Retention and tidying. It is safe to run at any time, and in several processes at once."""

import shutil
from datetime import timedelta

from whyrec.store import datasets, erasures, events, imports, jobs, receipts, traffic, uploads, versions
from whyrec.store.database import Store
from whyrec.store.records import now
from whyrec.workflows.experiments import seal_ended

JOB_RETENTION = timedelta(days=30)
UPLOAD_RETENTION = timedelta(hours=1)


def run_upkeep(store: Store) -> None:
    uploads.sweep(store, now() - UPLOAD_RETENTION)
    jobs.prune(store, now() - JOB_RETENTION)
    # Workers of the first release left uploads there when they died, and no erasure would find them.
    shutil.rmtree(store.config.home / "scratch", ignore_errors=True)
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


def _resume_erasures(store: Store) -> None:
    """An erasure whose job has failed must still happen."""
    with store.write() as connection:
        for erasure in erasures.stranded(connection):
            jobs.add(store, connection, job_id=jobs.new_id(), kind="erase", request={"erasure": erasure})
