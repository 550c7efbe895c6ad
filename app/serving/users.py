"""Users' histories, imported and live."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from whyrec.errors import Unavailable
from whyrec.model.history import NO_HISTORY, History
from whyrec.store.database import Store
from whyrec.store.histories import DatasetHistories
from whyrec.store.snapshots import DatasetState, Snapshot


class Visitor(NamedTuple):
    user: str | None
    session: str | None = None


class Past(NamedTuple):
    history: History = NO_HISTORY
    is_partial: bool = False  # the database was away, so live events are missing


NO_PAST = Past()


class Users:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._opened: dict[str, DatasetHistories] = {}
        self._opening = threading.Lock()

    def are_at_hand(self, dataset: DatasetState | None) -> bool:
        """Whether `pasts` needs no waiting."""
        opened = self._opened.get(dataset.name) if dataset else None
        return opened is not None and opened.state is dataset and self._store.embedded

    def pasts(self, dataset: DatasetState | None, visitors: Sequence[Visitor]) -> list[Past]:
        """Without an answer from the database, they rest on the imports that are open."""
        if dataset is None:
            return [NO_PAST] * len(visitors)
        with suppress(Unavailable), self._store.briefly():
            return [Past(History.of(found)) for found in self._open(dataset).timelines(visitors)]
        if (opened := self._current(dataset)) is None:
            return [Past(NO_HISTORY, True)] * len(visitors)
        return [Past(History.of(found), True) for found in opened.timelines(visitors, live=False)]

    def everyone(self, dataset: DatasetState) -> list[str]:
        return self._open(dataset).users()

    def follow(self, snapshot: Snapshot) -> None:
        """Map the models' datasets before a request has to wait for that, and let go of the others."""
        in_use = {model.dataset for model in snapshot.models.values()}
        self._opened = {name: opened for name, opened in self._opened.copy().items() if name in in_use}
        for name in in_use:
            self._open(snapshot.datasets[name]).warm()

    def _open(self, dataset: DatasetState) -> DatasetHistories:
        if opened := self._current(dataset):
            return opened
        with self._store.holding(self._opening):
            earlier = self._opened.get(dataset.name)
            opened = self._opened[dataset.name] = self._current(dataset) or DatasetHistories(
                self._store, dataset, earlier
            )
            return opened

    def _current(self, dataset: DatasetState) -> DatasetHistories | None:
        opened = self._opened.get(dataset.name)
        if opened is None or (opened.state is not dataset and not opened.state.has_rows_of(dataset)):
            return None
        opened.state = dataset
        return opened
