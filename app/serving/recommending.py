"""From a request to its answer."""

from collections.abc import Sequence
from typing import NamedTuple

import orjson

from whyrec.serving.answers import Answer
from whyrec.serving.listing import make_listing, page_json
from whyrec.serving.model import ServedModel
from whyrec.serving.replica import Replica
from whyrec.serving.requests import Question, RecommendRequest
from whyrec.serving.users import NO_PAST, Past


class Context(NamedTuple):
    """What an answer needs from the database."""

    model: ServedModel
    past: Past = NO_PAST
    rising: Sequence[str] = ()


def recommend(replica: Replica, request: RecommendRequest) -> Answer:
    return Answer.model_validate_json(answer_json(replica, request, context_of(replica, request)))


def batch_json(replica: Replica, requests: Sequence[RecommendRequest]) -> bytes:
    contexts = contexts_of(replica, requests)
    answers = (answer_json(replica, request, context) for request, context in zip(requests, contexts, strict=True))
    return b'{"results":[%b]}' % b",".join(answers)


def context_of(replica: Replica, question: Question) -> Context:
    return contexts_of(replica, [question])[0]


def contexts_of(replica: Replica, questions: Sequence[Question]) -> list[Context]:
    """Questions for one model get one version of it, and their users' histories come in one query."""
    models = {wanted: replica.model(*wanted) for wanted in {(asked.model, asked.version) for asked in questions}}
    chosen = [(asked, models[asked.model, asked.version]) for asked in questions]
    pasts: dict[tuple[str, str], Past] = {}
    for dataset in {model.dataset for model in models.values()}:
        users = list({asked.user for asked, model in chosen if asked.user and model.dataset == dataset})
        if users:
            pasts.update(zip([(dataset, user) for user in users], replica.pasts(dataset, users), strict=True))
    return [
        Context(
            model,
            pasts[model.dataset, asked.user] if asked.user else NO_PAST,
            replica.trends.rising(model) if asked.trending else (),
        )
        for asked, model in chosen
    ]


def answer_json(replica: Replica, request: RecommendRequest, context: Context) -> bytes:
    """An `Answer`. It never waits for the database."""
    model, past, rising = context
    history = [*past.items, *request.items] if past.items else request.items
    listing = make_listing(model, request, history, rising)
    codes = model.index.codes
    unknown = [item for item in request.items if item not in codes]
    facts = {"model": model.name, "version": model.version, "unknown_items": unknown and list(dict.fromkeys(unknown))}
    if past.is_partial:
        facts["partial_history"] = True
    if request.receipt:
        facts["id"] = replica.receipts.issue(model, request, history, listing)
    return b'%b,"recommendations":[%b]}' % (orjson.dumps(facts)[:-1], page_json(model, request, listing))
