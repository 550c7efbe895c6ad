"""Items' titles, categories and availability."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, field_validator

from whyrec.api.access import ReplicaDep, scoped_router
from whyrec.ingest.limits import MAX_TITLE_LENGTH
from whyrec.items import ItemDetails
from whyrec.serving.requests import MAX_CATEGORIES, PRINTABLE, Body, DatasetName, Id, Ids, Moment
from whyrec.store import items, models

MAX_ITEMS = 10_000
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
_CLEARED = {"title": "", "categories": (), "available": True, "available_until": items.NO_END}

router = scoped_router("write", tags=["Live data"])


class ItemChange(Body):
    """A field that is left out stays as it was, and null clears it."""

    item: Id
    title: Annotated[str, Field(max_length=MAX_TITLE_LENGTH, pattern=PRINTABLE)] | None = None
    categories: Ids | None = Field(None, max_length=MAX_CATEGORIES, description="They replace the old.")
    available: bool | None = None
    available_until: Moment | None = Field(None, description="From then on, the item is not served.")

    @field_validator("available_until")
    @classmethod
    def _in_utc(cls, moment: datetime | None) -> datetime | None:
        # At the calendar's ends, which some systems write for "never" and "always", a change of zone would overflow.
        return moment and min(max(moment if moment.tzinfo else moment.replace(tzinfo=UTC), _LONG_AGO), items.NO_END)

    def details(self) -> ItemDetails:
        given = {name: getattr(self, name) for name in self.model_fields_set}
        return ItemDetails(**{name: _CLEARED[name] if value is None else value for name, value in given.items()})  # type: ignore[arg-type]


class ItemChanges(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"items": [{"item": "teapot", "available": False}]}]})

    dataset: DatasetName = None
    items: list[ItemChange] = Field(
        max_length=MAX_ITEMS, fail_fast=True, description="Where an item comes twice, the last wins."
    )


class Merged(BaseModel):
    dataset: str = Field(examples=["default"])
    items: int = Field(description="Distinct items.", examples=[1])


@router.patch("/items")
def merge_items(changes: ItemChanges, replica: ReplicaDep) -> Merged:
    """All or nothing. The next request to this process obeys, and others within 2 seconds."""
    dataset = changes.dataset or models.dataset_of(replica.store)
    count = items.merge(replica.store, dataset, [change.details() for change in changes.items])
    replica.refresh()
    return Merged(dataset=dataset, items=count)
