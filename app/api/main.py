"""The application: every router, behind the gateway."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY
from starlette.types import ASGIApp

from whyrec.api import (
    blocks,
    docs,
    erasures,
    evaluations,
    events,
    health,
    imports,
    items,
    jobs,
    keys,
    metrics,
    models,
    placements,
    problems,
    recommend,
    rules,
    schedules,
)
from whyrec.api.bodies import MAX_BODY_BYTES
from whyrec.api.gateway import Gateway
from whyrec.api.meter import Meter
from whyrec.api.storefront import routes as storefront
from whyrec.api.storefront.clients import Clients
from whyrec.config import Config
from whyrec.serving.follower import Follower
from whyrec.serving.replica import Replica
from whyrec.store.database import Store

ROUTERS = (
    recommend.router,
    events.router,
    items.router,
    items.read_router,
    erasures.router,
    models.router,
    models.admin_router,
    rules.router,
    blocks.router,
    placements.admin_router,
    placements.router,
    keys.router,
    imports.router,
    evaluations.router,
    jobs.router,
    schedules.router,
    metrics.router,
    storefront.router,
    health.router,
)


class _Application(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        """The gateway takes the place of Starlette's outermost layer, which would answer an error in plain text."""
        outermost: Any = super().build_middleware_stack()
        return Gateway(outermost.app, self.state.recommender.shortcuts, self.state.meter.record, self.state.replica)

    def openapi(self) -> dict[str, Any]:
        document = super().openapi()
        recommend.describe(document)
        return docs.complete(document)


def create_app(config: Config, extend: Callable[[FastAPI], None] | None = None) -> FastAPI:
    """`extend` adds what the API may not import, such as the dashboard."""
    app = _Application(
        title="whyrec",
        version=version("whyrec"),
        summary="Recommendations, each with the rules that caused it.",
        lifespan=_lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,  # it would have to guess the address that a proxy was asked for
        telemetry={"tracing": False, "metrics": False, "logs": False},  # its spans would hold queries, and so histories
        max_body_size=MAX_BODY_BYTES,
        exception_handlers=dict.fromkeys(problems.EXPECTED, _problem),
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.replica = Replica(Store.open(config), config)
    app.state.recommender = recommend.Recommender(app.state.replica)
    app.state.meter, app.state.clients = Meter(), Clients(config)
    for router in ROUTERS:
        app.include_router(router)
    docs.install(app)
    if extend:
        extend(app)
    return app


async def _problem(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException) and error.status_code == 413:  # Starlette does not say what the limit is
        error = problems.too_large(request.scope[MAX_BODY_SIZE_SCOPE_KEY])
    return problems.response_for(error, request.scope["request_id"])


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    """The models that exist at the start are warm before the first request."""
    replica: Replica = app.state.replica
    with replica.store:
        await asyncio.to_thread(replica.load_active)
        with Follower(replica) as app.state.follower:
            async with app.state.meter.shared():
                yield
