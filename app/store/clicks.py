"""Clicks: lists whose receipt is named by a sign of interest in one of their items. A list counts once."""

from typing import NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, func, select

from whyrec.store.receipt_ids import made_at
from whyrec.store.tables import events, receipts


class Click(NamedTuple):
    at: float  # when the list was given, in Unix seconds
    model: str
    version: int
    placement: str | None
    user: str | None  # as the list's request named them
    session: str | None


def on_receipts(connection: Connection, *conditions: ColumnElement[bool], lock: bool = False) -> list[Click]:
    """`lock` keeps other writers from counting the same ones."""
    from whyrec.undoing import Effect, effect_of

    facts = receipts.c["model", "version", "placement", "user_id", "session"]
    naming = (
        select(*facts, *receipts.c["id", "listed"], *events.c["item", "type"])
        .join_from(receipts, events, events.c.receipt == receipts.c.id)
        .where(*conditions, func.coalesce(events.c.quantity, 1) > 0)
    )
    found = {
        row.id: Click(made_at(row.id), *row[: len(facts)])
        for row in connection.execute(naming.with_for_update(of=receipts) if lock else naming)
        if effect_of(row.type) < Effect.NONE and (row.listed is None or row.item in orjson.loads(row.listed))
    }
    return list(found.values())
