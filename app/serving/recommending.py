"""From a request to its answer: what the model needs from the database, and then the model."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import orjson

from whyrec.model.answers import Answer, Verdict
from whyrec.serving.model import ServedModel
from whyrec.serving.replica import Replica
from whyrec.serving.requests import ExplainRequest, RecommendRequest
from whyrec.serving.users import NO_PAST, Past, Visitor


class Context(NamedTuple):
    """What an answer needs from the database."""

    model: ServedModel
    past: Past = NO_PAST
    rising: Sequence[str] = ()


def recommend(replica: Replica, request: RecommendRequest) -> Answer:
    return Answer.model_validate(_answer(replica, request, context_of(replica, request), for_json=False))


def answer_json(replica: Replica, request: RecommendRequest, context: Context) -> bytes:
    """An `Answer`. It never waits for the database."""
    return orjson.dumps(_answer(replica, request, context, for_json=True))


def batch_json(replica: Replica, requests: Sequence[RecommendRequest]) -> bytes:
    pairs = zip(requests, contexts_of(replica, requests), strict=True)
    return orjson.dumps({"results": [_answer(replica, *pair, for_json=True) for pair in pairs]})


def explain(replica: Replica, request: ExplainRequest) -> Verdict:
    if request.id is not None:
        receipt = replica.receipts.get(request.id)
        replica.refresh()
        return replica.receipts.explain(receipt, replica.model(receipt.model, receipt.version), request.item)
    model, past, rising = context_of(replica, request)
    verdict = model.verdict(request.item, request, past.history.then(request.in_hand), rising)
    verdict.partial_history = past.is_partial
    return verdict


def context_of(replica: Replica, request: RecommendRequest) -> Context:
    return contexts_of(replica, [request])[0]


def contexts_of(replica: Replica, requests: Sequence[RecommendRequest]) -> list[Context]:
    """Requests for one model get one version of it, and their stored histories come in one query."""
    models = {wanted: replica.model(*wanted) for wanted in {(asked.model, asked.version) for asked in requests}}
    chosen = [(asked, models[asked.model, asked.version], Visitor(asked.user, asked.session)) for asked in requests]
    pasts: dict[tuple[str, Visitor], Past] = {}
    for dataset in {model.dataset for model in models.values()}:
        if visitors := list({one for asked, model, one in chosen if asked.is_personal and model.dataset == dataset}):
            pasts.update(zip([(dataset, one) for one in visitors], replica.pasts(dataset, visitors), strict=True))
    return [
        Context(model, pasts.get((model.dataset, one), NO_PAST), replica.trends.rising(model) if asked.trending else ())
        for asked, model, one in chosen
    ]


def _answer(replica: Replica, request: RecommendRequest, context: Context, for_json: bool) -> dict[str, Any]:
    model, past, rising = context
    history, stock_revision = past.history.then(request.in_hand), model.stock.revision
    slots = model.slots(request, history, rising)
    answer = model.answer(request, slots, for_json)
    if past.is_partial:
        answer["partial_history"] = True
    if request.receipt:
        answer["id"] = replica.receipts.issue(model, request, history, slots, stock_revision)
    return answer
