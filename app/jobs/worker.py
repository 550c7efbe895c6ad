"""The worker: runs jobs, fires schedules, takes over from dead workers, and tidies up."""

import logging
import os
import secrets
import shutil
import socket
from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta

from whyrec.config import Config
from whyrec.durations import seconds
from whyrec.errors import Unavailable
from whyrec.jobs.chores import repeat
from whyrec.jobs.durable import DurableQueue, durable_queue
from whyrec.jobs.processes import stop_signals
from whyrec.jobs.runner import MAX_ATTEMPTS, Runner, scratch_folder
from whyrec.jobs.schedules import fire_due
from whyrec.jobs.upkeep import run_upkeep
from whyrec.store import jobs, uploads, workers
from whyrec.store.database import Store
from whyrec.store.records import now

JOB_RETENTION = timedelta(days=30)
UPLOAD_RETENTION = timedelta(hours=1)
_BEATS_PER_TIMEOUT = 5
_DISPATCH_SECONDS = 0.25
_SCHEDULE_SECONDS = 5.0
_UPKEEP_SECONDS = 600.0

log = logging.getLogger(__name__)


def run_worker(config: Config) -> None:
    """Works until SIGINT or SIGTERM, and then hands back the job that it has."""
    name = f"{socket.gethostname()}/{os.getpid()}/{secrets.token_hex(4)}"
    beat_seconds = seconds(config.worker_timeout) / _BEATS_PER_TIMEOUT
    with stop_signals() as stopping, Store.open(config) as store:
        pulse = Pulse(store, name)
        pulse.beat()
        heart = repeat("The heartbeat", pulse.beat, beat_seconds, stopping)
        with durable_queue(store, name, Runner(store, name, stopping).run, MAX_ATTEMPTS) as queue:
            repeat("Dispatching jobs", lambda: _dispatch(store, queue), _DISPATCH_SECONDS, stopping)
            repeat("Firing schedules", lambda: fire_due(store), _SCHEDULE_SECONDS, stopping)
            repeat("Upkeep", lambda: tidy(store), _UPKEEP_SECONDS, stopping)
            repeat("Tidying the queue", queue.forget_finished, _UPKEEP_SECONDS, stopping)
            log.info("Worker started.", extra={"facts": {"worker": name}})
            stopping.wait()
        heart.join()
        with suppress(Unavailable):
            workers.forget(store, name)
        log.info("Worker stopped.", extra={"facts": {"worker": name}})


class Pulse:
    """Strikes a worker off the list once it has missed several of our own beats.

    Counting beats instead of seconds needs no agreement between clocks, and an outage of the database, which silences
    everyone, counts against no one.
    """

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._name = name
        self._last_beats: dict[str, datetime] = {}
        self._missed: Counter[str] = Counter()

    def beat(self) -> None:
        beats = workers.beat(self._store, self._name)
        silent = [name for name, beat in beats.items() if self._last_beats.get(name) == beat]
        self._missed = Counter({name: self._missed[name] + 1 for name in silent})
        self._last_beats = beats
        for name in silent:
            if self._missed[name] >= _BEATS_PER_TIMEOUT:
                workers.forget(self._store, name)


def _dispatch(store: Store, queue: DurableQueue) -> None:
    if job_ids := jobs.runnable_ids(store):
        queue.enqueue_missing(job_ids)
        # A worker is listed before it takes a job, so the list must be read second.
        if dead := queue.busy_workers() - workers.listed(store):
            log.warning("Passing on the jobs of silent workers.", extra={"facts": {"workers": sorted(dead)}})
            queue.recover(dead)


def tidy(store: Store) -> None:
    """Safe to run on several workers at once."""
    uploads.sweep(store, now() - UPLOAD_RETENTION)
    jobs.prune(store, now() - JOB_RETENTION)
    folders = list(scratch_folder(store.config).glob("*"))
    running = jobs.unfinished_ids(store)
    for folder in folders:
        if folder.name.partition(".")[0] not in running:
            shutil.rmtree(folder, ignore_errors=True)
    run_upkeep(store)
