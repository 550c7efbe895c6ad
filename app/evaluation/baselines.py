"""Lists that need no rules. Those that ignore the history are catalogs of default rules, ranked like any other."""

import numpy as np
from pydantic import Field

from whyrec import durations
from whyrec.errors import InputError
from whyrec.evaluation.lists import Ranking
from whyrec.evaluation.protocols import is_purchase
from whyrec.evaluation.settings import NextOrderSettings
from whyrec.evaluation.split import Fold, codes_in
from whyrec.interactions import Interactions
from whyrec.metrics.ragged import Ragged
from whyrec.miners.arrays import Int32s
from whyrec.miners.catalog import Catalog
from whyrec.miners.settings import Settings


class NoSettings(Settings):
    """For a baseline that has none."""


class TrendingSettings(Settings):
    window: durations.Duration = Field(
        "1d", description="The last stretch of training whose counts rank the items. By default, the horizon."
    )


def popularity_catalog(log: Interactions, window: str | None) -> Catalog:
    """An item's score is its share of the sessions, counted within the window. Ties go to its support in all."""
    sessions = log.sessions()
    supports = counts = sessions.item_supports()
    if window:
        if log.time is None:
            raise InputError("trending needs times, and the data has none.")
        recent = log.take(log.time >= log.time.max() - durations.seconds(window) * durations.MICROSECONDS)
        counts = np.zeros_like(supports)
        counts[codes_in(log.item.ids, recent.item.ids)] = recent.sessions().item_supports()
    return Catalog.of_default_rules(sessions, counts / len(sessions))


def fixed_ranking(fold: Fold, best_first: Int32s) -> Ranking:
    """Where every user gets the same order, an item's rank is its place less the history's items before it."""
    places = np.full(fold.item_count, -1, np.int32)
    places[best_first] = np.arange(len(best_first))
    hidden, seen = fold.hidden.lookup(places), fold.histories.lookup(places)
    seen = seen.where(seen.values >= 0)
    seen_before = np.searchsorted(np.sort(seen.keys), hidden.keys) - seen.starts[hidden.owners]
    return Ranking(np.where(hidden.values < 0, -1, hidden.values - seen_before), len(best_first) - seen.lengths)


def own_most_bought(fold: Fold) -> Ragged:
    """Each history's items, the most frequent first and of those the latest; then the popular items."""
    rows, n = fold.history_rows, fold.settings.n
    if isinstance(fold.settings, NextOrderSettings):
        rows = rows.where(is_purchase(fold.log)[rows.values])
    own = rows.lookup(fold.log.item.codes)
    _, ages, counts = np.unique(own.keys[::-1], return_index=True, return_counts=True)
    popular = np.argsort(-fold.popularity.supports, kind="stable")[: min(n, np.count_nonzero(fold.popularity.supports))]
    fill = Ragged.of_lengths(np.full(own.size, len(popular)), np.tile(popular, own.size))
    fill = fill.where(~fill.found_in(own))

    best = np.lexsort([ages, -counts])
    owners = np.append(own.owners[::-1][ages[best]], fill.owners)
    items = np.append(own.values[::-1][ages[best]], fill.values)
    lists = Ragged.of_lengths(np.bincount(owners, minlength=own.size), items[np.argsort(owners, kind="stable")])
    return lists.where(lists.places < n)
