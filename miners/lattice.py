"""The search for frequent itemsets."""

from functools import cached_property
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyrec.miners.arrays import Int64s
from whyrec.miners.assembly import budget, joined
from whyrec.miners.inverted import Census
from whyrec.miners.kernels.itemsets import Room, search, search_vectors
from whyrec.miners.shapes import MAX_PREFIX, BitVectors, Inverted, Lattice
from whyrec.miners.shards import MapShards, running_total, split, stop_flag

_FIRST_ROOM = 1_000_000
_STEPS_PER_SPAN = 10
_WORDS_PER_STEP = 16  # words are intersected in vectors, and a step reads its item twice


class TooMany(Exception):
    """A search passed its limit."""


class Ranked:
    """Sessions made ready for searches at `min_support` or above."""

    def __init__(self, census: Census, min_support: int = 0) -> None:
        self._census, self.codes = census, census.codes  # each rank's item code
        self.supports, self.partners = census.supports[self.codes], census.partners[self.codes]
        self._low = int(np.searchsorted(self.supports, min_support))
        commoner_share = 1 - running_total(self.supports)[:-1] / max(self.supports.sum(), 1)
        self._steps = (self.partners * commoner_share).astype(np.int64) + _STEPS_PER_SPAN * self.supports

    @cached_property
    def index(self) -> Inverted:
        return self._census.invert_ranks(self._low)

    @cached_property
    def _searched(self) -> Inverted | BitVectors:
        """Where few items are frequent, intersecting every triple of them is cheaper than walking the sessions."""
        width = len(self.codes) - self._low
        words, steps = (comb(width, 3) + width * width) * self._census.words, int(self._steps[self._low :].sum())
        return self._census.bit_vectors(self._low) if words < _WORDS_PER_STEP * steps else self.index

    def frequent(self, min_support: int) -> Int64s:
        """The ranks of the items that reach it."""
        return np.arange(np.searchsorted(self.supports, min_support), len(self.codes))

    def search(self, firsts: Int64s, thresholds: Int64s, max_size: int, limit: int, map_shards: MapShards) -> Lattice:
        """The itemsets that begin with one of `firsts` and reach its threshold. Raises TooMany past `limit`."""
        steps = self._steps[firsts] * (max_size - 1) ** 2
        if isinstance(self._searched, BitVectors):
            steps = np.minimum(steps, (len(self.codes) - firsts) ** 2 * self._census.words // 64)
        runs = split(running_total(steps))
        parts = map_shards.during(0, 0.95)(
            _search_shard,
            (self._searched, len(self.codes), max_size, limit),
            [(firsts[begin:end], thresholds[begin:end]) for begin, end in runs],
            budget(limit, TooMany()),
        )
        items, supports, prefixes, sizes = joined(parts, map_shards.during(0.95, 1))
        family_starts = np.searchsorted(prefixes[:, 0], np.arange(len(self.codes) + 1, dtype=np.int32))
        return Lattice(items, supports, prefixes, running_total(sizes), family_starts, self.supports)


def _search_shard(shared: tuple[Any, int, int, int], shard: tuple[Int64s, Int64s]) -> list[NDArray[Any]]:
    (index, item_count, max_size, limit), stop = shared, stop_flag.get()
    kernel = search_vectors if isinstance(index, BitVectors) else search
    room = min(limit, _FIRST_ROOM)
    while True:
        # The kernel stops where one more family might not fit, and a family has less than all items.
        size = room + item_count + 1
        items, supports, sizes = (np.empty(size, np.uint32) for _ in range(3))
        found = Room(items, supports, np.empty((size, MAX_PREFIX + 1), np.int32), sizes, np.zeros(2, np.int64))
        if kernel(index, *shard, max_size, stop, found):
            itemsets, families = found.used
            columns = items[:itemsets], supports[:itemsets], found.prefixes[:families], sizes[:families]
            return [column.copy() for column in columns]
        if room == limit or stop[0]:
            raise TooMany
        room = min(limit, 8 * room)
