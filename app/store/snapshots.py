"""What a replica holds in memory, and the counter that tells it when to read again."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, Row, func, select

from whyrec.store import blocks, datasets, erasures, grants, models, placements, tables, versions
from whyrec.store.blocks import Block
from whyrec.store.database import Store, current_revision
from whyrec.store.datasets import Ordering
from whyrec.store.erasures import Hidden
from whyrec.store.grants import Grant
from whyrec.store.models import StoredModel
from whyrec.store.placements import Placement
from whyrec.store.versions import Version


@dataclass(frozen=True)
class DatasetState:
    name: str
    created_revision: int  # tells it from a deleted dataset of the same name
    items_revision: int
    bundles: tuple[str, ...]
    named_sessions: frozenset[str]  # the bundles whose sessions have their files' own ids
    ordering: Ordering
    has_users: bool
    hidden: Hidden
    last_erasure: int  # the revision at which it began
    newest_event: int  # its time, which also moves on without a new revision

    def has_rows_of(self, other: "DatasetState") -> bool:
        """Whether the two differ only in what no open history depends on."""
        return replace(self, items_revision=other.items_revision, newest_event=other.newest_event) == other


@dataclass(frozen=True)
class Snapshot:
    revision: int
    keys: dict[str, Grant]  # by digest
    models: dict[str, StoredModel]
    versions: dict[str, dict[int, Version]]  # for each model, those that can be loaded
    blocks: dict[str, list[Block]]
    datasets: dict[str, DatasetState]
    placements: dict[str, Placement]

    @cached_property
    def origins(self) -> frozenset[bytes]:
        """Those that any key allows, as in a header."""
        return frozenset(one.encode() for key in self.keys.values() if key.storefront for one in key.storefront.origins)


def poll(store: Store) -> int:
    """The revision counter. A process trusts Redis's cache only for a moment after each call."""
    asked_at = time.monotonic()
    [(revision, cache_epoch)] = store.fetch("SELECT revision, cache_epoch FROM state")
    store.redis.trust(cache_epoch, asked_at)
    return int(revision)


def take(store: Store) -> Snapshot:
    with store.read() as connection:
        named = models.everyone(connection)
        ready: dict[str, dict[int, Version]] = {name: {} for name in named}
        for version in versions.where(connection, tables.versions.c.status == "ready"):
            ready[version.model][version.number] = version
        states = {row.name: _state(connection, row) for row in connection.execute(select(tables.datasets)).all()}
        blocked = {name: blocks.of_model(connection, name) for name in named}
        return Snapshot(
            current_revision(connection),
            grants.by_digest(store, connection, named),
            named,
            ready,
            blocked,
            states,
            placements.everyone(connection),
        )


def _state(connection: Connection, dataset: Row[Any]) -> DatasetState:
    held = datasets.parts(connection, dataset.name)
    return DatasetState(
        dataset.name,
        dataset.created_revision,
        dataset.items_revision,
        bundles=tuple(datasets.by_bundle(held)),
        named_sessions=frozenset(part.bundle for part in held if datasets.names_sessions(part)),
        ordering=datasets.ordering(held),
        has_users=any(part.has_users for part in held),
        hidden=erasures.hidden(connection, dataset.name),
        last_erasure=connection.scalar(select(func.max(tables.erasures.c.revision))) or 0,
        newest_event=dataset.newest_event or 0,
    )
