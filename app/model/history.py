"""One visitor's history, as events."""

from collections.abc import Sequence
from typing import NamedTuple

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
        return Histories.of(index, [self.items])


NO_HISTORY = History()
