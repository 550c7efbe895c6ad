"""Running jobs without a worker."""

from whyrec.errors import InputError
from whyrec.jobs.attempts import perform
from whyrec.progress import silent
from whyrec.store import jobs


def run_queued(store):
    """Runs every unfinished job in this process, and returns them as they ended. A fault of ours is raised."""
    job_ids = jobs.unfinished_ids(store)
    for job_id in job_ids:
        job = jobs.claim(store, "inline")
        try:
            jobs.succeed(store, job_id, "inline", perform(store, job, silent))
        except InputError as error:
            jobs.fail(store, job_id, "inline", str(error))
    return [jobs.get(store, job_id) for job_id in job_ids]
