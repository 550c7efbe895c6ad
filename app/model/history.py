"""One visitor's history, as events."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from whyrec.rfer.index import Index
from whyrec.rfer.retrieval import Histories

NO_SESSION = -1


class History(NamedTuple):
    """Parallel columns, oldest event first, with repeats. They are plain lists, so that a receipt can hold them."""

    items: Sequence[str] = ()
    in_hand: int | None = None  # how many of the last events are in hand; None for all
    types: Sequence[str | None] | None = None
    times: Sequence[int] | None = None  # microseconds since 1970
    sessions: Sequence[int] | None = None  # equal within one session
    now: int = 0  # the time of the dataset's newest interaction

    def then(self, items: Sequence[str]) -> "History":
        """With these items in hand, as its latest events."""
        if not self.items:
            return History(items)
        count = len(items)
        return History(
            [*self.items, *items],
            None if self.in_hand is None else self.in_hand + count,
            self.types and [*self.types, *[None] * count],
            self.times and [*self.times, *[self.now] * count],
            self.sessions and [*self.sessions, *[NO_SESSION] * count],
            self.now,
        )

    def barred(self, allow_seen: bool | None) -> Sequence[str]:
        """The items that nothing may bring back into a list."""
        if allow_seen is None and self.in_hand is not None:
            return self.items[len(self.items) - self.in_hand :]
        return () if allow_seen else self.items

    def encoded(self, index: Index) -> Histories:
        histories = Histories.of(index, [self.items])
        if self.in_hand is None and not self.types:
            return histories
        return histories._replace(
            in_hand=None if self.in_hand is None else np.array([self.in_hand]),
            types=np.array([index.type_codes.get(name or "", 0) for name in self.types], np.uint8)
            if self.types
            else None,
            times=np.array(self.times, np.int64) if self.times else None,
            sessions=np.array(self.sessions, np.int64) if self.sessions else None,
            now=self.now,
        )


NO_HISTORY = History()
