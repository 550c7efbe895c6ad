"""One visitor's history, as events."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from whyrec.miners.arrays import Int64s
from whyrec.rfer.index import Index
from whyrec.rfer.retrieval import Histories
from whyrec.timelines import CodedIds, Recoding, Timeline
from whyrec.undoing import Effect, effect_of

NO_SESSION = -1

# For each index in use, its recodings of items and of types.
_recodings: WeakKeyDictionary[Index, tuple[Recoding, Recoding]] = WeakKeyDictionary()


class History(NamedTuple):
    """Parallel columns, oldest event first, with repeats. A stored one can be long, so its columns stay arrays."""

    items: Sequence[str] = ()
    in_hand: int | None = None  # how many of the last events are in hand; None for all
    types: Sequence[str | None] | None = None
    times: Sequence[int] | Int64s | None = None  # microseconds since 1970
    sessions: Sequence[int] | Int64s | None = None  # equal within one session
    now: int = 0  # the time of the dataset's newest interaction

    @classmethod
    def of(cls, stored: Timeline) -> "History":
        stored, in_hand = stored.with_hand_last()
        types = None if stored.types is None else CodedIds(stored.type_names, stored.types)
        return cls(CodedIds(stored.item_ids, stored.items), in_hand, types, stored.times, stored.sessions, stored.now)

    def plain(self) -> "History":
        """With lists for columns, as a receipt holds it."""
        times, sessions = (None if column is None else np.asarray(column).tolist() for column in self[3:5])
        return History(list(self.items), self.in_hand, self.types and list(self.types), times, sessions, self.now)

    def then(self, items: Sequence[str]) -> "History":
        """With these items in hand, as its latest events."""
        if not self.items:
            return History(items)
        if not (count := len(items)):
            return self
        return History(
            _extended(self.items, items),
            None if self.in_hand is None else self.in_hand + count,
            self.types and _extended(self.types, [""] * count),
            None if self.times is None else np.concatenate([self.times, [self.now] * count]),
            None if self.sessions is None else np.concatenate([self.sessions, [NO_SESSION] * count]),
            self.now,
        )

    def barred(self, allow_seen: bool | None) -> Sequence[str]:
        """The items that nothing may bring back into a list."""
        if allow_seen is None and self.in_hand is not None:
            return self.items[len(self.items) - self.in_hand :]
        return () if allow_seen else self.items

    def bought(self) -> set[str]:
        """The items of purchases, and of earlier events without a type. Those that are only in hand are left out."""
        earlier = 0 if self.in_hand is None else len(self.items) - self.in_hand
        events = enumerate(zip(self.items, self.types or repeat(None), strict=False))
        return {item for at, (item, name) in events if (effect_of(name) == Effect.PURCHASE if name else at < earlier)}

    def encoded(self, index: Index) -> Histories:
        if self.in_hand is None and not self.types and not isinstance(self.items, CodedIds):
            return Histories.of(index, [self.items])
        if (recodings := _recodings.get(index)) is None:
            recodings = _recodings[index] = Recoding(index.codes), Recoding(index.type_codes)
        if isinstance(self.items, CodedIds):
            items = self.items.recoded(recodings[0])
        else:
            items = Histories.of(index, [self.items]).items
        types = None
        if isinstance(self.types, CodedIds):
            types = np.maximum(self.types.recoded(recodings[1]), 0).astype(np.uint8)
        elif self.types:
            types = np.array([index.type_codes.get(name or "", 0) for name in self.types], np.uint8)
        return Histories(
            np.array([0, len(items)]),
            items,
            None if self.in_hand is None else np.array([self.in_hand]),
            types,
            None if self.times is None else np.asarray(self.times, np.int64),
            None if self.sessions is None else np.asarray(self.sessions, np.int64),
            self.now,
        )


def _extended(column: Sequence[Any], values: Sequence[str]) -> Sequence[Any]:
    return column + values if isinstance(column, CodedIds) else [*column, *values]


NO_HISTORY = History()
