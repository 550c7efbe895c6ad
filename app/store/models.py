"""Models: a name, the dataset that it trains on, and which of its versions serves."""

from datetime import datetime
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection, select

from whyrec.errors import Conflict, NotFound
from whyrec.store import bundles, placements
from whyrec.store.database import Store
from whyrec.store.names import DEFAULT
from whyrec.store.records import Record
from whyrec.store.tables import models, receipts, traffic, versions

AutoRetrain = Literal["on", "paused", "off"]


class StoredModel(Record):
    name: str
    dataset: str = Field(description="What it trains on, and takes histories and item details from.")
    excluded_items: list[str] = Field(description="Items that the active version leaves out, as will the next.")
    active_version: int | None
    previous_version: int | None = Field(description="The version that a rollback returns to.")
    auto_retrain: AutoRetrain = Field(
        description="Whether it retrains by itself. A rollback or an activation by hand makes `on` into `paused`."
    )
    auto_retrained_at: datetime | None = Field(description="When it last queued its own retraining.")
    created_at: datetime


def everyone(connection: Connection) -> dict[str, StoredModel]:
    rows = connection.execute(select(models))
    return {row.name: StoredModel.model_validate(row) for row in sorted(rows, key=lambda row: row.name)}


def require(connection: Connection, name: str) -> StoredModel:
    known = everyone(connection)
    if name not in known:
        raise missing(name, list(known))
    return known[name]


def missing(name: str, known: list[str]) -> NotFound:
    if not known:
        return NotFound("No model has been trained yet. Run: whyrec train FILE")
    return NotFound(f"There is no model {name!r}. The models are: {', '.join(known)}.")


def get(store: Store, name: str) -> StoredModel:
    with store.read() as connection:
        return require(connection, name)


def find(store: Store, name: str) -> StoredModel | None:
    with store.read() as connection:
        return everyone(connection).get(name)


def listed(store: Store) -> list[StoredModel]:
    with store.read() as connection:
        return list(everyone(connection).values())


def dataset_of(store: Store, name: str = DEFAULT) -> str:
    """Before a model's first training, the default dataset."""
    rows = store.fetch("SELECT dataset FROM models WHERE name = ?", [name])
    return str(rows[0][0]) if rows else DEFAULT


def delete(store: Store, name: str) -> None:
    """With its versions, blocks and receipts. Its dataset stays. A model that a placement uses is refused."""
    with store.change() as connection:
        require(connection, name)
        if using := [one.name for one in placements.everyone(connection).values() if name in one.models]:
            raise Conflict(f"Model {name!r} serves these placements: {', '.join(using)}. Change or delete them first.")
        connection.execute(traffic.delete().filter_by(model=name))
        bundles.drop(connection, connection.scalars(select(versions.c.catalog).filter_by(model=name)))
        connection.execute(receipts.delete().filter_by(model=name))
        connection.execute(models.delete().filter_by(name=name))
