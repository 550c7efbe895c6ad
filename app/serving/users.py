"""Users' histories, imported and live."""

import threading
from collections.abc import Sequence

from app.store.database import Store
from app.store.histories import Histories
from app.store.snapshots import DatasetState, Snapshot

MAX_PAST = 1_000


class Users:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._opened: dict[str, tuple[object, Histories]] = {}
        self._opening = threading.Lock()

    def histories(self, dataset: DatasetState | None, users: Sequence[str]) -> list[list[str]]:
        if dataset is None:
            return [[] for _ in users]
        return [self._open(dataset).of(user, MAX_PAST) for user in users]

    def follow(self, snapshot: Snapshot) -> None:
        """Map the models' datasets before a request has to wait for that, and let go of the others."""
        in_use = {model.dataset for model in snapshot.models.values()}
        self._opened = {name: opened for name, opened in self._opened.copy().items() if name in in_use}
        for name in in_use:
            self._open(snapshot.datasets[name])

    def _open(self, dataset: DatasetState) -> Histories:
        content = dataset.bundles, dataset.hidden_users
        opened = self._opened.get(dataset.name)
        if opened is None or opened[0] != content:
            with self._opening:
                opened = self._opened[dataset.name] = content, Histories(self._store, dataset)
        return opened[1]
