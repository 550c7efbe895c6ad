"""What one process holds in memory, so that it can recommend without asking the database."""

import threading
from collections.abc import Sequence
from contextlib import suppress

from whyrec.config import Config
from whyrec.errors import Conflict, Gone, Unavailable
from whyrec.model.blocks import Blocks
from whyrec.model.inventory import Stock
from whyrec.rfer.index import Index
from whyrec.serving.live import LiveCounter
from whyrec.serving.loader import Loader
from whyrec.serving.model import ServedModel, rule_blocks
from whyrec.serving.placements import AnyRequest, Placements
from whyrec.serving.receipts import ReceiptBook
from whyrec.serving.traffic import TrafficBook
from whyrec.serving.users import Past, Users, Visitor
from whyrec.store import items, keys, models, snapshots, versions
from whyrec.store.database import Store
from whyrec.store.errors import Damaged
from whyrec.store.grants import Grant
from whyrec.store.names import DEFAULT
from whyrec.store.snapshots import Snapshot
from whyrec.store.versions import Version

Wanted = tuple[str, int | None]  # a model, and a version or None for the active one


class Replica:
    """Safe to share between threads. Readers take no lock: a model is replaced whole, or takes up a change in place.

    It learns of changes when `refresh` is called, and swaps versions when `load_active` is: see `Follower`.
    """

    def __init__(self, store: Store, config: Config) -> None:
        self.store, self.config = store, config
        self.snapshot: Snapshot = snapshots.take(store)
        self.users, self.live, self.receipts = Users(store), LiveCounter(store), ReceiptBook(store)
        self.placements, self.traffic = Placements(store), TrafficBook(store)
        self._loader = Loader(store)
        self._served: dict[Wanted, ServedModel] = {}
        self._stocks: dict[str, Stock] = {}
        self._changing = threading.RLock()

    def grant_of(self, secret: str) -> Grant | None:
        return self.snapshot.keys.get(keys.digest(secret))

    def renewed(self, grant: Grant) -> Grant:
        """With the models and datasets that the key has gained in the last moments, if the database answers."""
        with suppress(Unavailable), self.store.briefly():
            self.refresh()
        return self.snapshot.keys.get(grant.digest, grant)

    def serving(self) -> dict[str, int]:
        """The version that answers for each loaded model."""
        return {name: model.version for (name, number), model in self._served.items() if number is None}

    def at_hand(self, name: str, number: int | None) -> ServedModel | None:
        """`model`, if that needs no waiting."""
        return self._served.get((name, number))

    def model(self, name: str = DEFAULT, number: int | None = None) -> ServedModel:
        """A version of a model, by default the active one, with today's stock and blocks."""
        return self.at_hand(name, number) or self._serve((name, number), *self._load(name, number))

    def pasts(self, dataset: str, visitors: Sequence[Visitor]) -> list[Past]:
        return self.users.pasts(self.snapshot.datasets.get(dataset), visitors)

    def placed(self, request: AnyRequest, counted: bool = False) -> AnyRequest:
        """The request with the options of its placement, if it names one."""
        if request.placement is None:
            return request
        if request.placement not in self.snapshot.placements:
            with suppress(Unavailable), self.store.briefly():
                self.refresh()  # it may have been saved a moment ago, through another process
        return self.placements.applied(self.snapshot, request, counted)

    def flush(self) -> None:
        """Write what this process has noted of its answers."""
        self.placements.roster.flush()
        self.receipts.flush()
        self.traffic.flush()

    def count_events(self) -> None:
        self.live.follow(self.snapshot, set(self._served.values()))

    def refresh(self) -> None:
        """Take up changes to keys, stock, blocks, placements and erased users."""
        if snapshots.poll(self.store) == self.snapshot.revision:
            return
        with self.store.holding(self._changing):
            snapshot = snapshots.take(self.store)
            in_use = {snapshot.models[name].dataset for name, _ in self._served if name in snapshot.models}
            self._stocks = {dataset: self._stock(snapshot, dataset) for dataset in in_use}
            served: dict[Wanted, ServedModel] = {}
            for wanted, model in self._served.items():
                if _goes_on(snapshot, wanted, model):
                    served[wanted] = self._model(snapshot, model.stored, model.index, [model, *served.values()])
            self._served = served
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
            if served and served.catalog == active.catalog:
                return
            version, index = (active, self._loader.load(active, True)) if served else self._load(name, None, warm=True)
            blocks = Blocks(index, rule_blocks(self.snapshot.blocks.get(name, ())))  # found here, they hold up no lock
            with self.store.holding(self._changing):
                # Another version may have been activated while this one was loading.
                latest = _active(self.snapshot, name)
                if latest and latest.catalog == active.catalog:
                    self._serve((name, None), version, index, blocks, replacing=True)
                    return

    def _load(self, name: str, number: int | None, warm: bool = False) -> tuple[Version, Index]:
        if self.ready(name, number) is None:
            self.refresh()
        version = self.ready(name, number) or versions.get(self.store, name, number)
        try:
            return version, self._loader.load(version, warm)
        except Damaged:
            before = None if number else models.get(self.store, name).previous_version
            if before and (previous := self.ready(name, before)):
                return previous, self._loader.load(previous, warm)
            raise

    def ready(self, name: str, number: int | None) -> Version | None:
        return self.snapshot.versions.get(name, {}).get(number) if number else _active(self.snapshot, name)

    def _serve(
        self, wanted: Wanted, version: Version, index: Index, blocks: Blocks | None = None, replacing: bool = False
    ) -> ServedModel:
        with self.store.holding(self._changing):
            if wanted[0] not in self.snapshot.models:
                raise Conflict(f"Model {wanted[0]!r} was changed during this request. Try again.")
            if not replacing and (earlier := self._served.get(wanted)):
                return earlier
            dataset = self.snapshot.models[wanted[0]].dataset
            self._stocks[dataset] = self._stock(self.snapshot, dataset)
            model = self._model(self.snapshot, version, index, list(self._served.values()), blocks)
            self._served = self._served | {wanted: model}
            return model

    def _stock(self, snapshot: Snapshot, dataset: str) -> Stock:
        """The dataset's stock, brought up to date together with the models that share it."""
        state, stock = snapshot.datasets[dataset], self._stocks.get(dataset)
        if stock is None or stock.revision < state.created_revision:
            return Stock(items.changed(self.store, dataset), max(state.created_revision, state.items_revision))
        if stock.revision < state.items_revision:
            rows = items.changed(self.store, dataset, stock.revision)
            self.receipts.seal()
            stock.update(rows)
            for model in {model for model in self._served.values() if model.stock is stock}:
                model.inventory.update(row.item for row in rows)
            stock.revision = state.items_revision
        return stock

    def _model(
        self, snapshot: Snapshot, version: Version, index: Index, built: list[ServedModel], blocks: Blocks | None = None
    ) -> ServedModel:
        """A version with the snapshot's stock and blocks. One that is already `built` for that stock serves on."""
        dataset = snapshot.models[version.model].dataset
        stock = self._stocks[dataset]
        same = (model for model in built if model.catalog == version.catalog and model.stock is stock)
        model = next(same, None) or ServedModel(version, index, dataset, stock)
        model.obey(snapshot.blocks.get(version.model, ()), blocks)
        return model


def _active(snapshot: Snapshot, name: str) -> Version | None:
    model = snapshot.models.get(name)
    return snapshot.versions.get(name, {}).get(model.active_version or 0) if model else None


def _goes_on(snapshot: Snapshot, wanted: Wanted, model: ServedModel) -> bool:
    name, number = wanted
    if number is None:
        return _active(snapshot, name) is not None
    version = snapshot.versions.get(name, {}).get(number)
    return version is not None and version.catalog == model.catalog
