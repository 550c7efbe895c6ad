"""Every error as an RFC 9457 problem document."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import Response

from whyrec.errors import Conflict, Forbidden, Gone, InputError, NotFound, TooLarge, Unavailable
from whyrec.replies import Fault, Problem

MEDIA_TYPE = "application/problem+json"
EXPECTED = (InputError, Unavailable, HTTPException, RequestValidationError)

_STATUSES = {Forbidden: 403, NotFound: 404, Conflict: 409, Gone: 410, TooLarge: 413, InputError: 422, Unavailable: 503}
_MOST_FAULTS = 10
_LONGEST_FIELD = 200


class FieldRefused(HTTPException):
    """A well-formed field that is not accepted. The problem's `errors` names it, for a program to act on."""

    def __init__(self, status: int, field: str, detail: str) -> None:
        super().__init__(status, detail, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
        self.fault = Fault(field=field, detail=detail.rstrip("."))


def faults(errors: Sequence[Mapping[str, Any]]) -> list[Fault]:
    """From pydantic's errors, without the values: one may be a secret."""
    return [_fault(error) for error in errors[:_MOST_FAULTS]]


def _fault(error: Mapping[str, Any]) -> Fault:
    if error.get("type") == "json_invalid":
        return Fault(field="", detail=f"The body is not JSON: {error['ctx']['error']}")
    return Fault(field=_field(error["loc"]), detail=error["msg"].removeprefix("Value error, ").rstrip("."))


def _field(location: Sequence[str | int]) -> str:
    is_prefixed = len(location) > 1 and location[0] in ("body", "query", "path", "header")
    return ".".join(map(str, location[is_prefixed:]))[:_LONGEST_FIELD]


def too_large(limit: int) -> TooLarge:
    return TooLarge(f"The body is larger than the limit of {limit:,} bytes.")


def response_for(error: Exception, request_id: str) -> Response:
    headers: Mapping[str, str] | None = None
    found = None
    match error:
        case RequestValidationError():
            found = faults(error.errors())
            status, detail = 422, " ".join(map(str, found))
        case HTTPException():
            status, detail, headers = error.status_code, error.detail, error.headers
            found = [error.fault] if isinstance(error, FieldRefused) else None
        case InputError() | Unavailable():
            status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
            detail, headers = str(error), {"Retry-After": "1"} if status == 503 else None
        case _:
            status, detail = 500, "The server failed. Its log has the cause, under this request's id."
    problem = Problem(
        title=HTTPStatus(status).phrase, status=status, detail=detail, request_id=request_id, errors=found
    )
    return Response(problem.model_dump_json(exclude_none=True), status, headers, MEDIA_TYPE)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content} for status in statuses}
