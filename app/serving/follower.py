"""The chores that keep a serving replica up to date. They are several, so that a slow load delays no revoked key."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Self

from whyrec.errors import Unavailable
from whyrec.jobs.chores import Chore, repeat
from whyrec.logs import log_failure
from whyrec.patience import patience_of
from whyrec.serving.replica import Replica
from whyrec.store import cache

_PROBE_SECONDS = 0.5
_POLL_SECONDS = 0.2
_TURN_SECONDS = 0.05
_COUNT_SECONDS = 1.0
_PATIENCE = 10.0
_LAST_PATIENCE = 2.0

log = logging.getLogger(__name__)


class Follower:
    """Runs while it is entered. Readiness and the metrics report on every chore that was started through `repeat`."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._stopping = threading.Event()
        self._swept = -1
        self.chores: list[Chore] = []

    def __enter__(self) -> Self:
        self.repeat("Probing the database", self._replica.store.probe, _PROBE_SECONDS)
        self._following = self.repeat("Following the database", self._follow, 0)
        self.repeat("Loading models", self._load, _TURN_SECONDS)
        self.repeat("Counting live events", self._replica.count_events, _TURN_SECONDS)
        self.repeat("Writing receipts", self._replica.receipts.flush, _TURN_SECONDS)
        self.repeat("Writing participants", self._replica.placements.roster.flush, _TURN_SECONDS)
        self.repeat("Counting lists", self._replica.traffic.flush, _COUNT_SECONDS)
        return self

    def repeat(self, what: str, work: Callable[[], object], rest: float) -> Chore:
        self.chores.append(repeat(what, work, rest, self._stopping, _PATIENCE))
        return self.chores[-1]

    @property
    def is_blind(self) -> bool:
        """Whether a fault of this process, and no outage, keeps it from seeing changes such as a revoked key."""
        failure = self._following.failure
        return failure is not None and not issubclass(failure, Unavailable)

    def _follow(self) -> None:
        self._replica.refresh()
        self._replica.store.redis.wait_for_change(_POLL_SECONDS)

    def _load(self) -> None:
        replica = self._replica
        replica.load_active()
        if (revision := replica.snapshot.revision) != self._swept:
            replica.users.follow(replica.snapshot)
            cache.sweep(replica.store)
            self._swept = revision

    def __exit__(self, *error: object) -> None:
        self._stopping.set()
        deadline = time.monotonic() + (_LAST_PATIENCE if self._replica.store.away else _PATIENCE)
        for chore in self.chores:
            chore.join(max(0, deadline - time.monotonic()))
        try:
            with patience_of(_LAST_PATIENCE):
                self._replica.flush()
        except Unavailable as failure:
            log_failure(log, "The last receipts and counts are lost.", failure)
