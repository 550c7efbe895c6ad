"""What is known about an item besides its id."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from datetime import datetime

Scalar = str | int | float | bool
Attribute = Scalar | tuple[Scalar, ...]

MAX_ATTRIBUTES = 100  # for one item
MAX_ATTRIBUTE_NAME_LENGTH = 100
MAX_ATTRIBUTE_TEXT_LENGTH = 2_000
MAX_ATTRIBUTE_VALUES = 100  # in one list


@dataclass(frozen=True, slots=True)
class ItemDetails:
    """None means "not given": merging leaves that field as it was.

    Attributes merge by name, and there a value of None removes one. Stored details never hold such a value.
    """

    item: str
    title: str | None = None
    categories: tuple[str, ...] | None = None
    available: bool | None = None
    available_until: datetime | None = None
    attributes: Mapping[str, Attribute | None] | None = None


def merged(rows: Iterable[ItemDetails]) -> list[ItemDetails]:
    """One row for each item. Of two values for a field or an attribute, the later wins."""
    by_item: dict[str, ItemDetails] = {}
    for row in rows:
        if earlier := by_item.get(row.item):
            given = {field.name: value for field in fields(row) if (value := getattr(row, field.name)) is not None}
            if earlier.attributes and row.attributes:
                given["attributes"] = {**earlier.attributes, **row.attributes}
            row = replace(earlier, **given)
        by_item[row.item] = row
    return list(by_item.values())
