"""What one process holds in memory, so that it can recommend without asking the database."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from whyrec.config import Config
from whyrec.errors import Conflict, Gone
from whyrec.serving.loading import Loader
from whyrec.serving.model import LoadedVersion, ServedModel
from whyrec.serving.receipts import ReceiptWriter
from whyrec.serving.stock import Stock
from whyrec.serving.trends import Trends
from whyrec.serving.users import Past, Users
from whyrec.store import items, keys, models, snapshots, versions
from whyrec.store.database import Store
from whyrec.store.errors import Damaged
from whyrec.store.names import DEFAULT
from whyrec.store.snapshots import Snapshot
from whyrec.store.versions import Version

Wanted = tuple[str, int | None]  # a model, and a version or None for the active one


class Replica:
    """Safe to share between threads. Readers take no lock, as what they read is replaced whole and never changed.

    It learns of changes when `refresh` is called, and swaps versions when `load_active` is: see `Follower`.
    """

    def __init__(self, store: Store, config: Config) -> None:
        self.store, self.config = store, config
        self.snapshot: Snapshot = snapshots.take(store)
        self.users, self.trends, self.receipts = Users(store), Trends(store), ReceiptWriter(store)
        self._loader = Loader(store)
        self._served: dict[Wanted, ServedModel] = {}
        self._stocks: dict[str, Stock] = {}
        self._changing = threading.RLock()

    def scopes_of(self, secret: str) -> frozenset[str] | None:
        return self.snapshot.keys.get(keys.digest(secret))

    def serving(self) -> dict[str, int]:
        """The version that answers for each loaded model."""
        return {name: model.version for (name, number), model in self._served.items() if number is None}

    def at_hand(self, name: str, number: int | None) -> ServedModel | None:
        """`model`, if that needs no waiting."""
        model = self._served.get((name, number))
        return model if model and time.time() < model.expires else None

    def model(self, name: str = DEFAULT, number: int | None = None) -> ServedModel:
        """A version of a model, by default the active one, with today's stock and blocks."""
        if model := self.at_hand(name, number):
            return model
        if expired := self._served.get((name, number)):
            return self._serve((name, number), expired.loaded)
        return self._serve((name, number), self._load(name, number))

    def pasts(self, dataset: str, users: Sequence[str]) -> list[Past]:
        return self.users.pasts(self.snapshot.datasets.get(dataset), users, live=not self.store.away)

    def refresh(self) -> None:
        """Take up changes to keys, stock, blocks and erased users."""
        if snapshots.poll(self.store) == self.snapshot.revision:
            return
        with self._changing:
            snapshot = snapshots.take(self.store)
            in_use = {snapshot.models[name].dataset for name, _ in self._served if name in snapshot.models}
            self._stocks = {dataset: self._stock(snapshot, dataset) for dataset in in_use}
            self._served = {
                wanted: self._dressed(snapshot, model.loaded, model)
                for wanted, model in self._served.items()
                if _goes_on(snapshot, wanted, model)
            }
            self.snapshot = snapshot
            self._loader.keep_only({one.catalog for ready in snapshot.versions.values() for one in ready.values()})

    def load_active(self) -> None:
        """Swap in each model's active version. Until that is warm, and if it is damaged, the one before serves on."""
        for name in self.snapshot.models:
            with suppress(Damaged, Gone):
                self._swap(name)

    def activate(self, name: str, number: int, replacing: int | None = None) -> Version:
        version = versions.activate(self.store, name, number, replacing)
        self.refresh()
        self._swap(name)
        return version

    def roll_back(self, name: str, number: int | None = None, replacing: int | None = None) -> Version:
        version = versions.roll_back(self.store, name, number, replacing)
        self.refresh()
        self._swap(name)
        return version

    def _swap(self, name: str) -> None:
        while active := _active(self.snapshot, name):
            served = self._served.get((name, None))
            if served and served.loaded.catalog == active.catalog:
                return
            loaded = self._loader.load(active, warm=True) if served else self._load(name, None, warm=True)
            for block in self.snapshot.blocks.get(name, ()):
                loaded.rules_under(block)  # found here, they do not hold up the lock
            with self._changing:
                # Another version may have been activated while this one was loading.
                latest = _active(self.snapshot, name)
                if latest and latest.catalog == active.catalog:
                    self._serve((name, None), loaded, replacing=True)
                    return

    def _load(self, name: str, number: int | None, warm: bool = False) -> LoadedVersion:
        if self._ready(name, number) is None:
            self.refresh()
        version = self._ready(name, number) or versions.get(self.store, name, number)
        try:
            return self._loader.load(version, warm)
        except Damaged:
            before = None if number else models.get(self.store, name).previous_version
            if before and (previous := self._ready(name, before)):
                return self._loader.load(previous, warm)
            raise

    def _ready(self, name: str, number: int | None) -> Version | None:
        return self.snapshot.versions.get(name, {}).get(number) if number else _active(self.snapshot, name)

    def _serve(self, wanted: Wanted, loaded: LoadedVersion, replacing: bool = False) -> ServedModel:
        with self._changing:
            if wanted[0] not in self.snapshot.models:
                raise Conflict(f"Model {wanted[0]!r} was changed during this request. Try again.")
            earlier = self._served.get(wanted)
            dataset = self.snapshot.models[wanted[0]].dataset
            self._stocks[dataset] = self._stock(self.snapshot, dataset)
            model = self._dressed(self.snapshot, earlier.loaded if earlier and not replacing else loaded, earlier)
            self._served = self._served | {wanted: model}
            return model

    def _stock(self, snapshot: Snapshot, dataset: str) -> Stock:
        state, stock = snapshot.datasets[dataset], self._stocks.get(dataset, Stock())
        if stock.revision < state.created_revision:
            revision = max(state.created_revision, state.items_revision)
            return Stock().with_rows(items.changed(self.store, dataset), revision)
        if stock.revision >= state.items_revision:
            return stock
        return stock.with_rows(items.changed(self.store, dataset, stock.revision), state.items_revision)

    def _dressed(self, snapshot: Snapshot, loaded: LoadedVersion, earlier: ServedModel | None) -> ServedModel:
        dataset = snapshot.models[loaded.model].dataset
        blocks = snapshot.blocks.get(loaded.model, [])
        stock, now = self._stocks[dataset], time.time()
        is_same = earlier and earlier.loaded is loaded and earlier.stock is stock and earlier.blocks == blocks
        if earlier and is_same and now < earlier.expires:
            return earlier
        return ServedModel(loaded, dataset, stock, blocks, now, earlier)


def _active(snapshot: Snapshot, name: str) -> Version | None:
    model = snapshot.models.get(name)
    return snapshot.versions.get(name, {}).get(model.active_version or 0) if model else None


def _goes_on(snapshot: Snapshot, wanted: Wanted, model: ServedModel) -> bool:
    name, number = wanted
    if number is None:
        return _active(snapshot, name) is not None
    version = snapshot.versions.get(name, {}).get(number)
    return version is not None and version.catalog == model.loaded.catalog
