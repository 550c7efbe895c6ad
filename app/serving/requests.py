"""What callers ask of the service, beyond what they ask of a model."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Self

from pydantic import ConfigDict, Field, WithJsonSchema, model_validator

from whyrec.model.requests import MAX_INTEGER, Body, Id, ListRequest
from whyrec.store.names import DEFAULT, Name

MAX_BATCH = 1_000
MAX_BATCH_PLACES = 100_000
TOO_MANY_PLACES = f"The offsets and lengths of a batch's lists may add up to {MAX_BATCH_PLACES:,} at most"

VersionNumber = Annotated[int, Field(ge=1, le=MAX_INTEGER)]
DatasetName = Annotated[Name | None, Field(description="By default, the dataset of the model `default`.")]
Token = Annotated[str, Field(pattern="^[0-9A-Za-z_-]{1,64}$")]  # an id that whyrec made
ReceiptId = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]


Moment = Annotated[
    datetime,
    WithJsonSchema(
        {
            "anyOf": [{"type": "string", "format": "date-time"}, {"type": "number"}],
            "description": "ISO 8601, in UTC unless it has a zone; or seconds or milliseconds since 1970.",
        }
    ),
]


class RecommendRequest(ListRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"items": ["cups", "saucers"], "n": 10}]})

    session: Id | None = Field(
        None, description="This session's stored events count as items in hand. Needs the scope `users`."
    )
    model: Name = DEFAULT
    version: VersionNumber | None = Field(None, description="By default, the active version.")
    as_of: str | None = Field(
        None,
        pattern="^[0-9]{1,9}-[0-9]{1,18}-[0-9a-f]{12}$",
        description="From an answer of the last ten minutes: the same version and live counts, for the next page.",
    )
    receipt: bool = Field(False, description="Give the answer an `id` by which it can be explained later.")
    placement: Name | None = Field(None, description="Saved options. The request's own fields go on top of them.")
    arm: Name | None = Field(None, description="Preview this arm of the placement. It is not counted.")

    @model_validator(mode="after")
    def _arm_has_its_placement(self) -> Self:
        if self.arm is not None and self.placement is None:
            raise ValueError("`arm` needs a `placement`")
        return self

    @property
    def is_personal(self) -> bool:
        """Whether the answer rests on a stored history."""
        return self.user is not None or self.session is not None


def fits_a_batch(requests: Iterable[RecommendRequest]) -> bool:
    return sum(request.offset + request.n for request in requests) <= MAX_BATCH_PLACES


class BatchRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"requests": [{"items": ["cups"]}, {"items": []}]}]})

    requests: list[RecommendRequest] = Field(max_length=MAX_BATCH, fail_fast=True)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if not fits_a_batch(self.requests):
            raise ValueError(TOO_MANY_PLACES)
        return self


class ExplainRequest(RecommendRequest):
    """The body of a recommendation request and an item, or else the id of a receipt and an item."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"items": ["cups", "saucers"], "item": "teapot"}]})

    item: Id = Field(description="The item to explain.")
    id: ReceiptId | None = Field(None, description="The `id` of an earlier answer. Needs the scope `users`.")

    @model_validator(mode="after")
    def _receipt_stands_alone(self) -> Self:
        others = sorted(self.model_dump(exclude={"id", "item", "model"}, exclude_defaults=True))
        if self.id is not None and others:
            raise ValueError(f"A receipt holds its whole request, so `id` cannot go with {', '.join(others)}")
        return self
