"""Histories as retrieval takes them, and what a model reads in them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from whyrec.interactions import Interactions
from whyrec.miners.arrays import Float32s, Int32s, Int64s, UInt8s
from whyrec.miners.blend import again
from whyrec.miners.blend.kernels.again import count_orders
from whyrec.miners.catalog import AGAIN, NO_ITEM
from whyrec.miners.histories import NO_NUMBERS, NO_TYPES, Profiles, Timelines, profiles_of
from whyrec.rfer.index import Index
from whyrec.rfer.layout import AGAIN_WEIGHT, FACTOR, REORDER_WEIGHT, VOICE

_NO_WEIGHTS = np.empty((4, 0), np.float32)
_DAY = 86_400_000_000


class Coding(Protocol):
    """An index, or an inventory, which knows newer items too."""

    @property
    def codes(self) -> Mapping[str, int]: ...


class Histories(NamedTuple):
    """Events, oldest first, with repeats. An unknown item is negative: it keeps its place and matches nothing."""

    starts: Int64s  # [histories + 1], offsets into the columns
    items: Int32s
    in_hand: Int64s | None = None  # [histories], how many of the last events are in hand; by default, all
    types: UInt8s | None = None  # see Index.type_codes; 0 for no type
    times: Int64s | None = None  # microseconds since 1970 UTC
    sessions: Int64s | None = None  # numbers that are equal within a session, or -1
    now: int = 0  # the moment from which ages count: the dataset's newest interaction

    @classmethod
    def of(cls, coding: Coding, histories: Iterable[Sequence[str]]) -> "Histories":
        """From ids, all in hand."""
        code_of = coding.codes.get
        starts, items = [0], []
        for history in histories:
            codes = [code_of(item, NO_ITEM) for item in history]
            if NO_ITEM in codes:
                # Each unknown id gets a code of its own, so that its repeats take one place.
                unknown = {item: NO_ITEM - 1 - number for number, item in enumerate(history)}
                codes = [code_of(item, unknown[item]) for item in history]
            items += codes
            starts.append(len(items))
        return cls(np.array(starts, np.int64), np.array(items, np.int32))

    @classmethod
    def of_log(cls, index: Index, log: Interactions, coding: Coding | None = None) -> "Histories":
        """One history for each session, in the order of their ids, all in hand."""
        starts, rows = log.event_rows()
        code_of = (coding or index).codes.get
        codes = [code_of(item, NO_ITEM - 1 - code) for code, item in enumerate(log.item.ids.to_pylist())]
        items = np.array(codes, np.int32)[log.item.codes[rows]]
        if log.event is None:
            return cls(starts, items)
        # The spare last cell is where a missing type points.
        types = np.array([*(index.type_codes.get(name, 0) for name in log.event.ids.to_pylist()), 0], np.uint8)
        return cls(starts, items, types=types[log.event.codes[rows]])

    def part(self, first: int, last: int) -> "Histories":
        in_hand = None if self.in_hand is None else self.in_hand[first:last]
        return self._replace(starts=self.starts[first : last + 1], in_hand=in_hand)

    def profiles(self, index: Index, window: int) -> Profiles:
        in_hand = NO_NUMBERS if self.in_hand is None else self.in_hand
        types = NO_TYPES if self.types is None else self.types
        return profiles_of(self.starts, self.items, in_hand, types, window, index.reading.by_order)

    def weights(self, index: Index, profiles: Profiles) -> Float32s:
        """[4, items of the profiles], with the rows that `layout` names. It is empty if no item has any."""
        scopes = [scope for scope in index.recurrences if scope == AGAIN or self.in_hand is not None]
        if not scopes:
            return _NO_WEIGHTS
        weights, timelines = np.zeros((4, len(profiles.items)), np.float32), self._timelines()
        weights[FACTOR] = 1
        for scope in scopes:
            places, outputs = again.weigh_own_items(scope, index.reading, index.recurrences[scope], timelines, profiles)
            weights[AGAIN_WEIGHT if scope == AGAIN else REORDER_WEIGHT][places] = outputs[again.WEIGHT]
            if scope in index.present_scopes:
                weights[FACTOR][places] *= outputs[again.FACTOR]
            if scope != AGAIN:
                weights[VOICE][places] = outputs[again.VOICE]
        return weights

    def own_counts(self, index: Index, scope: int, item: int) -> tuple[int, float | None]:
        """For the `again` rule of a single history: how often it had the item, and how many days ago it last did.

        They are events for AGAIN, and earlier sessions for REORDER.
        """
        begin, end = self.starts
        hand = begin if self.in_hand is None else end - self.in_hand[0]
        begin, end = (begin, hand) if scope != AGAIN else (hand if index.reading.by_order else begin, end)
        events = begin + np.flatnonzero(self.items[begin:end] == item)
        times = len(events) if scope == AGAIN else count_orders(self._timelines(), begin, end, item)
        if self.times is None or events[-1] >= hand:
            return times, None
        return times, max(self.now - int(self.times[events[-1]]), 0) / _DAY

    def _timelines(self) -> Timelines:
        starts, items, in_hand, types, times, sessions, now = self
        return Timelines(
            starts,
            items,
            NO_NUMBERS if in_hand is None else in_hand,
            NO_TYPES if types is None else types,
            NO_NUMBERS if times is None else times,
            NO_NUMBERS if sessions is None else sessions,
            NO_NUMBERS if in_hand is None else np.full(len(in_hand), now),
        )
