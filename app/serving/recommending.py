"""From a request to its answer: what the model needs from the database, and then the model."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import orjson

from whyrec.errors import InputError
from whyrec.model.answers import Answer, Verdict
from whyrec.model.candidates import Candidates, slots_of_each
from whyrec.model.live import NO_LIVE, LiveCounts
from whyrec.model.recommendations import answer_fields
from whyrec.serving.live import AS_OF
from whyrec.serving.model import ServedModel
from whyrec.serving.receipts import read_contents
from whyrec.serving.replica import Replica
from whyrec.serving.requests import TOO_MANY_PLACES, ExplainRequest, RecommendRequest, fits_a_batch
from whyrec.serving.users import NO_PAST, Past, Visitor
from whyrec.store.records import now


class Context(NamedTuple):
    """What an answer needs from the database."""

    model: ServedModel
    past: Past = NO_PAST
    live: LiveCounts = NO_LIVE


Asked = tuple[RecommendRequest, Context]


def recommend(replica: Replica, request: RecommendRequest) -> Answer:
    """It counts in no experiment and no traffic."""
    request = replica.placed(request)
    return Answer.model_validate(_answers(replica, [(request, context_of(replica, request))], counted=False)[0])


def answers_json(replica: Replica, asked: Sequence[Asked]) -> list[bytes]:
    """An `Answer` for each. It never waits for the database. The requests have been `placed`."""
    return [*map(orjson.dumps, _answers(replica, asked, counted=True))]


def batch_json(replica: Replica, requests: Sequence[RecommendRequest]) -> bytes:
    if not fits_a_batch(map(replica.placed, requests)):
        raise InputError(f"{TOO_MANY_PLACES}.")
    requests = [replica.placed(request, counted=True) for request in requests]
    asked = list(zip(requests, contexts_of(replica, requests), strict=True))
    return orjson.dumps({"results": _answers(replica, asked, counted=True)})


def explain(replica: Replica, request: ExplainRequest) -> Verdict:
    if request.id is not None:
        receipt = replica.receipts.get(request.id)
        replica.refresh()
        model = replica.model(receipt.model, receipt.version)
        contents = read_contents(receipt.body, model)
        counts_at = partial(replica.live.counts, model, replica.snapshot, contents.mark, ever=True)
        verdict = replica.receipts.explain(contents, model, request.item, counts_at)
        verdict.as_of = replica.live.token(model.name, model.version, contents.mark)
        return verdict
    request = replica.placed(request)
    model, past, live = context_of(replica, request)
    verdict = model.verdict(request.item, request, past.history.then(request.in_hand), live)
    verdict.partial_history = past.is_partial
    verdict.arm, verdict.as_of = request.arm, replica.live.token(model.name, model.version, live.mark)
    if request.arm and replica.placements.is_holdout(replica.snapshot, request):
        verdict.status, verdict.filter = "filtered", "holdout"
        verdict.text = f"The arm {request.arm} is a holdout, which shows nothing."
    return verdict


def context_at_hand(replica: Replica, request: RecommendRequest) -> Context | None:
    """`context_of`, but for the stored history, if that needs no waiting."""
    number, mark = _wanted(replica, request)
    model = replica.at_hand(request.model, number)
    live = model and replica.live.at_hand(model, replica.snapshot, mark, request.trending)
    return Context(model, NO_PAST, live) if model and live else None


def _wanted(replica: Replica, request: RecommendRequest) -> tuple[int | None, int | None]:
    """The version and the mark of the live counts. None is for the latest."""
    if request.as_of is None:
        return request.version, None
    number, mark = replica.live.read_token(request.model, request.as_of)
    version = replica.snapshot.versions.get(request.model, {}).get(number)
    served_lately = version and version.deactivated_at and version.deactivated_at > now() - AS_OF
    return request.version or (number if served_lately else None), mark


def context_of(replica: Replica, request: RecommendRequest) -> Context:
    return contexts_of(replica, [request])[0]


def contexts_of(replica: Replica, requests: Sequence[RecommendRequest]) -> list[Context]:
    """Requests for one model get one version of it, and their stored histories come in one query."""
    wishes = [(asked.model, *_wanted(replica, asked)) for asked in requests]
    models = {wanted: replica.model(*wanted) for wanted in {wish[:2] for wish in wishes}}
    trending = any(asked.trending for asked in requests)
    counts = {wish: replica.live.counts(models[wish[:2]], replica.snapshot, wish[2], trending) for wish in set(wishes)}
    chosen = [
        (asked, models[wish[:2]], Visitor(asked.user, asked.session))
        for asked, wish in zip(requests, wishes, strict=True)
    ]
    pasts: dict[tuple[str, Visitor], Past] = {}
    for dataset in {model.dataset for model in models.values()}:
        if visitors := list({one for asked, model, one in chosen if asked.is_personal and model.dataset == dataset}):
            pasts.update(zip([(dataset, one) for one in visitors], replica.pasts(dataset, visitors), strict=True))
    return [
        Context(model, pasts.get((model.dataset, one), NO_PAST), counts[wish])
        for (_, model, one), wish in zip(chosen, wishes, strict=True)
    ]


def _answers(replica: Replica, asked: Sequence[Asked], counted: bool) -> list[dict[str, Any]]:
    """Requests for one model are answered together. Those that are `counted` show in the traffic."""
    places: dict[ServedModel, list[int]] = {}
    for place, (_, context) in enumerate(asked):
        places.setdefault(context.model, []).append(place)
    answers: dict[int, dict[str, Any]] = {}
    for model, own in places.items():
        answers.update(zip(own, _answers_of(replica, model, [asked[at] for at in own], counted), strict=True))
    return [answers[place] for place in range(len(asked))]


def _answers_of(replica: Replica, model: ServedModel, asked: Sequence[Asked], counted: bool) -> list[dict[str, Any]]:
    """Each step is taken for all requests before the next, which shares calls and keeps the processor's caches warm."""
    revision = model.stock.revision
    everyones = [
        Candidates(model, request, past.history.then(request.in_hand), None, live) for request, (_, past, live) in asked
    ]
    lists = slots_of_each(everyones)
    answers = answer_fields(model, [request for request, _ in asked], lists)
    for (request, (_, past, live)), candidates, slots, answer in zip(asked, everyones, lists, answers, strict=True):
        answer["as_of"] = replica.live.token(model.name, model.version, live.mark)
        if past.is_partial:
            answer["partial_history"] = True
        if request.arm:
            answer["arm"] = request.arm
        if counted:
            replica.traffic.note(request, answer)
        if request.receipt:
            answer["id"] = replica.receipts.issue(model, request, candidates.history, slots, revision, live.mark)
    return answers
