"""Recent events as votes. A person has one vote for an item, however many events they send."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from whyrec.durations import MICROSECONDS
from whyrec.miners.arrays import Float64s, Int64s

MOST_VOTES = 50_000
MOST_VOTES_EACH = 500  # so that nobody can push the others' votes out
_MIXER = 0x1E3779B97F4A7C15


class Votes(NamedTuple):
    """In order of arrival. People and items are any numbers that tell them apart."""

    people: Int64s
    items: Int64s
    times: Int64s  # microseconds since 1970 UTC

    def take(self, rows: Int64s | slice) -> "Votes":
        return Votes(self.people[rows], self.items[rows], self.times[rows])

    def counted(self) -> "Votes":
        return self.take(latest_votes(self.people, self.items)[-MOST_VOTES:])


def distinct_votes(people: Int64s, items: Int64s) -> Int64s:
    """The rows, ascending, of each person's last event for each item."""
    _, from_end = np.unique((people * _MIXER + items)[::-1], return_index=True)
    return np.sort(len(people) - 1 - from_end)


def latest_votes(people: Int64s, items: Int64s) -> Int64s:
    """`distinct_votes`, of which each person keeps the last `MOST_VOTES_EACH`.

    An event only ever displaces an older one, so counting in steps gives what counting all at once does.
    """
    rows = distinct_votes(people, items)
    order = np.argsort(people[rows], kind="stable")
    grouped = people[rows[order]]
    return np.delete(rows, order[:-MOST_VOTES_EACH][grouped[:-MOST_VOTES_EACH] == grouped[MOST_VOTES_EACH:]])


class Tally:
    """The votes for the items that at least `fewest` people chose. No other vote bears on anything here.

    Its arrays lie beside `items`. Ages are in seconds, and count from the moment that two people have reached, so that
    one made-up time cannot age everyone's votes.
    """

    def __init__(self, votes: Votes, fewest: int) -> None:
        items, places, people = np.unique(votes.items, return_inverse=True, return_counts=True)
        is_shared = people >= fewest
        rows = np.flatnonzero(is_shared[places])
        self.items: Int64s = items[is_shared]
        self.people: Int64s = people[is_shared]
        self._places, self._voters = (np.cumsum(is_shared) - 1)[places[rows]], votes.people[rows]
        self.rows = np.empty(len(self.items), np.int64)  # one of each item's votes
        self.rows[self._places] = rows
        times = votes.times[rows]
        others = times[self._voters != self._voters[times.argmax()]] if fewest > 1 and len(rows) else times
        self.ages: Float64s = (others.max(initial=0) - times).clip(min=0) / MICROSECONDS  # beside the votes

    def within(self, seconds: float) -> Int64s:
        """The people who chose each item in this last stretch."""
        return np.bincount(self._places[self.ages <= seconds], minlength=len(self.items))

    def everyone_within(self, seconds: float) -> int:
        return len(np.unique(self._voters[self.ages <= seconds]))

    @cached_property
    def _seconded(self) -> tuple[Int64s, Float64s]:
        """Item by item, newest first: the places and ages of all votes but each item's newest."""
        order = np.delete(np.lexsort([self.ages, self._places]), np.cumsum(self.people) - self.people)
        return self._places[order], self.ages[order]

    def faded(self, half_life: float) -> Float64s:
        """An item's newest vote waits for the next one, so nobody can add more weight than another person has."""
        places, ages = self._seconded
        return np.bincount(places, np.exp2(-ages / half_life), len(self.items)).astype(np.float64)

    @cached_property
    def item_ages(self) -> Float64s:
        """Since each item's second vote."""
        ages = self.ages[np.lexsort([self.ages, self._places])]
        found: Float64s = ages[np.cumsum(self.people) - np.minimum(self.people, 2)]
        return found
