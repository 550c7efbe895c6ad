"""Why an item is in a list, or why it is not."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from whyrec.model import explanation, sentences
from whyrec.model.explanation import Explanation, Reason
from whyrec.serving.answers import BlockNote, Filter, FullReason, Verdict
from whyrec.serving.listing import make_listing
from whyrec.serving.model import ServedModel
from whyrec.serving.recalling import recall
from whyrec.serving.recommending import context_of
from whyrec.serving.rendering import shown
from whyrec.serving.replica import Replica
from whyrec.serving.requests import ExplainRequest, ListOptions

_LEFT_OUT: dict[Filter | None, str] = {
    "available": "is not available",
    "exclude": "is left out by the request's exclude",
    "only": "is not among the request's only",
    "categories": "is in none of the request's categories",
}


def explain(replica: Replica, request: ExplainRequest) -> Verdict:
    if request.id is not None:
        model, receipt = recall(replica, request.id)
        return _verdict(model, receipt.options, receipt.history, receipt.trending, receipt.cut, request.item)
    model, past, rising = context_of(replica, request)
    history = [*past.items, *request.items]
    _, trending, cut = make_listing(model, request, history, rising) if rising else (None, (), 0)
    verdict = _verdict(model, request, history, trending, cut, request.item)
    return verdict.model_copy(update={"partial_history": past.is_partial})


def _verdict(
    model: ServedModel, options: ListOptions, history: Sequence[str], trending: Sequence[str], cut: int, item: str
) -> Verdict:
    about: dict[str, Any] = {"model": model.name, "version": model.version, "item": item, "title": model.title(item)}
    if item in trending:
        text = f"{model.name_of(item)} is here because it is trending, not because of this history."
        rank = cut + trending.index(item) + 1
        return Verdict(**about, status="recommended", rank=rank, score=0.0, source="trending", text=text)

    places, fill = options.offset + options.n - len(trending), model.fill if options.fill else None
    filters = model.filters(options, trending)
    found = explanation.explain(model.index, history, item, model.strategy, max(places, 1), filters, fill)
    if found.status == "recommended" and not places:
        found = replace(found, status="outranked" if found.source == "rule" else "no_rule")
    if found.rank is not None and found.rank > cut:
        found = replace(found, rank=found.rank + len(trending))
    other_rules = [_full(model, reason, item) for reason in found.other_rules]
    stopped_by = _filter(model, options, found)
    return Verdict(
        **about,
        status=found.status,
        rank=found.rank,
        score=None if found.score is None else shown(found.score),
        source=found.source,
        filter=stopped_by,
        text=_text(model, found, stopped_by, other_rules),
        because=[_full(model, reason, item) for reason in found.because],
        other_rules=other_rules,
    )


def _filter(model: ServedModel, options: ListOptions, found: Explanation) -> Filter | None:
    if found.filter == "allowed_items":
        return model.item_filter(options)(found.item)
    return "blocked" if found.filter == "blocked_rules" else found.filter


def _text(model: ServedModel, found: Explanation, stopped_by: Filter | None, other_rules: list[FullReason]) -> str:
    if stopped_by in _LEFT_OUT:
        return f"{model.name_of(found.item)} {_LEFT_OUT[stopped_by]}."
    text = sentences.summary(found, model.index.wording, model.name_of)
    block = next((reason.block for reason in other_rules if reason.block), None)
    if block is None:
        return text
    notice = "" if stopped_by == "blocked" else " A rule that leads to it is blocked."
    return text + notice + (f" The block's note: {block.note}" if block.note else "")


def _full(model: ServedModel, reason: Reason, item: str) -> FullReason:
    block = model.block_on(reason.number) if reason.ignored == "blocked_rules" else None
    return FullReason(
        rule=reason.rule,
        antecedent=reason.antecedent,
        support=reason.support,
        confidence=shown(reason.confidence),
        contribution=shown(reason.contribution),
        antecedent_support=reason.antecedent_support,
        lift=shown(reason.lift),
        age=reason.age,
        text=sentences.rule_sentence(reason, item, model.index.wording, model.name_of),
        ignored="blocked" if reason.ignored == "blocked_rules" else reason.ignored,
        block=BlockNote(id=block.id, note=block.note) if block else None,
    )
