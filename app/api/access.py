"""How a route gets the replica and demands a scope."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import Scope

from whyrec.api.bodies import JsonRequest
from whyrec.api.lanes import in_lane
from whyrec.api.problems import documented
from whyrec.serving.replica import Replica


async def _replica(request: Request) -> Replica:
    replica: Replica = request.app.state.replica
    return replica


ReplicaDep = Annotated[Replica, Depends(_replica)]


def demand(replica: Replica, connection: Scope, scope: str) -> None:
    """Refuse a request whose key lacks this scope."""
    for name, value in connection["headers"]:
        if name == b"authorization" and value[:7].lower() == b"bearer ":
            granted = replica.scopes_of(value[7:].strip().decode("latin-1"))
            if granted is None:
                raise _unauthorized("The key is unknown, or has been revoked.")
            if scope not in granted:
                raise HTTPException(403, f"This needs a key with the scope {scope!r}.")
            return
    raise _unauthorized("Send a key in the header 'Authorization: Bearer KEY'.")


def _unauthorized(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def scoped_router(scope: str, **options: Any) -> APIRouter:
    """A router whose routes check the key first, and run in their lanes.

    A FastAPI dependency would run only after the body had been read.
    """

    class ScopedRoute(APIRoute):
        def __init__(
            self, path: str, endpoint: Callable[..., Any], *, openapi_extra: dict[str, Any] | None = None, **others: Any
        ) -> None:
            if scope != "recommend":
                endpoint = in_lane(endpoint, others["methods"])
            security = {"security": [{"key": [scope]}]}
            super().__init__(path, endpoint, openapi_extra=security | (openapi_extra or {}), **others)

        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()
            takes_json = self.body_field is not None and self.body_field.field_info.media_type == "application/json"  # type: ignore[attr-defined]

            async def guarded(request: Request) -> Response:
                demand(request.app.state.replica, request.scope, scope)
                if takes_json:
                    # `curl -d` calls its body a form. No browser sends a bearer key unasked, so this is safe.
                    MutableHeaders(scope=request.scope)["content-type"] = "application/json"
                    request = JsonRequest(request.scope, request.receive)
                return await handle(request)

            return guarded

    responses = documented(400, 401, 403, 404, 409, 410, 413, 422, 503)
    return APIRouter(route_class=ScopedRoute, responses=responses, **options)
