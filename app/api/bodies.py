"""Limits on a request's body, which is parsed and validated on the event loop, where it holds up every client."""

import json
from contextlib import suppress
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive

from whyrec.api import problems

MAX_BODY_BYTES = 4 * 2**20
MAX_FIELDS = 1_000  # of one object. Validation would word a fault for each that it does not know.
_SMALL_BYTES = 64 * 2**10


class JsonRequest(Request):
    async def json(self) -> Any:
        return json.loads(await self.body(), object_hook=_within_limit)


def _within_limit(fields: dict[str, Any]) -> dict[str, Any]:
    if len(fields) > MAX_FIELDS:
        raise HTTPException(422, f"An object has {len(fields):,} fields, and the limit is {MAX_FIELDS:,}.")
    return fields


async def read_body(receive: Receive, limit: int = MAX_BODY_BYTES) -> bytes:
    """For the gateway's shortcuts."""
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += message.get("body", b"")
        if len(body) > limit:
            raise problems.too_large(limit)
        if not message.get("more_body"):
            break
    if len(body) > _SMALL_BYTES:
        with suppress(ValueError, RecursionError):  # validation names these
            json.loads(body, object_hook=_within_limit)
    return bytes(body)
