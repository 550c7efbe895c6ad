"""Live events."""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, NotRequired

from fastapi.exceptions import RequestValidationError
from pydantic import (
    ConfigDict,
    Discriminator,
    Field,
    SkipValidation,
    Tag,
    TypeAdapter,
    ValidationError,
    with_config,
)
from typing_extensions import TypedDict

from whyrec.api.access import GrantDep, ReplicaDep, dataset_for, for_storefront, scoped_router
from whyrec.api.confinement import confined
from whyrec.api.problems import faults
from whyrec.api.storefront import routes as storefront
from whyrec.durations import MICROSECONDS
from whyrec.model.requests import PRINTABLE, Body, Id
from whyrec.replies import Intake, RowFault
from whyrec.serving.requests import DatasetName, Moment, ReceiptId
from whyrec.store import events
from whyrec.store.events import Event

MAX_EVENTS = 10_000
MAX_TYPE_LENGTH = 100
MAX_AMOUNT = 1e15
_MOST_SECONDS_AHEAD = 86_400
_EPOCH, _EPOCH_WITHOUT_ZONE = datetime(1970, 1, 1, tzinfo=UTC), datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)

router = scoped_router("write", tags=["Live data"])

EventType = Annotated[
    str, Field(min_length=1, max_length=MAX_TYPE_LENGTH, pattern=PRINTABLE, examples=["view", "cart", "purchase"])
]
Amount = Annotated[float, Field(ge=-MAX_AMOUNT, le=MAX_AMOUNT, allow_inf_nan=False)]


@with_config(ConfigDict(extra="forbid"))
class EventRow(TypedDict):
    """It needs a user, a session or both."""

    item: Id
    user: NotRequired[Id | None]
    session: NotRequired[Id | None]
    id: NotRequired[Annotated[Id | None, Field(description="An event whose id is already stored is ignored.")]]
    time: NotRequired[Moment | None]
    type: NotRequired[EventType | None]
    quantity: NotRequired[Annotated[Amount | None, Field(description="Below zero, the event is a return.")]]
    value: NotRequired[Annotated[Amount | None, Field(description="The line's total, in your currency.")]]
    receipt: NotRequired[Annotated[ReceiptId | None, Field(description="The `id` of the answer that led to it.")]]


class SingleEvent(EventRow):
    dataset: NotRequired[DatasetName]


class EventBatch(Body):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"events": [{"id": "e1", "user": "ada", "session": "s1", "item": "cups"}]}]}
    )

    dataset: DatasetName = None
    events: list[SkipValidation[EventRow]] = Field(max_length=MAX_EVENTS)


def _shape(body: Any) -> str:
    return "event" if isinstance(body, dict) and "events" not in body else "batch"


EventsBody = Annotated[
    Annotated[EventBatch, Tag("batch")] | Annotated[SingleEvent, Tag("event")], Discriminator(_shape)
]
_ROW = TypeAdapter(EventRow)
_ROWS = TypeAdapter[list[EventRow]](Annotated[list[EventRow], Field(fail_fast=True)])
_FIELDS = EventRow.__annotations__.keys()


@router.post("/events")
@confined()
@for_storefront(storefront.add_events)
def add_events(body: EventsBody, replica: ReplicaDep, grant: GrantDep) -> Intake:
    """Store one event or a batch. They are durable when the answer comes. A bad event does not stop the others, but a
    request without one good event gets 422."""
    rows: dict[int, Any]
    if isinstance(body, EventBatch):
        dataset, (rows, errors) = body.dataset, _checked(body.events)
    else:
        dataset, rows, errors = body.pop("dataset", None), {0: body}, {}
    good = _events(rows, errors)
    if errors and not good:
        raise RequestValidationError([error | {"loc": ("events", *error["loc"])} for error in errors.values()])
    dataset = dataset_for(replica, grant, dataset)
    accepted = events.add(replica.store, dataset, good)
    replica.live.outdate(dataset)
    refused = [_row_fault(index, errors[index]) for index in sorted(errors)]
    return Intake(dataset=dataset, accepted=accepted, duplicates=len(good) - accepted, errors=refused)


def _checked(rows: list[Any]) -> tuple[dict[int, EventRow], dict[int, Any]]:
    """The good rows and the first error of each bad one, by their places."""
    with suppress(ValidationError):
        return dict(enumerate(_ROWS.validate_python(rows))), {}
    # One call that worded every fault of a batch would hold the GIL, and so every client, for a second.
    good, errors = {}, dict[int, Any]()
    for place, row in enumerate(rows):
        if isinstance(row, dict) and len(unknown := [name for name in row if name not in _FIELDS]) > 1:
            row = {name: row[name] for name in (*_FIELDS, unknown[0]) if name in row}
        try:
            good[place] = _ROW.validate_python(row)
        except ValidationError as failure:
            first = failure.errors(include_url=False, include_input=False)[0]
            errors[place] = {**first, "loc": (place, *first["loc"])}
    return good, errors


def _events(rows: dict[int, EventRow], errors: dict[int, Any]) -> list[Event]:
    """Adds to `errors`. As pydantic validators, these checks would take half as long as the insert."""
    good, latest = [], (time.time() + _MOST_SECONDS_AHEAD) * MICROSECONDS
    for index, row in rows.items():
        user, session, moment = row.get("user"), row.get("session"), row.get("time")
        at = None if moment is None else (moment - (_EPOCH if moment.tzinfo else _EPOCH_WITHOUT_ZONE)) // _MICROSECOND
        if user is None and session is None:
            errors[index] = {"loc": (index, "user"), "msg": "An event needs a user or a session"}
        elif at and not 0 < at < latest:
            # An event of the future would stay the latest of its history, and would move every training window.
            errors[index] = {"loc": (index, "time"), "msg": "The time must lie between 1970 and a day from now"}
        else:
            facts = row.get("receipt"), row.get("type"), row.get("quantity"), row.get("value")
            good.append(Event(row["item"], user, session, row.get("id"), at, *facts))
    return good


def _row_fault(index: int, error: dict[str, Any]) -> RowFault:
    return RowFault(index=index, **faults([error | {"loc": error["loc"][1:]}])[0].model_dump())
