"""A storefront key's sessions, lists and events, and the script that asks for them."""

import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse
from starlette.types import Receive, Scope

from whyrec.api.access import demand, identify
from whyrec.api.bodies import read_body
from whyrec.api.lanes import WRITES
from whyrec.api.problems import documented
from whyrec.api.storefront import origins, tokens
from whyrec.api.storefront.clients import too_many
from whyrec.api.storefront.shapes import MAX_BYTES, NewSession, ShopperEvents, ShopperRequest, for_shopper, parsed
from whyrec.errors import Forbidden, InputError
from whyrec.replies import Intake
from whyrec.serving.model import ServedModel
from whyrec.serving.replica import Replica
from whyrec.serving.requests import RecommendRequest
from whyrec.store import events, people
from whyrec.store.events import Event
from whyrec.store.grants import Grant
from whyrec.store.keys import STOREFRONT
from whyrec.undoing import is_browsing
from whyrec.validation import validated

_SCRIPT = Path(__file__).parents[1] / "static" / "storefront" / "whyrec.js"
_TYPES = ("view", "click", "cart")

router = APIRouter(prefix="/storefront", tags=["Storefront"])


class _Shopper:
    """A request with a storefront key, which has passed the key's origins and the limit on its address."""

    def __init__(self, connection: Scope, grant: Grant) -> None:
        demand(grant, STOREFRONT)
        assert grant.storefront
        self._clients, self.secret = connection["app"].state.clients, grant.storefront.signing_secret
        self.address: str = self._clients.address(connection)
        origins.check(connection, grant.storefront.origins)
        self.charge(1)

    def charge(self, requests: int) -> None:
        self._clients.charge(self.address, requests)

    def proven(self, session: str | None, user_token: str | None) -> tuple[str | None, str | None]:
        """The user and the session."""
        if session:
            tokens.check_session(session, self.secret)
        return tokens.user_of(user_token, self.secret) if user_token else None, session


@router.post(
    "/sessions",
    status_code=201,
    responses=documented(401, 403, 429, 503),
    openapi_extra={"security": [{"key": [STOREFRONT]}]},
)
async def issue_session(request: Request) -> NewSession:
    """A session for one browser. All those of one client address count as one person."""
    replica: Replica = request.app.state.replica
    shopper = _Shopper(request.scope, identify(replica, request.scope))
    client = people.client_of(shopper.address, replica.store.redis.installation)
    limit = replica.config.storefront_sessions_per_hour
    if not await WRITES.run(people.count_session, replica.store, client, limit):
        raise too_many(f"{limit:,} sessions an hour", people.HOUR)
    expires_at = datetime.fromtimestamp(int(time.time()) + tokens.SESSION_SECONDS, UTC)
    return NewSession(session=tokens.new_session(client, shopper.secret), expires_at=expires_at)


@router.get("/whyrec.js", include_in_schema=False)
async def script() -> Response:
    headers = {"Cache-Control": "max-age=3600", "Access-Control-Allow-Origin": "*", "X-Content-Type-Options": "nosniff"}
    return FileResponse(_SCRIPT, media_type="text/javascript", headers=headers)


async def recommend(
    connection: Scope, receive: Receive, grant: Grant, answer: Callable[[Grant, RecommendRequest], Awaitable[bytes]]
) -> bytes:
    """`POST /recommend`. `answer` holds the placement to the grant."""
    shopper = _Shopper(connection, grant)
    asked = parsed(ShopperRequest, await read_body(receive, MAX_BYTES))
    user, session = shopper.proven(asked.session, asked.user_token)
    fields = asked.model_dump(exclude={"user_token"}, exclude_unset=True, exclude_none=True)
    # Clicks are counted through receipts, and only a session can click.
    request = validated(RecommendRequest, fields | {"user": user, "receipt": session is not None})
    return for_shopper(await answer(grant, request))


async def add_events(request: Request, grant: Grant) -> Response:
    """`POST /events`. One bad event refuses all."""
    shopper = _Shopper(request.scope, grant)
    told = parsed(ShopperEvents, await read_body(request.receive, MAX_BYTES)).events
    shopper.charge(max(len(told) - 1, 0))
    batch = [
        Event(one.item, *shopper.proven(one.session, one.user_token), receipt=one.receipt, type=one.type)
        for one in told
    ]
    intake = await WRITES.run(_store, request.app.state.replica, grant, batch)
    return Response(intake.model_dump_json(), media_type="application/json")


def _store(replica: Replica, grant: Grant, batch: list[Event]) -> Intake:
    model = _model_of(replica, replica.renewed(grant))
    types = dict.fromkeys([*_TYPES, *filter(is_browsing, model.index.reading.type_names)])
    for event in batch:
        if event.type not in types:
            raise Forbidden(f"A storefront key reports only {', '.join(types)}. Purchases come from your backend.")
        # Else a few browsers could put a text of their own into everyone's lists.
        if event.item not in model.inventory.codes:
            raise InputError(f"There is no item {event.item!r}. A new one needs its details first: see PATCH /items.")
    accepted = events.add(replica.store, model.dataset, batch)
    replica.live.outdate(model.dataset)
    return Intake(dataset=model.dataset, accepted=accepted, duplicates=0, errors=[])


def _model_of(replica: Replica, grant: Grant) -> ServedModel:
    """The key's default model, unless the key's placements use only others."""
    shown = {
        name for one in replica.snapshot.placements.values() if grant.reaches_placement(one) for name in one.models
    }
    return replica.model(grant.model(None if grant.default_model in shown else min(shown, default=None)))
