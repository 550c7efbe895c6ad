"""How a route gets the replica and the key's grant, and demands a scope."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import Scope

from whyrec.api.bodies import JsonRequest
from whyrec.api.confinement import Endpoint, admit
from whyrec.api.lanes import in_lane
from whyrec.api.problems import documented
from whyrec.errors import Forbidden
from whyrec.serving.replica import Replica
from whyrec.store import models
from whyrec.store.grants import Grant


async def _replica(request: Request) -> Replica:
    replica: Replica = request.app.state.replica
    return replica


ReplicaDep = Annotated[Replica, Depends(_replica)]


async def _grant(request: Request) -> Grant:
    grant: Grant = request.scope["grant"]
    return grant


GrantDep = Annotated[Grant, Depends(_grant)]


def identify(replica: Replica, connection: Scope) -> Grant:
    for name, value in connection["headers"]:
        if name == b"authorization" and value[:7].lower() == b"bearer ":
            grant = replica.grant_of(value[7:].strip().decode("latin-1"))
            if grant is None:
                raise _unauthorized("The key is unknown, or has been revoked.")
            return grant
    raise _unauthorized("Send a key in the header 'Authorization: Bearer KEY'.")


def demand(grant: Grant, scope: str) -> None:
    if scope not in grant.scopes:
        raise Forbidden(f"This needs a key with the scope {scope!r}.")


def dataset_for(replica: Replica, grant: Grant, name: str | None) -> str:
    """The dataset that a request names, or else the one that the key's default model has at this very moment."""
    if name is None and grant.reaches_model(grant.default_model):
        name = models.dataset_of(replica.store, grant.default_model)
        if not grant.reaches_dataset(name):  # the model has just moved, and the key may have followed
            return replica.renewed(grant).dataset()
    return grant.dataset(name)


def _unauthorized(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def for_storefront(handler: Callable[[Request, Grant], Awaitable[Response]]) -> Callable[[Endpoint], Endpoint]:
    """A route that storefront keys may call too. They never reach its own function: `handler` answers them."""

    def mark(endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["for_storefront"] = handler
        return endpoint

    return mark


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
                grant = identify(request.app.state.replica, request.scope)
                if grant.storefront and (instead := getattr(self.endpoint, "for_storefront", None)):
                    return await instead(request, grant)  # type: ignore[no-any-return]
                demand(grant, scope)
                request.scope["grant"] = await admit(request, self.endpoint, grant, scope)
                if takes_json:
                    # `curl -d` calls its body a form. No browser sends a bearer key unasked, so this is safe.
                    MutableHeaders(scope=request.scope)["content-type"] = "application/json"
                    request = JsonRequest(request.scope, request.receive)
                return await handle(request)

            return guarded

    responses = documented(400, 401, 403, 404, 409, 410, 413, 422, 503)
    return APIRouter(route_class=ScopedRoute, responses=responses, **options)
