"""A list's slots as the fields of an answer. Every request runs this loop, so it is written for speed."""

from collections.abc import Sequence
from itertools import filterfalse
from operator import itemgetter
from typing import Any

from whyrec.model.ranker import Ranker
from whyrec.model.reasons import KeptReason, boost_fields
from whyrec.model.requests import ListRequest
from whyrec.model.sentences import DEFAULT_PHRASES, Phrases
from whyrec.model.slots import Slot, Term, boosted
from whyrec.rfer.index import NO_RULE
from whyrec.rfer.retrieval import REASONS


def answer_fields(ranker: Ranker, request: ListRequest, slots: Sequence[Slot], for_json: bool) -> dict[str, Any]:
    """The fields of an `Answer`. With `for_json`, some reasons are fragments that only orjson can write."""
    page, titles, kept = slots[request.offset :], ranker.stock.titles, ranker.reasons.kept
    phrases = Phrases(request.wording) if request.wording else DEFAULT_PHRASES
    recommendations = []
    for slot in page:
        item, source, terms = slot.item, slot.source, slot.terms
        because: list[Any] = []
        lead: tuple[KeptReason, Term] | None = None
        for term in terms:
            if (reason := kept.get(term[0])) is None:
                if term[0] == NO_RULE:
                    break
                kept = ranker.reasons.including([term for slot in page for term in slot.terms])
                reason = kept[term[0]]
            because.append(reason.json if for_json and term == reason.term else reason.fields_for(term))
            if lead is None and reason.kind != "popular":
                lead = reason, term
        phrase: str = source
        if (live := slot.live) is not None:
            place = 0
            while place < len(because) and terms[place][1] > live.contribution:
                place += 1
            because.insert(place, live.json if for_json else live.fields)
            del because[REASONS:]
            phrase = "live" if source == "popular" and place == 0 else source
        recommendations.append(
            {
                "item": item,
                "title": titles.get(item),
                "score": slot.score,
                "source": source,
                "reason": sentence(ranker, phrases, item, phrase, lead),
                "because": because,
            }
        )
    if request.boosts or request.fields:
        _add_options(ranker, request, page, recommendations)
    unknown = [*filterfalse(ranker.inventory.knows, request.in_hand)]
    return {
        "model": ranker.name,
        "version": ranker.version,
        "unknown_items": unknown and list(dict.fromkeys(unknown)),
        "recommendations": recommendations,
    }


def sentence(ranker: Ranker, phrases: Phrases, item: str, source: str, lead: tuple[KeptReason, Term] | None) -> str:
    """An item's `reason`, which names what carries it. `lead` is its strongest rule with a condition."""
    if source == "rule" and lead:
        reason, term = lead
        return phrases.sentence(reason.kind, item, term[2:] or reason.antecedent, ranker.stock.titles)
    phrase = "other" if source == "popular" and item not in ranker.popular_items else source
    return phrases.sentence(phrase, item, (), ranker.stock.titles)


def _add_options(
    ranker: Ranker, request: ListRequest, page: Sequence[Slot], recommendations: list[dict[str, Any]]
) -> None:
    boosts = [boost_fields(boost) for boost in request.boosts]
    for slot, recommendation in zip(page, recommendations, strict=True):
        if slot.boosts:
            recommendation["score"], added = boosted(slot, request)
            amounts = [term[1] for term in slot.terms if term[0] != NO_RULE]
            if slot.live:
                amounts = sorted([*amounts, slot.live.contribution], reverse=True)
            entries = [*zip(amounts, recommendation["because"], strict=False)]
            entries += [(by, boosts[at] | {"contribution": by}) for at, by in zip(slot.boosts, added, strict=True)]
            recommendation["because"] = [entry for _, entry in sorted(entries, key=itemgetter(0), reverse=True)]
        if request.fields:
            recommendation["attributes"] = {name: ranker.stock.attribute(slot.item, name) for name in request.fields}
