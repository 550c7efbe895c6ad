"""Blocks: rules that a model must not use. They name items, and so outlast retraining."""

import json
from collections.abc import Sequence
from datetime import datetime
from hashlib import blake2b
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection, select

from whyrec.errors import InputError, NotFound, TooLarge
from whyrec.store import models
from whyrec.store.database import Store
from whyrec.store.records import Record, now
from whyrec.store.tables import blocks

Kind = Literal["rule", "pair"]
MAX_BLOCKS = 10_000


class Block(Record):
    model: str
    id: str
    kind: Kind = Field(description="One `rule`, or every rule that leads from either item of a `pair` to the other.")
    antecedent: list[str]
    consequent: str
    note: str
    created_at: datetime


def add(store: Store, model: str, kind: Kind, antecedent: Sequence[str], consequent: str, note: str = "") -> Block:
    """Blocking the same thing again changes its note."""
    items = sorted(set(antecedent))
    if consequent in items and (kind == "pair" or len(items) > 1):
        raise InputError(
            f"Only an `again` rule leads from {consequent!r} to itself, and that item is its whole antecedent."
        )
    if kind == "pair" and len(items) != 1:
        raise InputError("A pair is two items.")
    target = sorted([*items, consequent]) if kind == "pair" else [*items, consequent]
    block_id = blake2b(json.dumps([kind, target]).encode(), digest_size=6).hexdigest()
    row = {"model": model, "id": block_id, "kind": kind, "antecedent": items, "consequent": consequent, "note": note}
    adding = store.backend.insert(blocks).values(**row, created_at=now())
    with store.change() as connection:
        models.require(connection, model)
        saving = adding.on_conflict_do_update(index_elements=["model", "id"], set_={"note": note}).returning(blocks)
        block = Block.model_validate(connection.execute(saving).one())
        if connection.scalar(select(blocks.c.id).filter_by(model=model).offset(MAX_BLOCKS).limit(1)):
            raise TooLarge(f"A model may have {MAX_BLOCKS:,} blocks. To leave out a whole item, exclude it.")
    return block


def of_model(connection: Connection, model: str) -> list[Block]:
    rows = connection.execute(select(blocks).filter_by(model=model).order_by("created_at", "id"))
    return [Block.model_validate(row) for row in rows]


def listed(store: Store, model: str) -> list[Block]:
    """Oldest first."""
    with store.read() as connection:
        models.require(connection, model)
        return of_model(connection, model)


def remove(store: Store, model: str, block_id: str) -> None:
    with store.change() as connection:
        models.require(connection, model)
        if not connection.execute(blocks.delete().filter_by(model=model, id=block_id)).rowcount:
            raise NotFound(f"Model {model!r} has no block {block_id!r}.")
