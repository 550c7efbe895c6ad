"""Lists that ignore the history. They are catalogs of default rules, so they are ranked like any other."""

import numpy as np
from pydantic import Field

from whyrec import durations
from whyrec.errors import InputError
from whyrec.evaluation.lists import Ranking
from whyrec.evaluation.split import Fold, codes_in
from whyrec.interactions import Interactions
from whyrec.miners.arrays import Int32s
from whyrec.miners.catalog import Catalog
from whyrec.miners.settings import Settings


class PopularSettings(Settings):
    """It has none."""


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
