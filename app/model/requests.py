"""What callers ask of a model, and the limits on it."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Discriminator,
    Field,
    GetPydanticSchema,
    StrictBool,
    StrictFloat,
    StrictInt,
    Tag,
    WithJsonSchema,
    field_validator,
    model_validator,
)
from pydantic_core import core_schema

from whyrec.ingest.limits import MAX_ID_LENGTH
from whyrec.items import MAX_ATTRIBUTE_NAME_LENGTH, MAX_ATTRIBUTE_TEXT_LENGTH, MAX_ATTRIBUTES

MAX_HISTORY = 10_000
MAX_N = 1_000
MAX_OFFSET = 10_000
MAX_FILTER_ITEMS = 10_000
MAX_CATEGORIES = 100
MAX_INTEGER = 2**31 - 1
MAX_CONDITIONS = 20
MAX_VALUES = 1_000
MAX_CAPS = 5
MAX_BOOSTS = 8
MAX_PINS = 100
MAX_PHRASE_LENGTH = 300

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

AttributeName = Annotated[str, Field(min_length=1, max_length=MAX_ATTRIBUTE_NAME_LENGTH, pattern=PRINTABLE)]
Value = Annotated[str, Field(max_length=MAX_ATTRIBUTE_TEXT_LENGTH)] | StrictBool | StrictInt | StrictFloat

# What a `reason` says, by what carries the item. The first is for a rule with a condition.
DEFAULT_WORDING = {
    "with": "People who chose {antecedent} also chose {item}.",
    "again": "You chose {item} before.",
    "attribute": "{item} goes with {antecedent}.",
    "popular": "{item} is a popular choice.",
    "live": "{item} is popular right now.",
    "trending": "{item} is trending now.",
    "pinned": "{item} is featured.",
    "other": "You might also like {item}.",
    "and": "and",
}
PLACEHOLDER = re.compile(r"\{(\w+)\}")


def _check_wording(wording: dict[str, str]) -> dict[str, str]:
    for name, phrase in wording.items():
        if name not in DEFAULT_WORDING:
            raise ValueError(f"The phrases are {', '.join(DEFAULT_WORDING)}")
        known = PLACEHOLDER.findall(DEFAULT_WORDING[name])
        if not set(PLACEHOLDER.findall(phrase)).issubset(known):
            raise ValueError(f"The placeholders of `{name}` are: {', '.join(known) or 'none'}")
    return wording


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Bounds(Body):
    """What an attribute must satisfy. All that is given must hold."""

    min: float | None = Field(None, description="The lowest number that passes.")
    max: float | None = Field(None, description="The highest number that passes.")
    same_as: Literal["anchor"] | None = Field(None, description="The item shares a value with the anchor.")
    differs_from: Literal["anchor"] | None = Field(None, description="The item shares no value with the anchor.")

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if self.min is None and self.max is None and not (self.same_as or self.differs_from):
            raise ValueError("Give min, max, same_as or differs_from")
        return self


def _shape(wanted: Any) -> str:
    return "bounds" if isinstance(wanted, dict | Bounds) else "values" if isinstance(wanted, list | tuple) else "value"


Where = Annotated[
    dict[
        AttributeName,
        Annotated[
            Annotated[Value, Tag("value")]
            | Annotated[tuple[Value, ...], Field(max_length=MAX_VALUES, fail_fast=True), Tag("values")]
            | Annotated[Bounds, Tag("bounds")],
            Discriminator(_shape),
        ],
    ],
    Field(max_length=MAX_CONDITIONS),
]


class Boost(Body):
    where: Where = Field(description="The items to raise or lower.")
    factor: float = Field(ge=0.001, le=1_000, description="What their scores are multiplied by.")
    name: str | None = Field(None, max_length=100, description="By default, it is named for its `where`.")


class Pin(Body):
    item: Id
    rank: int = Field(ge=1, le=MAX_OFFSET + MAX_N, description="From 1, counting the places that `offset` skips.")


class ListOptions(Body):
    """All that decides a list, but for the history."""

    n: int = Field(10, ge=1, le=MAX_N, description="The length of the list.")
    offset: int = Field(0, ge=0, le=MAX_OFFSET, description="Places to skip. With `as_of`, pages are stable.")
    fill: bool = Field(True, description="Let popular items in. Otherwise, list only those that a rule leads to.")
    live: bool = Field(True, description="Let the counts of live events add to scores.")
    trending: int = Field(0, ge=0, le=MAX_N, description="How many of the first page's last places go to rising items.")
    exclude: Ids = Field((), max_length=MAX_FILTER_ITEMS, description="Items to leave out.")
    only: Ids | None = Field(None, max_length=MAX_FILTER_ITEMS, description="The items to choose among.")
    bought: bool = Field(False, description="Choose among what the user bought before, but for the items in hand.")
    categories: Ids = Field((), max_length=MAX_CATEGORIES, description="Keep items in any of these.")
    allow_seen: bool | None = Field(
        None, description="Let items of the history into the list: all (true), or none (false)."
    )
    min_score: float | None = Field(None, ge=-1e30, le=1e30, description="The lowest score of an item from rules.")
    min_support: int = Field(0, ge=0, le=MAX_INTEGER, description="The lowest support of a rule that counts.")
    where: Where | None = Field(
        None, description="Keep the items whose attributes have this value, one of these values, or these bounds."
    )
    max_per: dict[AttributeName, Annotated[int, Field(ge=1, le=MAX_INTEGER)]] | None = Field(
        None, max_length=MAX_CAPS, description="The most items with any one value of an attribute, over all pages."
    )
    boosts: tuple[Boost, ...] = Field(
        (), max_length=MAX_BOOSTS, fail_fast=True, description="Multiply the scores of some items."
    )
    pins: tuple[Pin, ...] = Field((), max_length=MAX_PINS, fail_fast=True, description="Put items at fixed ranks.")
    fields: tuple[AttributeName, ...] = Field(
        (), max_length=MAX_ATTRIBUTES, fail_fast=True, description="The attributes to return with each item."
    )
    wording: (
        Annotated[dict[str, Annotated[str, Field(max_length=MAX_PHRASE_LENGTH)]], AfterValidator(_check_wording)] | None
    ) = Field(None, description="Phrases for `reason`, in place of the English ones.", examples=[DEFAULT_WORDING])

    @field_validator("pins")
    @classmethod
    def _pins_differ(cls, pins: tuple[Pin, ...]) -> tuple[Pin, ...]:
        if min(len({pin.item for pin in pins}), len({pin.rank for pin in pins})) < len(pins):
            raise ValueError("Two pins have the same item or the same rank")
        return pins

    @property
    def wheres(self) -> list[Where]:
        """That of the list, and those of its boosts."""
        return [self.where or {}, *(boost.where for boost in self.boosts)]


class ListRequest(ListOptions):
    items: Ids = Field((), max_length=MAX_HISTORY, description="The history, oldest item first.")
    anchor: Id | None = Field(
        None, description="The item of a product page. Its rules choose the candidates, and the history reorders them."
    )
    user: Id | None = Field(None, description="Put this user's history before `items`. Needs the scope `users`.")

    @property
    def in_hand(self) -> tuple[str, ...]:
        """The items that the request itself names. The anchor is the latest."""
        return self.items if self.anchor is None else (*self.items, self.anchor)

    @property
    def is_arranged(self) -> bool:
        """Whether the list is more than the top of one ranking."""
        return bool(self.anchor or self.max_per or self.boosts or self.pins or self.trending or self.bought)

    def lacks_anchor_for(self) -> str | None:
        """An attribute whose condition refers to the anchor, if there is no anchor."""
        if self.anchor is None and (self.where or self.boosts):
            for where in self.wheres:
                for name, wanted in where.items():
                    if isinstance(wanted, Bounds) and (wanted.same_as or wanted.differs_from):
                        return name
        return None

    @model_validator(mode="after")
    def _has_its_anchor(self) -> Self:
        if name := self.lacks_anchor_for():
            raise ValueError(f"The condition on {name!r} refers to the anchor, and there is no `anchor`")
        return self
