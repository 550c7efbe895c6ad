"""What is known about an item besides its id."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class ItemDetails:
    """None means "not given": merging leaves that field as it was."""

    item: str
    title: str | None = None
    categories: tuple[str, ...] | None = None
    available: bool | None = None
    available_until: datetime | None = None
