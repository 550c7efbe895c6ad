"""The runner claims jobs, and gives each attempt a process of its own.

A process can be ended at any moment, even inside a kernel; it gives all its memory back; and when it dies, the
worker lives.
"""

import logging
import multiprocessing
import os
import signal
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

from whyrec.config import Config
from whyrec.errors import Unavailable
from whyrec.jobs.attempts import Failed, Interrupted, JobStage, Outcome, Succeeded, execute
from whyrec.jobs.processes import run_child
from whyrec.store import jobs
from whyrec.store.database import Store
from whyrec.store.jobs import Job

MAX_ATTEMPTS = 3
_REPORT_SECONDS = 0.25
_RETRY_SECONDS = 1.0

log = logging.getLogger(__name__)

# The libraries load once, in a server that forks for each job. The worker has threads, so it cannot fork safely itself.
_processes = multiprocessing.get_context("forkserver")


def _execute(config: Config, job: Job, worker: Connection) -> None:
    execute(config, job, worker.send)


@dataclass(frozen=True)
class Runner:
    store: Store
    worker: str
    stopping: threading.Event

    def run_waiting(self) -> None:
        """Run jobs until none is to be had. An idle worker only reads, and so holds up no writer."""
        while not self.stopping.is_set() and jobs.unfinished_ids(self.store):
            if not (job := jobs.claim(self.store, self.worker)):
                return
            log.info("Job started.", extra={"facts": {"job": job.id, "kind": job.kind, "attempt": job.attempts}})
            outcome = self._attempt(job) if _may_start(job, job.attempts) else _given_up("its worker stopped answering")
            while not self._recorded(job, outcome) and not self.stopping.wait(_RETRY_SECONDS):
                pass

    def _attempt(self, job: Job) -> Outcome | None:
        """None if this worker was told to stop."""
        _processes.set_forkserver_preload(["whyrec.jobs.preloaded"])
        os.environ["PYTHONSAFEPATH"] = "1"  # or the fork server would look for modules in the current folder first
        messages, sender = _processes.Pipe(duplex=False)
        with messages:
            process = _processes.Process(target=run_child, args=(_execute, self.store.config, job, sender))
            with sender:
                process.start()
            try:
                return self._follow(job, messages)
            except EOFError:
                process.join()
                return Interrupted(_death(process.exitcode or 0))
            finally:
                process.kill()
                process.join()

    def _follow(self, job: Job, messages: Connection) -> Outcome | None:
        stage = JobStage("starting", 0.0)
        while not self.stopping.is_set():
            report_at = time.monotonic() + _REPORT_SECONDS
            while (left := report_at - time.monotonic()) > 0 and messages.poll(left):
                message: JobStage | Outcome = messages.recv()
                if not isinstance(message, JobStage):
                    return message
                stage = message
            with suppress(Unavailable):  # mining needs no database, so it goes on
                if not jobs.report(self.store, job.id, self.worker, stage.name, stage.share):
                    break
        return None

    def _recorded(self, job: Job, outcome: Outcome | None) -> bool:
        """False while the database is away. Nothing changes if the job is no longer this worker's."""
        try:
            match outcome:
                case Succeeded(result):
                    jobs.succeed(self.store, job.id, self.worker, result)
                case Failed(error):
                    jobs.fail(self.store, job.id, self.worker, error)
                case Interrupted(cause) if not self.stopping.is_set():
                    log.warning("Job interrupted: %s.", cause, extra={"facts": {"job": job.id}})
                    if _may_start(jobs.get(self.store, job.id), job.attempts + 1):
                        return True
                    jobs.fail(self.store, job.id, self.worker, _given_up(cause).error)
                case _:
                    jobs.hand_back(self.store, job.id, self.worker)
            log.info("Job ended.", extra={"facts": {"job": job.id, "status": jobs.get(self.store, job.id).status}})
        except Unavailable:
            return False
        return True


def _may_start(job: Job, attempt: int) -> bool:
    """A job that has stored its work gets one start more, to report its result."""
    return attempt <= MAX_ATTEMPTS + job.sealed


def _death(exit_code: int) -> str:
    if exit_code == -signal.SIGKILL:
        return "its process was killed, which most often means that memory ran out"
    if exit_code < 0:
        return f"its process was ended by {signal.Signals(-exit_code).name}"
    return f"its process exited with code {exit_code}"


def _given_up(cause: str) -> Failed:
    return Failed(f"The job was started {MAX_ATTEMPTS} times and never finished. The last time, {cause}.")
