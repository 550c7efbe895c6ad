"""The lowest min_support whose rules fit max_rules.

A seeded sample says where to search. The search's own counts then settle the value, so it always fits.
"""

from bisect import bisect_left
from contextlib import suppress
from math import ceil, comb, inf
from typing import Protocol, TypeVar

import numpy as np

from whyrec.miners.arrays import Int64s, UInt32s
from whyrec.miners.lattice import Ranked, TooMany
from whyrec.miners.settings import ItemsetSettings
from whyrec.miners.shapes import Lattice

_SEED = 0
_MAX_STRIDE = 32
_LEAST_SAMPLE = 32
_TELLING = 10_000  # a sample of fewer itemsets says little about the rest
_OVERSHOOT = 1.2  # searching a little too low is cheaper than searching twice
_BEYOND_DOUBT = 2  # the support that was asked for is not tried when the sample puts it this many times past the limit


class Result(Protocol):
    @property
    def lattice(self) -> Lattice: ...

    def rules_from(self, min_support: int) -> int: ...


Found = TypeVar("Found", bound=Result, covariant=True)


class Search(Protocol[Found]):
    """Both ways of searching raise TooMany past `limit` itemsets."""

    @property
    def ranked(self) -> Ranked: ...

    @property
    def settings(self) -> ItemsetSettings: ...

    def sample(self, firsts: Int64s, min_support: int, limit: int) -> Lattice: ...

    def run(self, min_support: int, limit: int) -> Found: ...


def lowest_fit(search: Search[Found], low: int, max_rules: int, max_itemsets: int) -> tuple[int, Found]:
    """The support, from `low` up, and a search's result that holds its itemsets."""
    width = len(search.ranked.frequent(low))
    if sum(size * comb(width, size) for size in range(2, search.settings.max_size + 1)) <= max_rules:
        return low, search.run(low, max_itemsets)
    high = max(low, int(search.ranked.supports.max(initial=0)) + 1)  # known to fit, as all below `low` is known not to
    sample = _Sample(search, low, high)
    overshoot = _OVERSHOOT
    support = sample.lowest_within(overshoot * max_rules / search.settings.max_size / sample.stride)
    while True:
        try:
            found = search.run(support, max_itemsets)
        except TooMany:
            low = support + 1
            support = min(ceil(1.3 * support), (low + high) // 2)
            continue
        rules = found.rules_from(support)
        if rules > max_rules:
            return bisect_left(range(high), True, support, key=lambda at: found.rules_from(at) <= max_rules), found
        if support == low:
            return support, found
        high = support
        # The sample's itemsets at which either limit would be reached.
        headroom = min((max_rules + 1) / (rules + 1), max_itemsets / (len(found.lattice.items) + 1))
        room = (sample.count(support, inf) + 1) * headroom
        if (
            _TELLING <= room <= max_itemsets
            and sample.count(support - 1, room) == inf
            and sample.count(search.settings.min_support, _BEYOND_DOUBT * room) == inf
        ):
            return support, found
        overshoot *= _OVERSHOOT
        support = min(max(sample.lowest_within(min(overshoot * room, max_itemsets / sample.stride)), low), high - 1)
        del found


class _Sample:
    """The itemsets that begin with one item drawn from each run of `stride` ranks. Neighbours in rank are alike."""

    def __init__(self, search: Search[Result], low: int, high: int) -> None:
        self._search, self._low, self._high = search, low, high
        frequent = search.ranked.frequent(low)
        self.stride = min(max(len(frequent) // _LEAST_SAMPLE, 1), _MAX_STRIDE)
        places = np.arange(0, len(frequent), self.stride)
        places += np.random.default_rng(_SEED).integers(self.stride, size=len(places))
        self._firsts = frequent[places[places < len(frequent)]]
        self._searched, self._supports = high, np.empty(0, np.uint32)

    def count(self, support: int, limit: float) -> float:
        """The sample's itemsets that reach `support`, or infinity if they pass `limit`."""
        if support < self._searched:
            with suppress(TooMany):
                firsts = self._firsts[self._search.ranked.supports[self._firsts] >= support]
                # With room to spare, one search answers for many supports.
                supports: UInt32s = self._search.sample(firsts, support, ceil(min(3 * limit, 2**31)) + 1).supports
                self._searched, self._supports = support, supports
        count = int(np.count_nonzero(self._supports >= support)) if support >= self._searched else inf
        return count if count <= limit else inf

    def lowest_within(self, limit: float) -> int:
        low = high = self._low
        while self.count(high, limit) == inf:
            low, high = high + 1, min(2 * high, self._high)
        return bisect_left(range(high), True, low, key=lambda support: self.count(support, limit) < inf)
