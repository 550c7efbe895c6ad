"""What a replica holds in memory, and the counter that tells it when to read again."""

import time
from dataclasses import dataclass

from sqlalchemy import select

from whyrec.store import blocks, datasets, erasures, keys, models, tables, versions
from whyrec.store.blocks import Block
from whyrec.store.database import Store, current_revision
from whyrec.store.models import Model
from whyrec.store.versions import Version


@dataclass(frozen=True)
class DatasetState:
    name: str
    created_revision: int  # tells it from a deleted dataset of the same name
    items_revision: int
    bundles: tuple[str, ...]
    hidden_users: frozenset[str]


@dataclass(frozen=True)
class Snapshot:
    revision: int
    keys: dict[str, frozenset[str]]  # digest -> scopes
    models: dict[str, Model]
    versions: dict[str, dict[int, Version]]  # for each model, those that can be loaded
    blocks: dict[str, list[Block]]
    datasets: dict[str, DatasetState]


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
        states = {
            row.name: DatasetState(
                row.name,
                row.created_revision,
                row.items_revision,
                tuple(part.bundle for part in datasets.parts(connection, row.name)),
                erasures.hidden_users(connection, row.name),
            )
            for row in connection.execute(select(tables.datasets)).all()
        }
        blocked = {name: blocks.of_model(connection, name) for name in named}
        return Snapshot(current_revision(connection), keys.grants(store, connection), named, ready, blocked, states)
