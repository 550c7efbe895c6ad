"""Retention and tidying. It is safe to run at any time, and in several processes at once."""

from whyrec.store import datasets, erasures, events, interactions, jobs, receipts, versions
from whyrec.store.database import Store


def run_upkeep(store: Store) -> None:
    events.expire(store)
    receipts.expire(store)
    erasures.forget_fingerprints(store)
    _resume_erasures(store)
    versions.drop_unused(store)
    with store.read() as connection:
        names = datasets.names(connection)
    for dataset in names:
        interactions.compact(store, dataset)


def _resume_erasures(store: Store) -> None:
    """An erasure whose job has failed must still happen."""
    with store.write() as connection:
        for erasure in erasures.stranded(connection):
            jobs.add(store, connection, job_id=jobs.new_id(), kind="erase", request={"erasure": erasure})
