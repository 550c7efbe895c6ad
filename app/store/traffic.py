"""How many lists each model and placement gave in each hour, and what they were like. It names no person."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import Field
from sqlalchemy import Connection, select, update

from whyrec.store import clicks
from whyrec.store.clicks import Click
from whyrec.store.database import Store
from whyrec.store.receipt_ids import first_id_at
from whyrec.store.records import Record
from whyrec.store.tables import receipts, traffic

HOUR = 3_600
KEPT_HOURS = 90 * 24
_KEPT_TOP_ITEMS = 100
_SUMS = ("lists", "listed", "filled", "asked", "unknown", "clicks")


class Bucket(NamedTuple):
    hour: int  # since 1970
    model: str
    placement: str  # empty for requests that name none


@dataclass(slots=True)
class ListCounts:
    lists: int = 0
    listed: int = 0  # their items
    filled: int = 0  # those that popularity put there
    asked: int = 0  # the items that their requests named
    unknown: int = 0  # those that the model did not know
    clicks: int = 0
    top_items: Counter[str] = field(default_factory=Counter)  # the lists that held each

    def add(self, other: object) -> None:
        """`other` is more counts, or a row of them."""
        for name in _SUMS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.top_items.update(getattr(other, "top_items", None))


class Traffic(Record):
    model: str
    placement: str | None = Field(description="Null for requests that name none.")
    lists: int
    clicks: int = Field(description="Lists with a receipt that led to a sign of interest in one of their items.")
    fill_share: float = Field(description="The share of listed items that popularity put there, and no rule.")
    unknown_share: float = Field(description="The share of the requests' items that the model did not know.")
    top_item: str | None = Field(description="The item that was listed most.")
    top_item_share: float = Field(description="The share of lists that held it.")
    hourly: list[int] = Field(description="The lists of each hour, oldest first. The last is still running.")


def add(store: Store, connection: Connection, counted: Mapping[Bucket, ListCounts]) -> None:
    for bucket in sorted(counted):  # in one order, so that two replicas cannot deadlock
        key, total = bucket._asdict(), ListCounts()
        connection.execute(store.backend.insert(traffic).values(key).on_conflict_do_nothing())
        total.add(connection.execute(select(traffic).filter_by(**key).with_for_update()).one())
        total.add(counted[bucket])
        sums = {name: getattr(total, name) for name in _SUMS}
        top_items = dict(total.top_items.most_common(_KEPT_TOP_ITEMS))
        connection.execute(update(traffic).filter_by(**key).values(**sums, top_items=top_items))


def of_clicks(found: Iterable[Click]) -> dict[Bucket, ListCounts]:
    counts = Counter(Bucket(int(click.at // HOUR), click.model, click.placement or "") for click in found)
    return {bucket: ListCounts(clicks=count) for bucket, count in counts.items()}


def summary(store: Store, hours: int = 24, model: str | None = None, *, with_clicks: bool = True) -> list[Traffic]:
    """For each model and placement, the busiest first. The running hour is the last of `hours`."""
    first = int(time.time() // HOUR) - hours + 1
    with store.read() as connection:
        rows = connection.execute(select(traffic).where(traffic.c.hour >= first))
        counted: list[tuple[Bucket, ListCounts]] = [(Bucket(*row[:3]), row) for row in rows]  # type: ignore[misc]
        if with_clicks:
            counted += of_clicks(clicks.on_receipts(connection, receipts.c.id >= first_id_at(first * HOUR))).items()
    totals: dict[tuple[str, str], ListCounts] = defaultdict(ListCounts)
    hourly: dict[tuple[str, str], list[int]] = defaultdict(lambda: [0] * hours)
    for (hour, name, placement), counts in counted:
        if model in (None, name):
            totals[name, placement].add(counts)
            hourly[name, placement][min(hour - first, hours - 1)] += counts.lists
    found = [_traffic(*key, total, hourly[key]) for key, total in sorted(totals.items())]
    return sorted(found, key=lambda one: -one.lists)


def _traffic(model: str, placement: str, counts: ListCounts, hourly: list[int]) -> Traffic:
    top_item, holding = next(iter(counts.top_items.most_common(1)), (None, 0))
    return Traffic(
        model=model,
        placement=placement or None,
        lists=counts.lists,
        clicks=counts.clicks,
        fill_share=counts.filled / (counts.listed or 1),
        unknown_share=counts.unknown / (counts.asked or 1),
        top_item=top_item,
        top_item_share=holding / (counts.lists or 1),
        hourly=hourly,
    )


def expire(store: Store) -> None:
    with store.write() as connection:
        connection.execute(traffic.delete().where(traffic.c.hour < int(time.time() // HOUR) - KEPT_HOURS))
