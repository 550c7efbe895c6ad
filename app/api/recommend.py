"""Lists and their explanations."""

import asyncio
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope

from whyrec.api.access import ReplicaDep, demand, scoped_router
from whyrec.api.gateway import Shortcut, read_body
from whyrec.api.gathering import Gatherer
from whyrec.serving import explaining
from whyrec.serving.answers import Answer, BatchAnswer, Verdict
from whyrec.serving.recommending import Context, answer_json, batch_json, context_of
from whyrec.serving.replica import Replica
from whyrec.serving.requests import MAX_HISTORY, BatchRequest, ExplainRequest, Ids, RecommendRequest
from whyrec.serving.users import NO_PAST

# Within these, an answer takes about a millisecond at most. Longer rules match in more ways than a history has items.
_QUICK_PLACES, _QUICK_HISTORY, _QUICK_HISTORY_FOR_PAIRS = 200, 200, 2_000
_LISTS_IN_QUERY = frozenset({"item", "items", "exclude", "only", "categories"})

router = scoped_router("recommend", tags=["Recommendations"])


class RecommendQuery(RecommendRequest):
    items: Ids = Field((), alias="item", max_length=MAX_HISTORY, description="The history, oldest item first.")


def _is_quick(request: RecommendRequest, context: Context) -> bool:
    longest = _QUICK_HISTORY_FOR_PAIRS if context.model.index.antecedents.shape[1] == 1 else _QUICK_HISTORY
    return len(request.items) + len(context.past.items) <= longest and request.offset + request.n <= _QUICK_PLACES


class Recommender:
    """Answers on the event loop what is quick and at hand, and the rest on a thread."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._gatherer = Gatherer(replica)
        self.shortcuts: dict[tuple[str, str], Shortcut] = {
            ("POST", "/recommend"): self._post,
            ("GET", "/recommend"): self._get,
        }

    async def answer(self, connection: Scope, request: RecommendRequest) -> bytes:
        replica = self._replica
        if request.user is not None:
            demand(replica, connection, "users")
        model = replica.at_hand(request.model, request.version)
        rising = replica.trends.at_hand(model) if model and request.trending else ()
        if model is None or rising is None:
            context = await run_in_threadpool(context_of, replica, request)
        elif request.user is None:
            context = Context(model, NO_PAST, rising)
        else:
            context = Context(model, await self._gatherer.past(model.dataset, request.user), rising)
        if not _is_quick(request, context):
            return await run_in_threadpool(answer_json, replica, request, context)
        answer = answer_json(replica, request, context)
        # The waiting requests are all answered before any is sent, which keeps the processor's caches warm.
        await asyncio.sleep(0)
        return answer

    async def _post(self, connection: Scope, receive: Receive) -> bytes:
        demand(self._replica, connection, "recommend")
        try:
            request = RecommendRequest.model_validate_json(await read_body(receive))
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from None
        return await self.answer(connection, request)

    async def _get(self, connection: Scope, receive: Receive) -> bytes:
        demand(self._replica, connection, "recommend")
        values: dict[str, Any] = {}
        for name, value in parse_qsl(connection["query_string"].decode(errors="replace"), keep_blank_values=True):
            if name in _LISTS_IN_QUERY:
                values.setdefault(name, []).append(value)
            else:
                values[name] = value
        try:
            request = RecommendQuery.model_validate(values)
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from None
        return await self.answer(connection, request)


@router.post("/recommend", response_model=Answer)
async def recommend(request: RecommendRequest, http: Request) -> Response:
    """A list for a history, each item with the rules that caused it."""
    return Response(await http.app.state.recommender.answer(http.scope, request), media_type="application/json")


@router.get("/recommend", response_model=Answer)
async def recommend_by_query(request: Annotated[RecommendQuery, Query()], http: Request) -> Response:
    """The same as the POST. Repeat a parameter for each entry of a list: `item=cups&item=saucers`."""
    return await recommend(request, http)


@router.post("/recommend/batch", response_model=BatchAnswer)
def recommend_batch(batch: BatchRequest, http: Request, replica: ReplicaDep) -> Response:
    """Many lists in one call."""
    if any(request.user is not None for request in batch.requests):
        demand(replica, http.scope, "users")
    return Response(batch_json(replica, batch.requests), media_type="application/json")


@router.post("/explain")
def explain(request: ExplainRequest, http: Request, replica: ReplicaDep) -> Verdict:
    """Why an item is in the list that this request gives, or why it is not."""
    if request.user is not None or request.id is not None:
        demand(replica, http.scope, "users")
    return explaining.explain(replica, request)
