"""What lists lean towards: popularity, sameness, and categories that the history lacks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whyrec.metrics.estimates import Mean
from whyrec.metrics.ragged import Ragged
from whyrec.miners.arrays import Bools, Int32s, Int64s
from whyrec.miners.shards import MapShards

_SHARDS = 16


@dataclass(frozen=True)
class Popularity:
    """The training sessions, and what they say of each item. Items that they lack have support 0."""

    sessions: Ragged
    item_count: int

    @cached_property
    def supports(self) -> Int64s:
        return np.bincount(self.sessions.values, minlength=self.item_count)

    @cached_property
    def is_popular(self) -> Bools:
        """The shortest prefix, by support and then id, that covers 80% of the interactions."""
        ranked = np.argsort(-self.supports, kind="stable")
        covered_before = self.supports[ranked].cumsum() - self.supports[ranked]
        is_popular = np.zeros(self.item_count, np.bool_)
        is_popular[ranked] = 5 * covered_before < 4 * len(self.sessions.values)
        return is_popular

    @cached_property
    def item_sessions(self) -> Ragged:
        return self.sessions.by_value(self.item_count).lookup(self.sessions.owners)


def popularity_bias(lists: Ragged, popularity: Popularity) -> dict[str, Mean]:
    lengths, is_listed = np.maximum(lists.lengths, 1), lists.lengths > 0
    return {
        "aplt": Mean.of(lists.sums(~popularity.is_popular[lists.values]) / lengths, is_listed),
        "average_popularity": Mean.of(lists.sums(popularity.supports[lists.values]) / lengths, is_listed),
    }


def item_coverage(lists: Ragged, popularity: Popularity) -> float:
    is_listed = np.bincount(lists.values, minlength=popularity.item_count) > 0
    return float(is_listed[popularity.supports > 0].mean())


def diversity(lists: Ragged, popularity: Popularity, map_shards: MapShards) -> Mean:
    """Over the lists that have a pair."""
    from whyrec.metrics import kernels

    positions = lists.by_value(popularity.item_count)
    listed = np.flatnonzero(positions.lengths).astype(np.int32)
    scales = 1 / np.sqrt(np.maximum(popularity.supports, 1))
    training, owners, sums = (popularity.sessions, popularity.item_sessions), lists.owners, np.zeros(len(lists.values))

    def add(_: None, items: Int32s) -> None:
        kernels.sum_cosines(*training, scales, lists, positions, owners, items, sums)

    map_shards.local(add, None, [listed[shard::_SHARDS].copy() for shard in range(_SHARDS)])
    pairs = lists.lengths * (lists.lengths - 1)
    return Mean.of(1 - lists.sums(sums) / np.maximum(pairs, 1), pairs > 0)


def calibration(histories: Ragged, lists: Ragged, popularity: Popularity, categories: Ragged | None) -> Mean:
    """`categories` lists at least one for each item. Without them, the categories are popular and long-tail."""
    from whyrec.metrics import kernels

    if categories is None:
        categories = Ragged.of_lengths(np.ones(popularity.item_count, np.int64), popularity.is_popular)
    divergences = kernels.divergences(histories, lists, categories, int(categories.values.max()) + 1)
    return Mean.of(divergences, (lists.lengths > 0) & (histories.lengths > 0))
