"""A dataset's item details, in the shapes that serving reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import TypeVar

from whyrec.items import ItemDetails

Value = TypeVar("Value")


@dataclass(frozen=True)
class Stock:
    """An item without details is available. A mapping stays the same object for as long as its content does."""

    titles: Mapping[str, str] = field(default_factory=dict)
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    ends: Mapping[str, float] = field(default_factory=dict)  # when an item stops being available, in Unix seconds
    revision: int = 0  # of the database, when the details last changed

    def with_rows(self, rows: Sequence[ItemDetails], revision: int) -> "Stock":
        """Each row replaces all that was known of its item."""
        return Stock(
            _updated(self.titles, {row.item: row.title or None for row in rows}),
            _updated(self.categories, {row.item: row.categories or None for row in rows}),
            _updated(self.ends, {row.item: _end(row) for row in rows}),
            revision,
        )

    def is_available(self, item: str, now: float) -> bool:
        return self.ends.get(item, inf) > now


def _end(row: ItemDetails) -> float | None:
    if row.available is False:
        return -inf
    return row.available_until.timestamp() if row.available_until else None


def _updated(old: Mapping[str, Value], changes: Mapping[str, Value | None]) -> Mapping[str, Value]:
    if all(old.get(item) == value for item, value in changes.items()):
        return old
    new = dict(old)
    for item, value in changes.items():
        if value is None:
            new.pop(item, None)
        else:
            new[item] = value
    return new
