"""One request's list: the ranking, with trending items set into it."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import orjson

from whyrec.rfer.retrieval import REASONS, Histories, Lists
from whyrec.serving.model import ServedModel
from whyrec.serving.requests import ListOptions


class Listing(NamedTuple):
    """Every place from the first to the end of the page that was asked for."""

    ranking: Lists
    trending: Sequence[str] = ()
    cut: int = 0  # how many items of the ranking come before the trending ones


def make_listing(model: ServedModel, options: ListOptions, history: Sequence[str], rising: Sequence[str]) -> Listing:
    histories, places = Histories.of(model.index, [history]), options.offset + options.n
    ranking = model.retriever(options)(histories, places, REASONS)
    if not (options.trending and rising):
        return Listing(ranking)

    # An item that the ranking puts before the trending places keeps its better place, and its reasons.
    wanted = min(options.trending, options.n)
    head = ranking.items[0, : min(options.n - wanted, ranking.lengths.item(0))]
    taken = {*(model.index.vocabulary[code] for code in head), *(() if options.allow_seen else history)}
    stopped_by = model.item_filter(options)
    trending = list(islice((item for item in rising if item not in taken and not stopped_by(item)), wanted))
    ranking = model.retriever(options, trending)(histories, places, REASONS)
    return Listing(ranking, trending, min(options.n - len(trending), ranking.lengths.item(0)))


def page_json(model: ServedModel, options: ListOptions, listing: Listing) -> bytes:
    """The page's recommendations, separated by commas."""
    ranking, trending, cut = listing
    first, last = options.offset, options.offset + options.n
    if not trending:
        return model.render(ranking, first, last)[:-1]
    risen = (
        orjson.dumps({"item": item, "title": model.title(item), "score": 0.0, "source": "trending", "because": []})
        for item in trending[max(0, first - cut) :]
    )
    before = model.render(ranking, first, cut)
    after = model.render(ranking, max(cut, first - len(trending)), last - len(trending))
    return (before + b"".join(place + b"," for place in risen) + after)[:-1]
