"""Seeing a job through, each attempt in a process of its own.

A process can be ended at any moment, even inside a kernel; it gives all its memory back; and when it dies, the
worker lives.
"""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from whyrec.config import Config
from whyrec.errors import Unavailable
from whyrec.jobs.outcomes import Failed, Interrupted, Outcome, Stage, Succeeded
from whyrec.jobs.processes import run_child
from whyrec.store import jobs
from whyrec.store.database import Store
from whyrec.store.jobs import Job

Result = TypeVar("Result")

MAX_ATTEMPTS = 3
_REPORT_SECONDS = 0.25
_RETRY_SECONDS = 1.0

log = logging.getLogger(__name__)

# The libraries load once, in a server that forks for each job. The worker has threads, so it cannot fork safely itself.
_processes = multiprocessing.get_context("forkserver")


def scratch_folder(config: Config) -> Path:
    """Holds a folder for each running attempt, whose name starts with the job's id and a dot."""
    return config.home / "scratch"


def _prepare_fork_server() -> None:
    _processes.set_forkserver_preload(["whyrec.jobs.preloaded"])
    os.environ["PYTHONSAFEPATH"] = "1"  # or it would look for `app` in the current folder first


def _execute(config: Config, job: Job, scratch: Path, worker: Connection) -> None:
    from whyrec.jobs.execution import execute

    execute(config, job, scratch, worker.send)


@dataclass(frozen=True)
class Runner:
    store: Store
    worker: str
    stopping: threading.Event

    def run(self, job_id: str) -> None:
        """Returns when the job has finished, is another worker's, or has been handed back at shutdown."""
        with suppress(Unavailable):  # a job that stays unfinished is enqueued again
            self._record(job_id, self._outcome(job_id))

    def _outcome(self, job_id: str) -> Succeeded | Failed | None:
        """None if this worker is to let go of the job."""
        cause = "its worker stopped answering"
        while not self.stopping.is_set():
            job = self._patiently(lambda: jobs.start(self.store, job_id, self.worker))
            if job is None:
                break
            if job.attempts > MAX_ATTEMPTS:
                return _given_up(cause)
            log.info("Job started.", extra={"facts": {"job": job.id, "kind": job.kind, "attempt": job.attempts}})
            outcome = self._attempt(job)
            if not isinstance(outcome, Interrupted):
                return outcome
            cause = outcome.cause
            log.warning("Job interrupted: %s.", cause, extra={"facts": {"job": job.id}})
            if job.attempts == MAX_ATTEMPTS and not self.stopping.is_set():
                return _given_up(cause)
        return None

    def _attempt(self, job: Job) -> Outcome | None:
        """None if this worker was told to stop."""
        config = self.store.config
        scratch_folder(config).mkdir(mode=0o700, exist_ok=True)
        _prepare_fork_server()
        messages, sender = _processes.Pipe(duplex=False)
        with messages, TemporaryDirectory(prefix=f"{job.id}.", dir=scratch_folder(config)) as scratch:
            process = _processes.Process(target=run_child, args=(_execute, config, job, Path(scratch), sender))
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
        stage = Stage("starting", 0.0)
        while not self.stopping.is_set():
            report_at = time.monotonic() + _REPORT_SECONDS
            while (left := report_at - time.monotonic()) > 0 and messages.poll(left):
                message: Stage | Outcome = messages.recv()
                if not isinstance(message, Stage):
                    return message
                stage = message
            with suppress(Unavailable):  # mining needs no database, so it goes on
                if not jobs.report(self.store, job.id, self.worker, stage.name, stage.share):
                    break
        return None

    def _record(self, job_id: str, outcome: Succeeded | Failed | None) -> None:
        """Changes nothing if the job is no longer this worker's."""
        match outcome:
            case Succeeded(result):
                self._patiently(lambda: jobs.succeed(self.store, job_id, self.worker, result))
            case Failed(error):
                self._patiently(lambda: jobs.fail(self.store, job_id, self.worker, error))
            case _:
                jobs.hand_back(self.store, job_id, self.worker)
        log.info("Job ended.", extra={"facts": {"job": job_id, "status": jobs.get(self.store, job_id).status}})

    def _patiently(self, query: Callable[[], Result]) -> Result:
        while True:
            try:
                return query()
            except Unavailable:
                if self.stopping.wait(_RETRY_SECONDS):
                    raise


def _death(exit_code: int) -> str:
    if exit_code == -signal.SIGKILL:
        return "its process was killed, which most often means that memory ran out"
    if exit_code < 0:
        return f"its process was ended by {signal.Signals(-exit_code).name}"
    return f"its process exited with code {exit_code}"


def _given_up(cause: str) -> Failed:
    return Failed(f"The job was started {MAX_ATTEMPTS} times and never finished. The last time, {cause}.")
