"""Frequent itemsets: how they are held, and the search for them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from miners.arrays import Int32s, Int64s, UInt32s
from miners.assembly import budget, joined
from miners.inverted import Census, Inverted
from miners.shards import MapShards, running_total, split, stop_flag

MAX_PREFIX = SUPPORT = 4
_FIRST_ROOM = 1_000_000
_STEPS_PER_SPAN = 10


class Lattice(NamedTuple):
    """Itemsets of two items and more, as ascending ranks. A family is those that differ only in their last item.

    Families are in lexicographic order of their prefix, and so are the itemsets of each.
    """

    items: UInt32s  # [itemsets], the last item
    supports: UInt32s  # [itemsets]
    prefixes: Int32s  # [families, MAX_PREFIX + 1], ranks, then NO_ITEM; the column SUPPORT holds the prefix's support
    starts: Int64s  # [families + 1], offsets into items
    family_starts: Int64s  # [items + 1], the families that begin with each item
    item_supports: Int64s  # [items]


class TooMany(Exception):
    """A search passed its limit."""


@dataclass(frozen=True)
class Ranked:
    """Sessions made ready for the search."""

    codes: UInt32s  # [items], each rank's item code
    index: Inverted
    partners: Int64s  # [items]

    @classmethod
    def of(cls, census: Census) -> "Ranked":
        codes, index = census.rarest_first()
        return cls(codes, index, census.partners[codes])

    @cached_property
    def supports(self) -> Int64s:
        return np.diff(self.index.span_starts)

    def frequent(self, min_support: int) -> Int64s:
        """The ranks of the items that reach it."""
        return np.arange(np.searchsorted(self.supports, min_support), len(self.codes))

    def search(self, firsts: Int64s, thresholds: Int64s, max_size: int, limit: int, map_shards: MapShards) -> Lattice:
        """The itemsets that begin with one of `firsts` and reach its threshold. Raises TooMany past `limit`."""
        commoner_share = 1 - self.index.span_starts[firsts] / max(len(self.index.items), 1)
        steps = self.partners[firsts] * commoner_share + _STEPS_PER_SPAN * self.supports[firsts]
        runs = split(running_total(steps.astype(np.int64) * (max_size - 1) ** 2))
        parts = map_shards.during(0, 0.95)(
            _search_shard,
            (self.index, max_size, limit),
            [(firsts[begin:end], thresholds[begin:end]) for begin, end in runs],
            budget(limit, TooMany()),
        )
        items, supports, prefixes, sizes = joined(parts, map_shards.during(0.95, 1))
        family_starts = np.searchsorted(prefixes[:, 0], np.arange(len(self.codes) + 1, dtype=np.int32))
        return Lattice(items, supports, prefixes, running_total(sizes), family_starts, self.supports)


def _search_shard(shared: tuple[Inverted, int, int], shard: tuple[Int64s, Int64s]) -> list[NDArray[Any]]:
    from miners.kernels.itemsets import Found, search

    (index, max_size, limit), stop = shared, stop_flag.get()
    room = min(limit, _FIRST_ROOM)
    while True:
        # The kernel stops where one more family might not fit, and a family has less than all items.
        size = room + len(index.span_starts)
        items, supports, sizes = (np.empty(size, np.uint32) for _ in range(3))
        found = Found(items, supports, np.empty((size, MAX_PREFIX + 1), np.int32), sizes, np.zeros(2, np.int64))
        if search(index, *shard, max_size, stop, found):
            itemsets, families = found.used
            columns = items[:itemsets], supports[:itemsets], found.prefixes[:families], sizes[:families]
            return [column.copy() for column in columns]
        if room == limit or stop[0]:
            raise TooMany
        room = min(limit, 8 * room)
