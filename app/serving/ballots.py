"""A dataset's latest votes, in memory. They depend on the stored events up to a mark, and on nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whyrec.miners.arrays import Bools, Int64s
from whyrec.rfer.live.votes import MOST_VOTES, Votes, latest_votes
from whyrec.store import events, recent
from whyrec.store.database import Store
from whyrec.store.snapshots import DatasetState
from whyrec.undoing import Effect, effect_of

# A login can merge two votes into one, and then an older vote counts again.
_HELD_VOTES = MOST_VOTES + MOST_VOTES // 10


class Columns(NamedTuple):
    """People and items go by the hashes of their ids, which need no table that would grow."""

    numbers: Int64s
    arrivals: Int64s
    times: Int64s
    people: Int64s
    items: Int64s
    is_nameless: Bools  # the person is a session that has named no user yet
    ids: NDArray[np.object_]  # of the items

    @classmethod
    def of(cls, rows: Sequence[Any]) -> "Columns":
        numbers, arrivals, times, users, sessions, items, _, people = zip(*rows, strict=True) if rows else [()] * 8
        numeric = numbers, arrivals, times, [*map(hash, people)], [*map(hash, items)]
        return cls._make(
            [
                *(np.array(column, np.int64) for column in numeric),
                np.array([user in (None, session) for user, session in zip(users, sessions, strict=True)], np.bool_),
                np.array(items, np.object_),
            ]
        )

    @property
    def votes(self) -> Votes:
        return Votes(self.people, self.items, self.times)

    def take(self, rows: Int64s | Bools | slice) -> "Columns":
        return Columns._make(column[rows] for column in self)

    def then(self, later: "Columns") -> "Columns":
        both = Columns._make(map(np.concatenate, zip(self, later, strict=True)))
        return both.take(latest_votes(both.people, both.items)[-_HELD_VOTES:])

    def named_by(self, rows: Sequence[Any]) -> "Columns":
        """As in the database, a session's earlier votes go to the next user that it names."""
        users = {hash(row[4]): hash(row[3]) for row in reversed(rows) if row[4] and row[3] not in (None, row[4])}
        joins = self.is_nameless & np.isin(self.people, np.array(list(users), np.int64))
        people = self.people.copy()
        people[joins] = [users[session] for session in people[joins].tolist()]
        return self._replace(people=people, is_nameless=self.is_nameless & ~joins)


@dataclass(frozen=True)
class Ballot:
    dataset: DatasetState
    goal: str | None  # the only type of event that votes
    held: Columns
    mark: int  # the number of the dataset's last event that was read
    read: int  # no other event of the dataset lies up to this number

    @classmethod
    def rebuilt(cls, store: Store, dataset: DatasetState, goal: str | None, first: int, last: int) -> "Ballot":
        """From the events with these numbers, read backwards until there are enough votes."""
        ballot = cls(dataset, goal, Columns.of([]), 0, last)
        if not events.newest(store, dataset.name):
            return ballot
        for rows in recent.between(store, dataset.name, first - 1, last, backwards=True):
            ballot = replace(ballot, held=ballot._voting(rows).then(ballot.held), mark=ballot.mark or rows[-1][0])
            if len(ballot.held.numbers) == _HELD_VOTES:
                break
        return ballot

    @property
    def counted(self) -> Columns:
        return self.held.take(slice(-MOST_VOTES, None))

    def advanced(self, store: Store, last: int, late: range = range(0)) -> "Ballot":
        """With the events up to the number `last`, or up to the first whose arrival is `late`."""
        ballot = self
        for rows in recent.between(store, self.dataset.name, self.read, last):
            cut = next((place for place, row in enumerate(rows) if row[1] in late), len(rows))
            if due := rows[:cut]:
                ballot = replace(ballot, held=ballot.held.named_by(due).then(self._voting(due)), mark=due[-1][0])
            if cut < len(rows):
                return replace(ballot, read=rows[cut][0] - 1)
        return replace(ballot, read=max(last, self.read))

    def since(self, first: int) -> "Ballot":
        """Without the events below this number, which have expired."""
        expired = np.searchsorted(self.held.numbers, first)
        return replace(self, held=self.held.take(slice(expired, None))) if expired else self

    def _voting(self, rows: Sequence[Any]) -> Columns:
        users, sessions = self.dataset.hidden
        types = {row[6] for row in rows}
        voting = {self.goal, None} if self.goal else {name for name in types if effect_of(name) < Effect.NONE}
        return Columns.of([row for row in rows if row[6] in voting and row[3] not in users and row[4] not in sessions])
