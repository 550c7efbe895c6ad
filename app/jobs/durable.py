"""DBOS: gives each job to one worker, one job a worker at a time, and passes on the jobs of the dead.

The jobs table stays the source of truth and DBOS holds only ids. So the API needs no second database, and a job that
DBOS has lost, as after a restore, is simply enqueued again.
"""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from dbos import DBOS, SetEnqueueOptions

from whyrec.store.database import Store

_QUEUE = "jobs"
# By default DBOS hashes the source, and a new release would then never pick up the jobs of the old.
_APPLICATION_VERSION = "1"
_POLL_SECONDS = 0.25
_STOP_SECONDS = 5


class DurableQueue:
    def __init__(self, workflow: Callable[[str], None]) -> None:
        self._workflow = workflow

    def enqueue_missing(self, job_ids: list[str]) -> None:
        known = {workflow.deduplication_id for workflow in DBOS.list_queued_workflows(load_input=False)}
        for job_id in job_ids:
            if job_id not in known:
                with SetEnqueueOptions(deduplication_id=job_id, duplication_policy="return-existing"):
                    DBOS.enqueue_workflow(_QUEUE, self._workflow, job_id)

    def busy_workers(self) -> set[str]:
        running = DBOS.list_queued_workflows(status="PENDING", load_input=False)
        return {workflow.executor_id for workflow in running if workflow.executor_id}

    def recover(self, workers: Collection[str]) -> None:
        DBOS.recover_workflows(list(workers))

    def forget_finished(self) -> None:
        ended = ["SUCCESS", "ERROR", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
        if finished := DBOS.list_workflows(status=ended, limit=10_000, load_input=False, load_output=False):
            DBOS.delete_workflows([workflow.workflow_id for workflow in finished])


@contextmanager
def durable_queue(store: Store, worker: str, run: Callable[[str], None], max_attempts: int) -> Iterator[DurableQueue]:
    """While it is open, a thread calls `run` with the id of each job that this worker is given."""
    # DBOS adds a handler of its own to a logger that has none.
    logging.getLogger("dbos").addHandler(logging.NullHandler())
    DBOS(
        config={
            "name": "whyrec",
            "system_database_url": _database_url(store),
            "application_version": _APPLICATION_VERSION,
            "executor_id": worker,
            "sys_db_pool_size": 5,
            "use_listen_notify": False,
            "log_level": "ERROR",
        }
    )

    @DBOS.workflow(name="job", max_recovery_attempts=max_attempts)
    def workflow(job_id: str) -> None:
        run(job_id)

    try:
        DBOS.launch()
        DBOS.register_queue(_QUEUE, worker_concurrency=1, polling_interval_sec=_POLL_SECONDS)
        yield DurableQueue(workflow)
    finally:
        DBOS.destroy(destroy_registry=True, workflow_completion_timeout_sec=_STOP_SECONDS)


def _database_url(store: Store) -> str:
    """A schema of its own on Postgres. On SQLite a file of its own, so that polling never holds up our writers."""
    url = store.url
    if url.get_backend_name() == "sqlite":
        path = Path(str(url.database)).with_suffix(".queue.db")
        path.touch(mode=0o600)
        url = url.set(database=str(path))
    return url.render_as_string(hide_password=False)
