"""Lists' slots as the fields of answers. Every request runs this loop, so it is written for speed."""

from collections.abc import Iterator, Sequence
from itertools import filterfalse, islice
from operator import itemgetter
from typing import Any

from whyrec.model.ranker import Ranker
from whyrec.model.reasons import boost_fields
from whyrec.model.requests import ListRequest
from whyrec.model.sentences import DEFAULT_PHRASES, Phrases
from whyrec.model.slots import Slot, boosted
from whyrec.rfer.retrieval import REASONS

_by_contribution = itemgetter("contribution")


def answer_fields(
    ranker: Ranker, requests: Sequence[ListRequest], lists: Sequence[Sequence[Slot]]
) -> list[dict[str, Any]]:
    """For each request and its slots from rank 1, the fields of an `Answer`."""
    pages = [slots[request.offset :] for request, slots in zip(requests, lists, strict=True)]
    reasons = iter(ranker.reasons.fields([term for page in pages for slot in page for term in slot.terms]))
    titles = iter([*map(ranker.stock.titles.get, [slot.item for page in pages for slot in page])])
    return [
        {
            "model": ranker.name,
            "version": ranker.version,
            "unknown_items": _unknown(ranker, request.in_hand),
            "recommendations": _recommendations(ranker, request, page, titles, reasons),
        }
        for request, page in zip(requests, pages, strict=True)
    ]


def _unknown(ranker: Ranker, items: Sequence[str]) -> list[str]:
    # Retrieval has just looked in the index's codes, so those are in the processor's cache.
    untrained = [*filterfalse(ranker.index.codes.__contains__, items)]
    return untrained and [*filterfalse(ranker.inventory.knows, dict.fromkeys(untrained))]


def _recommendations(
    ranker: Ranker,
    request: ListRequest,
    page: Sequence[Slot],
    titles: Iterator[str | None],
    reasons: Iterator[dict[str, Any]],
) -> list[dict[str, Any]]:
    """It takes a title for each slot, and a reason for each term."""
    sentence = (Phrases(request.wording) if request.wording else DEFAULT_PHRASES).sentence
    recommendations, all_titles = [], ranker.stock.titles
    for slot, title in zip(page, titles, strict=False):
        item, source, antecedent = slot.item, slot.source, ()
        because = [*islice(reasons, len(slot.terms))]
        # The sentence names what carries the item.
        if source == "rule":
            lead = because[because[0]["kind"] == "popular"]
            phrase, antecedent = lead["kind"], lead["antecedent"]
        else:
            phrase = "other" if source == "popular" and item not in ranker.popular_items else source
        if slot.live is not None:
            because = sorted([slot.live.fields, *because], key=_by_contribution, reverse=True)[:REASONS]
            phrase = "live" if source == "popular" and because[0]["kind"] == "live" else phrase
        recommendations.append(
            {
                "item": item,
                "title": title,
                "score": slot.score,
                "source": source,
                "reason": sentence(phrase, title or item, antecedent, all_titles),
                "because": because,
            }
        )
    if request.boosts or request.fields:
        _add_options(ranker, request, page, recommendations)
    return recommendations


def _add_options(
    ranker: Ranker, request: ListRequest, page: Sequence[Slot], recommendations: list[dict[str, Any]]
) -> None:
    boosts = [boost_fields(boost) for boost in request.boosts]
    for slot, recommendation in zip(page, recommendations, strict=True):
        if slot.boosts:
            recommendation["score"], added = boosted(slot, request)
            because = recommendation["because"]
            because += [boosts[at] | {"contribution": by} for at, by in zip(slot.boosts, added, strict=True)]
            because.sort(key=_by_contribution, reverse=True)
        if request.fields:
            recommendation["attributes"] = {name: ranker.stock.attribute(slot.item, name) for name in request.fields}
