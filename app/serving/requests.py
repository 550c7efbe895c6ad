"""What callers ask of serving, and the limits on it."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, WithJsonSchema, model_validator
from pydantic_core import core_schema

from whyrec.ingest.limits import MAX_ID_LENGTH
from whyrec.store.names import DEFAULT, Name

MAX_HISTORY = 10_000
MAX_N = 1_000
MAX_OFFSET = 10_000
MAX_FILTER_ITEMS = 10_000
MAX_CATEGORIES = 100
MAX_BATCH = 1_000
MAX_BATCH_PLACES = 100_000
MAX_INTEGER = 2**31 - 1

# Postgres cannot hold the NUL character in text.
PRINTABLE = r"^[^\x00]*$"

_text_id = core_schema.str_schema(min_length=1, max_length=MAX_ID_LENGTH, pattern=PRINTABLE)
_number_id = core_schema.no_info_after_validator_function(str, core_schema.int_schema(strict=True))
_id = core_schema.union_schema(
    [_text_id, core_schema.chain_schema([_number_id, _text_id])],
    mode="left_to_right",
    custom_error_type="id",
    custom_error_message=f"An id is a whole number, or text of 1 to {MAX_ID_LENGTH:,} characters without NUL",
    serialization=core_schema.simple_ser_schema("str"),
)
_text_json = {"type": "string", "minLength": 1, "maxLength": MAX_ID_LENGTH, "pattern": PRINTABLE}

# A whole number means its digits.
Id = Annotated[
    str, GetPydanticSchema(lambda *_: _id), WithJsonSchema({"anyOf": [_text_json, {"type": "integer"}]}, "validation")
]
# Bad entries do not count towards a list's limit, and reporting a million of them would hold up every other request.
Ids = Annotated[tuple[Id, ...], Field(fail_fast=True)]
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


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class ListOptions(Body):
    """All that decides a list, but for the history."""

    n: int = Field(10, ge=1, le=MAX_N, description="The length of the list.")
    model: Name = DEFAULT
    version: VersionNumber | None = Field(None, description="By default, the active version.")
    offset: int = Field(0, ge=0, le=MAX_OFFSET, description="Places to skip. With `version`, pages are stable.")
    fill: bool = Field(True, description="Complete a short list with popular items.")
    trending: int = Field(0, ge=0, le=MAX_N, description="How many of the first page's last places go to rising items.")
    exclude: Ids = Field((), max_length=MAX_FILTER_ITEMS, description="Items to leave out.")
    only: Ids | None = Field(None, max_length=MAX_FILTER_ITEMS, description="The items to choose among.")
    categories: Ids = Field((), max_length=MAX_CATEGORIES, description="Keep items in any of these.")
    allow_seen: bool = Field(False, description="Let items of the history into the list.")
    min_score: float | None = Field(None, ge=-1e30, le=1e30, description="The lowest score of an item from rules.")
    min_support: int = Field(0, ge=0, le=MAX_INTEGER, description="The lowest support of a rule that counts.")


class Question(ListOptions):
    items: Ids = Field((), max_length=MAX_HISTORY, description="The history, oldest item first.")
    user: Id | None = Field(None, description="Put this user's history before `items`. Needs the scope `users`.")


class RecommendRequest(Question):
    model_config = ConfigDict(json_schema_extra={"examples": [{"items": ["cups", "saucers"], "n": 10}]})

    receipt: bool = Field(False, description="Give the answer an `id` by which it can be explained later.")


class BatchRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"requests": [{"items": ["cups"]}, {"items": []}]}]})

    requests: list[RecommendRequest] = Field(max_length=MAX_BATCH, fail_fast=True)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if sum(request.offset + request.n for request in self.requests) > MAX_BATCH_PLACES:
            raise ValueError(f"The offsets and lengths of a batch's lists may add up to {MAX_BATCH_PLACES:,} at most")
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
