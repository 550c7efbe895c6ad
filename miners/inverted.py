"""The inverted index that every miner searches."""

from functools import cached_property

import numpy as np

from whyrec.miners.arrays import Int32s, Int64s, UInt32s
from whyrec.miners.errors import InputError
from whyrec.miners.kernels import grouping, inverted, people
from whyrec.miners.sessions import Sessions
from whyrec.miners.shapes import BitVectors, Holders, Inverted
from whyrec.miners.shards import MapShards, running_total, split

MAX_INTERACTIONS = 2**32 - 1
WHOLE_SESSION, ALL_LATER = 0, MAX_INTERACTIONS
_LEAST_BLOCK = 50_000


class Census:
    """Counts the items, block by block, so that threads can then fill an index without meeting."""

    def __init__(self, sessions: Sessions, map_shards: MapShards) -> None:
        if len(sessions.items) > MAX_INTERACTIONS:
            raise InputError(f"{len(sessions.items):,} interactions are more than the {MAX_INTERACTIONS:,} supported.")
        self._map = map_shards.local
        self._items = np.require(sessions.items, np.uint32, ["C", "W"])
        starts = np.require(sessions.starts, np.int64, ["C", "W"])
        self._starts = starts
        self._persons = None if sessions.people is None else np.require(sessions.people, np.int32, ["C", "W"])
        runs = split(starts, min(map_shards.threads, 1 + len(sessions.items) // _LEAST_BLOCK))
        self._blocks = [starts[first : last + 1] for first, last in runs]
        counts = np.zeros((2, len(runs), len(sessions.vocabulary)), np.int64)
        self._map(lambda _, n: inverted.tally(self._blocks[n], self._items, *counts[:, n]), None, range(len(runs)))
        self._block_supports, self.words = counts[0], len(sessions) // 64 + 1
        self.supports: Int64s = counts[0].sum(axis=0)
        self.partners: Int64s = counts[1].sum(axis=0)  # the other items of an item's sessions, repeats included

    @property
    def people(self) -> Int64s:
        """The distinct people who had each item."""
        return self.supports if self._persons is None else self.supports - self._repeats[0]

    def doubtful(self, least: int) -> Int64s:
        """For each item, a support above which an antecedent with it is sure to have `least` people."""
        most = np.ones_like(self.supports) if self._persons is None else self._repeats[1].astype(np.int64) + 1
        return most * (least - 1)

    def holders(self, least: int, max_size: int) -> Holders:
        """For rules of up to `max_size` items. `people` alone settles an antecedent of one."""
        starts = running_total(self.supports)
        if self._persons is None or least == 1 or max_size == 2:
            return Holders(least, self.doubtful(least), starts, np.empty(0, np.uint32), np.empty(0, np.int64))
        (person_starts, sessions), held = self._by_person, np.empty(len(self._items), np.uint32)
        people.list_holders(self._starts, self._items, sessions, starts.copy(), held)
        return Holders(least, self.doubtful(least), starts, held, np.repeat(person_starts[1:], np.diff(person_starts)))

    @cached_property
    def _by_person(self) -> tuple[Int64s, Int64s]:
        assert self._persons is not None
        return grouping.rows_by_session(self._persons, int(self._persons.max(initial=0)) + 1)

    @cached_property
    def _repeats(self) -> tuple[Int32s, Int32s]:
        return people.tally_repeats(self._starts, self._items, *self._by_person, len(self.supports))

    def invert(self, reach: int) -> Inverted:
        """By item code, with sessions in their own order."""
        return self._index(self._blocks, self._items, self._block_supports, reach)

    @cached_property
    def codes(self) -> UInt32s:
        """Each rank's item code, rarest first."""
        keys = np.sort(self.supports.astype(np.uint64) << 32 | np.arange(len(self.supports), dtype=np.uint64))
        return keys.astype(np.uint32)

    @cached_property
    def ranks(self) -> UInt32s:
        """Each item code's rank."""
        ranks = np.empty_like(self.codes)
        ranks[self.codes] = np.arange(len(ranks))
        return ranks

    def invert_ranks(self, low: int) -> Inverted:
        """By rank, with only the ranks from `low`. A span holds the commoner items of a session, ascending."""
        ranks, block_supports = self.ranks, self._block_supports.take(self.codes, axis=1)
        block_supports[:, :low] = 0
        begins = running_total(block_supports.sum(axis=1))
        ranked = np.empty(begins[-1], np.uint32)
        blocks = [np.full_like(block, begin) for block, begin in zip(self._blocks, begins[:-1], strict=True)]

        def sort(_: None, n: int) -> None:
            inverted.sort_by_rank(self._blocks[n], self._items, ranks, low, np.empty_like(ranks), blocks[n], ranked)

        self._map(sort, None, range(len(blocks)))
        return self._index(blocks, ranked, block_supports, ALL_LATER)

    def bit_vectors(self, low: int) -> BitVectors:
        """Of the ranks from `low`."""
        columns = np.maximum(self.ranks + 1, low) - np.uint32(low)
        bits = np.zeros((1, self.words, 1 + len(columns) - low), np.uint64)

        def mark(_: None, run: tuple[int, int]) -> None:
            inverted.mark(self._starts[64 * run[0] : 64 * run[1] + 1], self._items, columns, bits[0, run[0] :])

        self._map(mark, None, split(np.append(self._starts[::64], self._starts[-1]), len(self._blocks)))
        return BitVectors(bits, self.supports[self.codes])

    def _index(self, blocks: list[Int64s], items: UInt32s, block_supports: Int64s, reach: int) -> Inverted:
        span_starts = running_total(block_supports.sum(axis=0))
        free = span_starts[:-1] + block_supports.cumsum(axis=0) - block_supports
        spans = np.empty((len(items), 2), np.uint32)
        self._map(lambda _, n: inverted.place_spans(blocks[n], items, reach, free[n], spans), None, range(len(free)))
        return Inverted(items, span_starts, spans)
