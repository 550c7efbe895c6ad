"""All that a storefront key may send, and all that it is told. What other keys gain later stays closed to it."""

from datetime import datetime
from typing import Annotated, Any, TypeVar

import orjson
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError, model_validator

from whyrec.errors import Forbidden
from whyrec.model.requests import Body, Id, Ids
from whyrec.serving.requests import ReceiptId
from whyrec.store.names import Name

MAX_BYTES = 64 * 2**10
_MAX_ITEMS, _MAX_N, _MAX_OFFSET, _MAX_EVENTS = 100, 50, 150, 20
_OF_ANSWER = ("id", "arm", "as_of")
_OF_RECOMMENDATION = ("item", "title", "source", "reason", "attributes")

Proof = Annotated[str, Field(pattern="^[!-~]+$", max_length=4_000)]
Shape = TypeVar("Shape", bound=Body)


class ShopperRequest(Body):
    placement: Name
    items: Ids = Field((), max_length=_MAX_ITEMS)
    anchor: Id | None = None
    n: int | None = Field(None, ge=1, le=_MAX_N)
    offset: int | None = Field(None, ge=0, le=_MAX_OFFSET)
    as_of: str | None = Field(None, max_length=200)
    session: Proof | None = None
    user_token: Proof | None = None


class ShopperEvent(Body):
    """It has no `id`, with which a browser could take that of a purchase to come."""

    item: Id
    type: str = Field(max_length=100)
    session: Proof
    user_token: Proof | None = None
    receipt: ReceiptId | None = None


class ShopperEvents(Body):
    events: list[ShopperEvent] = Field(max_length=_MAX_EVENTS, fail_fast=True)

    @model_validator(mode="before")
    @classmethod
    def _takes_one_alone(cls, body: Any) -> Any:
        return {"events": [body]} if isinstance(body, dict) and "events" not in body else body


class NewSession(BaseModel):
    session: str
    expires_at: datetime


def parsed(shape: type[Shape], body: bytes) -> Shape:
    try:
        return shape.model_validate_json(body)
    except ValidationError as failure:
        errors = failure.errors()
    for error in errors:
        if error["type"] == "extra_forbidden":
            raise Forbidden(f"A storefront key cannot send {str(error['loc'][-1])[:100]!r}.")
    raise RequestValidationError(errors)


def for_shopper(answer: bytes) -> bytes:
    """Scores and rules go, as they give sales figures and attributes away."""
    whole = orjson.loads(answer)
    shown = [{name: one[name] for name in _OF_RECOMMENDATION if name in one} for one in whole["recommendations"]]
    return orjson.dumps({name: whole[name] for name in _OF_ANSWER if name in whole} | {"recommendations": shown})
