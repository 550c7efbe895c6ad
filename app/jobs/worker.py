"""The worker: runs jobs, fires schedules and retrainings, takes over from dead workers, and tidies up."""

import logging
import os
import secrets
import socket
from collections import Counter
from contextlib import suppress
from datetime import datetime

from whyrec.config import Config
from whyrec.durations import seconds
from whyrec.errors import Unavailable
from whyrec.jobs.chores import repeat
from whyrec.jobs.processes import stop_signals
from whyrec.jobs.queue import fire_due
from whyrec.jobs.runner import Runner
from whyrec.jobs.upkeep import run_upkeep
from whyrec.patience import patience_of
from whyrec.store import retraining, workers
from whyrec.store.database import Store

_BEATS_PER_TIMEOUT = 5
_CLAIM_SECONDS = 0.25
_STOP_SECONDS = 5.0
_PATIENCE = 10.0  # so that a frozen database cannot outlast the time that a stop is given
_SCHEDULE_SECONDS = 5.0
_RETRAIN_SECONDS = 60.0
_UPKEEP_SECONDS = 600.0

log = logging.getLogger(__name__)


def run_worker(config: Config) -> None:
    """Works until SIGINT or SIGTERM, and then hands back the job that it has."""
    name = f"{socket.gethostname()}/{os.getpid()}/{secrets.token_hex(4)}"
    beat_seconds = seconds(config.worker_timeout) / _BEATS_PER_TIMEOUT
    with stop_signals() as stopping, Store.open(config) as store:
        pulse = Pulse(store, name)
        pulse.beat()
        heart = repeat("The heartbeat", pulse.beat, beat_seconds, stopping, _PATIENCE)
        runner = repeat("Running jobs", Runner(store, name, stopping).run_waiting, _CLAIM_SECONDS, stopping, _PATIENCE)
        repeat("Firing schedules", lambda: fire_due(store), _SCHEDULE_SECONDS, stopping)
        repeat("Automatic retraining", lambda: retraining.queue_due(store), _RETRAIN_SECONDS, stopping)
        repeat("Upkeep", lambda: run_upkeep(store), _UPKEEP_SECONDS, stopping)
        log.info("Worker started.", extra={"facts": {"worker": name}})
        stopping.wait()
        runner.join(_STOP_SECONDS)
        heart.join()
        with suppress(Unavailable), patience_of(1.0):
            workers.forget(store, name)
        log.info("Worker stopped.", extra={"facts": {"worker": name}})


class Pulse:
    """Strikes a worker off the list once it has missed several of our own beats, which frees its job.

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
                log.warning("A silent worker is given up.", extra={"facts": {"worker": name}})
                workers.forget(self._store, name)
