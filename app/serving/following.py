"""The threads that keep a serving replica up to date. There are three, so that a slow load delays no revoked key."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from whyrec.errors import Unavailable
from whyrec.jobs.chores import repeat
from whyrec.logs import log_failure
from whyrec.serving.replica import Replica
from whyrec.store import cache

_POLL_SECONDS = 0.2
_TURN_SECONDS = 0.05

log = logging.getLogger(__name__)


@contextmanager
def following(replica: Replica) -> Iterator[None]:
    stopping = threading.Event()
    swept = -1

    def poll() -> None:
        try:
            replica.refresh()
            replica.database_away = False
        except Unavailable:
            replica.database_away = True
            raise

    def load() -> None:
        nonlocal swept
        replica.load_active()
        if (revision := replica.snapshot.revision) != swept:
            replica.users.follow(replica.snapshot)
            cache.sweep(replica.store)
            swept = revision

    threads = [
        repeat("Following the database", poll, lambda: replica.store.redis.wait_for_change(_POLL_SECONDS), stopping),
        repeat("Loading models", load, _TURN_SECONDS, stopping),
        repeat("Writing receipts", replica.receipts.flush, _TURN_SECONDS, stopping),
    ]
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join()
        try:
            replica.receipts.flush()
        except Unavailable as error:
            log_failure(log, "The last receipts are lost.", error)
