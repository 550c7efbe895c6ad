"""The inverted index that every miner searches."""

from typing import NamedTuple

import numpy as np

from miners.arrays import Int64s, UInt32s
from miners.errors import InputError
from miners.sessions import Sessions
from miners.shards import MapShards, running_total, split

MAX_INTERACTIONS = 2**32 - 1
WHOLE_SESSION, ALL_LATER = 0, MAX_INTERACTIONS
_LEAST_BLOCK = 50_000


class Inverted(NamedTuple):
    """For each occurrence of an item, the span of its session in which to look for partners."""

    items: UInt32s  # all sessions, end to end
    span_starts: Int64s  # [items + 1], offsets into spans
    spans: UInt32s  # [occurrences, 2], begin and end in items; an item's spans are in session order


class Census:
    """Counts the items, block by block, so that threads can then fill an index without meeting."""

    def __init__(self, sessions: Sessions, map_shards: MapShards) -> None:
        from miners.kernels import inverting

        if len(sessions.items) > MAX_INTERACTIONS:
            raise InputError(f"{len(sessions.items):,} interactions are more than the {MAX_INTERACTIONS:,} supported.")
        self._map = map_shards.local
        self._items = np.require(sessions.items, np.uint32, ["C", "W"])
        starts = np.require(sessions.starts, np.int64, ["C", "W"])
        runs = split(starts, min(map_shards.threads, 1 + len(sessions.items) // _LEAST_BLOCK))
        self._blocks = [starts[first : last + 1] for first, last in runs]
        counts = np.zeros((2, len(runs), len(sessions.vocabulary)), np.int64)
        self._map(lambda _, n: inverting.tally(self._blocks[n], self._items, *counts[:, n]), None, range(len(runs)))
        self._block_supports = counts[0]
        self.supports: Int64s = counts[0].sum(axis=0)
        self.partners: Int64s = counts[1].sum(axis=0)  # the other items of an item's sessions, repeats included

    def invert(self, reach: int) -> Inverted:
        """By item code, with sessions in their own order."""
        return self._index(self._items, self._block_supports, reach)

    def rarest_first(self) -> tuple[UInt32s, Inverted]:
        """Each rank's item code, and an index by rank whose spans hold the commoner items of a session, ascending."""
        from miners.kernels import inverting

        keys = np.sort(self.supports.astype(np.uint64) << 32 | np.arange(len(self.supports), dtype=np.uint64))
        codes = keys.astype(np.uint32)
        ranks, ranked = np.empty_like(codes), np.empty_like(self._items)
        ranks[codes] = np.arange(len(codes))
        self._map(
            lambda _, block: inverting.sort_by_rank(block, self._items, ranks, np.empty_like(ranks), ranked),
            None,
            self._blocks,
        )
        return codes, self._index(ranked, self._block_supports.take(codes, axis=1), ALL_LATER)

    def _index(self, items: UInt32s, block_supports: Int64s, reach: int) -> Inverted:
        from miners.kernels import inverting

        span_starts = running_total(block_supports.sum(axis=0))
        free = span_starts[:-1] + block_supports.cumsum(axis=0) - block_supports
        spans = np.empty((len(items), 2), np.uint32)
        self._map(
            lambda _, n: inverting.place_spans(self._blocks[n], items, reach, free[n], spans), None, range(len(free))
        )
        return Inverted(items, span_starts, spans)
