"""What is known about an item besides its id."""

from collections.abc import Mapping
from dataclasses import dataclass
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
