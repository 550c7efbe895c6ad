"""Allowed origins: which sites' pages may call the storefront's routes, and read the answers."""

from collections.abc import Set

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Message, Scope, Send

from whyrec.errors import Forbidden

ROUTES = frozenset({"/recommend", "/events", "/storefront/sessions"})

_PREFLIGHT = {
    "Access-Control-Allow-Methods": "POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "7200",
}


def preflight() -> Response:
    """It carries no key, so it passes for an origin that any key allows. The request itself is held to its own key."""
    return Response(status_code=204, headers=_PREFLIGHT)


def readable_by(origin: bytes, send: Send) -> Send:
    added = [(b"access-control-allow-origin", origin), (b"access-control-expose-headers", b"Retry-After")]

    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], *added, (b"vary", b"Origin")]
        await send(message)

    return sending


def check(connection: Scope, allowed: Set[str]) -> None:
    """A page of the service's own origin passes. So does a program that is no browser, as it could claim any."""
    headers = Headers(scope=connection)
    origin = headers.get("origin")
    if origin is None or origin in allowed or headers.get("sec-fetch-site") == "same-origin":
        return
    if origin.partition("://")[2] != headers.get("host"):
        raise Forbidden(f"This key does not allow the origin {origin[:300]!r}.")
