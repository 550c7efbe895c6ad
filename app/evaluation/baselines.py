"""Lists that need no rules. Those that ignore the history are catalogs of default rules, ranked like any other."""

import numpy as np
from pydantic import Field

from whyrec import durations
from whyrec.errors import InputError
from whyrec.evaluation.lists import HiddenRanks
from whyrec.evaluation.protocols import is_purchase
from whyrec.evaluation.settings import NextOrderSettings
from whyrec.evaluation.split import Fold
from whyrec.evaluation.steps import NO_ROWS
from whyrec.metrics.ragged import Ragged
from whyrec.miners.arrays import Int32s, Int64s
from whyrec.miners.catalog import Catalog
from whyrec.miners.sessions import Sessions
from whyrec.miners.settings import Settings
from whyrec.rfer.live.votes import Tally, Votes, distinct_votes


class NoSettings(Settings):
    """For a baseline that has none."""


class TrendingSettings(Settings):
    window: durations.Duration = Field(
        "1d", description="The last stretch whose counts rank the items. By default, the horizon."
    )


def popularity_catalog(fold: Fold, window: str | None, replayed: Int64s = NO_ROWS) -> Catalog:
    """An item's score is its share of the sessions, counted within the window. Ties go to its support in training.

    The window ends with the last of the training rows and the `replayed` ones.
    """
    log, (starts, items) = fold.log, fold.popularity.sessions
    sessions = Sessions(log.item.ids.to_pylist(), np.unique(starts), items.astype(np.uint32))
    supports = counts = sessions.item_supports()
    if window:
        if log.time is None:
            raise InputError("trending needs times, and the data has none.")
        rows, seconds = np.append(np.flatnonzero(fold.is_training), replayed), durations.seconds(window)
        rows = rows[log.time[rows] >= log.time[rows].max() - seconds * durations.MICROSECONDS]
        votes = Votes(log.session.codes[rows].astype(np.int64), log.item.codes[rows].astype(np.int64), log.time[rows])
        tally, counts = Tally(votes.take(distinct_votes(votes.people, votes.items)), 1), np.zeros_like(supports)
        counts[tally.items] = tally.within(seconds)
    return Catalog.of_default_rules(sessions, counts / len(sessions)).take(supports + counts > 0)


def fixed_ranking(fold: Fold, best_first: Int32s) -> HiddenRanks:
    """Where every user gets the same order, an item's rank is its place less the history's items before it."""
    places = np.full(fold.item_count, -1, np.int32)
    places[best_first] = np.arange(len(best_first))
    hidden, seen = fold.hidden.lookup(places), fold.histories.lookup(places)
    seen = seen.where(seen.values >= 0)
    seen_before = np.searchsorted(np.sort(seen.keys), hidden.keys) - seen.starts[hidden.owners]
    return HiddenRanks(np.where(hidden.values < 0, -1, hidden.values - seen_before), len(best_first) - seen.lengths)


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
