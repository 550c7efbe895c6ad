"""Lists and their explanations."""

import asyncio
from itertools import chain
from typing import Any
from urllib.parse import parse_qsl

import orjson
from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope

from whyrec.api.access import GrantDep, ReplicaDep, demand, identify, scoped_router
from whyrec.api.bodies import read_body
from whyrec.api.confinement import confined
from whyrec.api.gateway import Shortcut
from whyrec.api.gatherer import Gatherer
from whyrec.api.storefront import routes as storefront
from whyrec.errors import Forbidden, InputError
from whyrec.model.answers import BatchAnswer, Verdict
from whyrec.model.requests import MAX_HISTORY, Ids
from whyrec.serving import recommending
from whyrec.serving.placements import AnyRequest
from whyrec.serving.receipts import read_contents
from whyrec.serving.recommending import Asked, Context, answers_json, batch_json, context_at_hand, context_of
from whyrec.serving.replica import Replica
from whyrec.serving.requests import BatchRequest, ExplainRequest, RecommendRequest
from whyrec.serving.users import Visitor
from whyrec.store.grants import Grant

# Within these, an answer takes about a millisecond at most. Longer rules match in more ways than a history has items.
_QUICK_PLACES, _QUICK_HISTORY, _QUICK_HISTORY_FOR_PAIRS = 200, 200, 2_000
_LISTS_IN_QUERY = frozenset({"item", "items", "exclude", "only", "categories", "fields"})
_JSON_IN_QUERY = frozenset({"where", "max_per", "boosts", "pins", "wording"})
_QUICK_BOOSTS = 2
_MOST_TOGETHER = 32  # by then, they share nearly all that can be shared

router = scoped_router("recommend", tags=["Recommendations"])


class RecommendQuery(RecommendRequest):
    items: Ids = Field((), alias="item", max_length=MAX_HISTORY, description="The history, oldest item first.")


def _is_quick(request: RecommendRequest, context: Context) -> bool:
    longest = _QUICK_HISTORY_FOR_PAIRS if context.model.index.antecedents.shape[1] == 1 else _QUICK_HISTORY
    if len(request.items) + len(context.past.history.items) > longest or request.offset + request.n > _QUICK_PLACES:
        return False
    if not (request.where or request.max_per or request.boosts or request.categories):
        return True
    attributes = chain(request.max_per or (), ["categories"] if request.categories else (), *request.wheres)
    return len(request.boosts) <= _QUICK_BOOSTS and all(map(context.model.inventory.has_column, attributes))


def _parsed(name: str, text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        raise InputError(f"{name}: in a query, this parameter is JSON.") from None


def _permitted(replica: Replica, grant: Grant, request: AnyRequest) -> AnyRequest:
    """The request with the key's default model, if the key may ask it."""
    if request.is_personal and not grant.storefront:  # which has proven its user and session
        demand(grant, "users")
    if not grant.is_bound:
        return request
    named = request.model if "model" in request.model_fields_set else None
    if request.placement:
        placement = grant.placement(request.placement, replica.snapshot.placements.get(request.placement))
        for model in [named] if named else placement.models:
            grant.model(model, request.version)
        return request
    model = grant.model(named, request.version)
    return request if model == request.model else request.model_copy(update={"model": model})


def _permitted_now(replica: Replica, grant: Grant, request: AnyRequest) -> AnyRequest:
    """A job that has just ended may have made the model, so a refusal is checked against the database."""
    try:
        return _permitted(replica, grant, request)
    except Forbidden:
        return _permitted(replica, replica.renewed(grant), request)


class Recommender:
    """`/recommend`, which the gateway calls itself. What is quick and at hand is answered on the event loop."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._gatherer = Gatherer(replica)
        self._waiting: dict[asyncio.Future[bytes], Asked] = {}
        self.shortcuts: dict[str, dict[str, Shortcut]] = {"/recommend": {"GET": self._get, "POST": self._post}}

    async def answer(self, grant: Grant, request: RecommendRequest) -> bytes:
        replica = self._replica
        try:
            request = _permitted(replica, grant, request)
        except Forbidden:
            request = await run_in_threadpool(_permitted_now, replica, grant, request)
        if request.placement:
            if replica.placements.is_at_hand(replica.snapshot, request):
                request = replica.placed(request, counted=True)
            else:
                request = await run_in_threadpool(replica.placed, request, counted=True)
        if (context := context_at_hand(replica, request)) is None:
            context = await run_in_threadpool(context_of, replica, request)
        elif request.is_personal:
            model, _, live = context
            context = Context(
                model, await self._gatherer.past(model.dataset, Visitor(request.user, request.session)), live
            )
        if not _is_quick(request, context):
            return (await run_in_threadpool(answers_json, replica, [(request, context)]))[0]
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_waiting)
        answered: asyncio.Future[bytes] = loop.create_future()
        self._waiting[answered] = request, context
        return await answered

    def _answer_waiting(self, counted: int = 0) -> None:
        """The requests that have arrived are answered together. None waits for another to come.

        While each turn of the loop reads more of them, the next one may too, so they are held for it.
        """
        if counted < len(self._waiting) < _MOST_TOGETHER:
            asyncio.get_running_loop().call_soon(self._answer_waiting, len(self._waiting))
            return
        waiting, self._waiting = self._waiting, {}
        self._answer_together(waiting)

    def _answer_together(self, waiting: dict[asyncio.Future[bytes], Asked]) -> None:
        try:
            answers = answers_json(self._replica, list(waiting.values()))
        except Exception as error:
            for answered, asked in waiting.items():
                if len(waiting) > 1:  # so that one request's fault fails no other
                    self._answer_together({answered: asked})
                elif not answered.cancelled():
                    answered.set_exception(error)
            return
        for answered, answer in zip(waiting, answers, strict=True):
            if not answered.cancelled():
                answered.set_result(answer)

    async def _post(self, connection: Scope, receive: Receive) -> bytes:
        grant = identify(self._replica, connection)
        if grant.storefront:
            return await storefront.recommend(connection, receive, grant, self.answer)
        demand(grant, "recommend")
        try:
            request = RecommendRequest.model_validate_json(await read_body(receive))
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from None
        return await self.answer(grant, request)

    async def _get(self, connection: Scope, receive: Receive) -> bytes:
        grant = identify(self._replica, connection)
        demand(grant, "recommend")
        values: dict[str, Any] = {}
        for name, value in parse_qsl(connection["query_string"].decode(errors="replace"), keep_blank_values=True):
            if name in _LISTS_IN_QUERY:
                values.setdefault(name, []).append(value)
            else:
                values[name] = _parsed(name, value) if name in _JSON_IN_QUERY else value
        try:
            request = RecommendQuery.model_validate(values)
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from None
        return await self.answer(grant, request)


def describe(document: dict[str, Any]) -> None:
    """Add `/recommend` to the OpenAPI document. Its key, errors and schemas are those of a batch."""

    def json_of(schema: dict[str, Any]) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schema}}}

    def parameter(name: str, schema: dict[str, Any]) -> dict[str, Any]:
        form = json_of(schema) if name in _JSON_IN_QUERY else {"schema": schema}
        return {"name": name, "in": "query", "required": False, "description": schema.get("description", ""), **form}

    reference = "#/components/schemas/{model}"
    batch = document["paths"]["/recommend/batch"]["post"]
    answered = {"description": "Successful Response", **json_of({"$ref": reference.format(model="Answer")})}
    common = {"tags": batch["tags"], "security": batch["security"], "responses": batch["responses"] | {"200": answered}}
    fields = RecommendQuery.model_json_schema(ref_template=reference)["properties"]
    post = {
        "summary": "Recommend",
        "description": "A list for a history, each item with the rules that caused it.",
        "operationId": "recommend",
        "requestBody": {"required": True, **json_of({"$ref": reference.format(model="RecommendRequest")})},
    }
    get = {
        "summary": "Recommend By Query",
        "description": "The same as the POST. Repeat a parameter for each entry of a list: `item=cups&item=saucers`.",
        "operationId": "recommend_by_query",
        "parameters": [parameter(*field) for field in fields.items()],
    }
    document["paths"] = {"/recommend": {"post": common | post, "get": common | get}} | document["paths"]


@router.post("/recommend/batch", response_model=BatchAnswer)
@confined()
def recommend_batch(batch: BatchRequest, grant: GrantDep, replica: ReplicaDep) -> Response:
    """Many lists in one call."""
    requests = [_permitted_now(replica, grant, request) for request in batch.requests]
    return Response(batch_json(replica, requests), media_type="application/json")


@router.post("/explain")
@confined()
def explain(request: ExplainRequest, grant: GrantDep, replica: ReplicaDep) -> Verdict:
    """Why an item is in the list that this request gives, or why it is not."""
    if request.id is None:
        return recommending.explain(replica, _permitted_now(replica, grant, request))
    demand(grant, "users")
    if grant.is_bound and not _reaches_receipt(replica, replica.renewed(grant), request.id):
        raise grant.refusal(f"receipt {request.id!r}")
    return recommending.explain(replica, request)


def _reaches_receipt(replica: Replica, grant: Grant, receipt_id: str) -> bool:
    """Its history is from the dataset that its model had at the time."""
    receipt = replica.receipts.get(receipt_id)
    return grant.reaches_model(receipt.model, receipt.version) and grant.reaches_dataset(
        read_contents(receipt.body, replica.model(receipt.model, receipt.version)).dataset
    )
