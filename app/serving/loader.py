"""Versions in memory. Each is checked before anything is served from it."""

import logging
import threading
import time
from collections.abc import Container

import numpy as np

from whyrec.errors import Gone, Unavailable
from whyrec.model.history import History
from whyrec.model.live import LiveRules
from whyrec.model.model import Model
from whyrec.rfer.index import Index
from whyrec.store import catalogs
from whyrec.store.database import Store
from whyrec.store.errors import Damaged
from whyrec.store.versions import Version

_RETRY_SECONDS = 30.0

log = logging.getLogger(__name__)


class Loader:
    """Knows versions by their catalogs, as a model that is deleted and trained again repeats its numbers."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._loaded: dict[str | None, Index] = {}
        self._damaged: dict[str | None, tuple[float, str]] = {}  # when to try again, and the cause
        self._locks: dict[str | None, threading.Lock] = {}

    def load(self, version: Version, warm: bool) -> Index:
        """Warming is for a version that is loaded ahead of its first request."""
        catalog = version.catalog
        with self._store.holding(self._locks.setdefault(catalog, threading.Lock())):
            if (loaded := self._loaded.get(catalog)) is not None:
                return loaded
            retry_at, cause = self._damaged.get(catalog, (0.0, ""))
            if time.monotonic() < retry_at:
                raise Damaged(cause)
            try:
                loaded = catalogs.load(self._store, version)
                if warm:
                    _warm(Model(loaded, version.strategy))
            except (Gone, Unavailable):
                raise
            except Exception as error:
                # Whatever the fault is, it must stop neither the version before nor other models.
                name = f"Version {version.number} of model {version.model!r}"
                cause = str(error) if isinstance(error, Damaged) else f"{name} cannot be loaded. The log has the cause."
                log.error("%s", cause, exc_info=not isinstance(error, Damaged))
                self._damaged[catalog] = time.monotonic() + _RETRY_SECONDS, cause
                raise Damaged(cause) from error
            self._loaded[catalog] = loaded
            return loaded

    def keep_only(self, wanted: Container[str | None]) -> None:
        for known in (self._loaded, self._damaged, self._locks):
            for catalog in [catalog for catalog in list(known) if catalog not in wanted]:
                known.pop(catalog, None)


def _warm(model: Model) -> None:
    """Make one whole answer and one explanation, which loads or compiles every kernel on the way."""
    history = [model.index.vocabulary[code] for code in model.index.fill[:1]]
    model.recommend(history)
    model.explain(model.index.vocabulary[0], history)
    if model.index.trust:
        ones = np.ones(1, np.float32)
        rules = LiveRules([""], np.zeros(1, np.uint32), ones, np.ones((1, 3), np.int64), ones)
        rules.additions(model.profiles(model.encoded(History(history), 0)))
