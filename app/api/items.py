"""Items' titles, categories, attributes and availability."""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import Query
from pydantic import (
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
)

from whyrec.api.access import GrantDep, ReplicaDep, dataset_for, scoped_router
from whyrec.api.confinement import confined
from whyrec.api.paging import MAX_LIMIT, Page, PagingDep
from whyrec.ingest.limits import MAX_TITLE_LENGTH
from whyrec.items import (
    MAX_ATTRIBUTE_NAME_LENGTH,
    MAX_ATTRIBUTE_TEXT_LENGTH,
    MAX_ATTRIBUTE_VALUES,
    MAX_ATTRIBUTES,
    ItemDetails,
)
from whyrec.model.requests import MAX_CATEGORIES, PRINTABLE, Body, Id, Ids
from whyrec.replies import Item, Merged
from whyrec.serving.requests import DatasetName, Moment
from whyrec.store import items

MAX_ITEMS = 10_000
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
_CLEARED = {
    "title": "",
    "categories": (),
    "available": True,
    "available_until": items.NO_END,
    "attributes": items.NO_ATTRIBUTES,
}

router = scoped_router("write", tags=["Live data"])
read_router = scoped_router("read", tags=["Live data"])


def _with_one_message(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """pydantic would give a message for each type that the value is not."""
    try:
        return validate(value)
    except ValidationError:
        raise ValueError(
            f"an attribute is a number, true, false, text of up to {MAX_ATTRIBUTE_TEXT_LENGTH:,} characters without "
            f"NUL, or a list of up to {MAX_ATTRIBUTE_VALUES} of these"
        ) from None


_Name = Annotated[str, Field(min_length=1, max_length=MAX_ATTRIBUTE_NAME_LENGTH, pattern=PRINTABLE)]
_Text = Annotated[str, Field(max_length=MAX_ATTRIBUTE_TEXT_LENGTH, pattern=PRINTABLE)]
_Scalar = _Text | StrictBool | Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)] | StrictFloat
_Scalars = Annotated[tuple[_Scalar, ...], Field(max_length=MAX_ATTRIBUTE_VALUES, fail_fast=True)]
_Value = Annotated[_Scalar | _Scalars | None, WrapValidator(_with_one_message)]


class ItemChange(Body):
    """A field that is left out stays as it was, and null clears it."""

    item: Id
    title: Annotated[str, Field(max_length=MAX_TITLE_LENGTH, pattern=PRINTABLE)] | None = None
    categories: Ids | None = Field(None, max_length=MAX_CATEGORIES, description="They replace the old.")
    available: bool | None = None
    available_until: Moment | None = Field(None, description="From then on, the item is not served.")
    attributes: dict[_Name, _Value] | None = Field(
        None, max_length=MAX_ATTRIBUTES, description="They merge by name, and null removes one."
    )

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


@read_router.get("/items")
@confined(dataset="dataset")
def list_items(
    replica: ReplicaDep,
    grant: GrantDep,
    paging: PagingDep,
    item: Annotated[tuple[Id, ...], Query(max_length=MAX_LIMIT, description="Repeatable. By default, all.")] = (),
    dataset: DatasetName = None,
) -> Page[Item]:
    """The items that have details, in order of id."""
    store = replica.store
    found = items.listed(store, dataset_for(replica, grant, dataset), item, paging.limit + 1, paging.offset)
    return paging.page(
        [
            Item(
                item=row.item,
                title=row.title,
                categories=row.categories or (),
                available=row.available is not False,
                available_until=row.available_until,
                attributes=dict(row.attributes or {}),
            )
            for row in found
        ]
    )


@router.patch("/items")
@confined()
def merge_items(changes: ItemChanges, replica: ReplicaDep, grant: GrantDep) -> Merged:
    """All or nothing. The next request to this process obeys, and others within 2 seconds."""
    dataset = dataset_for(replica, grant, changes.dataset)
    count = items.merge(replica.store, dataset, [change.details() for change in changes.items])
    replica.refresh()
    return Merged(dataset=dataset, items=count)
