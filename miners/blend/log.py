"""The events that `blend` learns from, and the kinds of rule that they can support."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whyrec.miners.arrays import Bools, Int32s, Int64s, UInt8s, UInt32s, ranges
from whyrec.miners.catalog import AGAIN, ANY, EARLIER, REORDER, TYPED, Reading
from whyrec.miners.errors import InputError
from whyrec.miners.histories import NO_NUMBERS, NO_TYPES, Profiles, profiles_of
from whyrec.miners.sessions import Sessions
from whyrec.miners.shards import running_total

Ticks = NDArray[np.uint16]

# Shares of the goal events. Fewer repeats are accidents, such as a film that was rated twice.
_LEAST_REPEATS, _LEAST_RETURNS = 0.005, 0.02
# Shares of the sessions' items. A type that nearly all have would only copy the rules that ask for none.
_TYPE_SHARES = 0.002, 0.9


class Groups(NamedTuple):
    """A log's events by session or by person. A group's distinct items are its members."""

    profiles: Profiles
    firsts: UInt32s  # beside the members, the first event of each
    repeats: Bools  # beside the events

    def having(self, events: Bools) -> Bools:
        """The members that have one of these events."""
        members = np.zeros(len(self.firsts), np.bool_)
        members[self.profiles.places[events]] = True
        return members


@dataclass(frozen=True)
class Log:
    """Sessions with their repeats. If it has the scope EARLIER, each person's sessions lie together, oldest first."""

    source: Sessions  # of the whole log
    starts: Int64s  # [sessions + 1], offsets into items
    items: UInt32s
    people: Int32s | None  # [sessions]
    times: Int64s | None
    types: UInt8s | None = None
    goals: Bools | None = None  # the events to foresee; by default, all
    goal: str | None = None  # their type
    ticks: Ticks | None = None  # each event's time as a share of the log, where counts fade
    has_repeats: bool = False
    usual_gap: float = 0.0  # between a person's sessions in the whole log, in microseconds; 0 where times tell nothing
    scopes: tuple[int, ...] = (ANY,)  # of the rules that it can support

    @classmethod
    def of(cls, sessions: Sessions, goal: str | None = None) -> "Log":
        plain = cls(sessions, sessions.starts, sessions.items, sessions.people, sessions.times)
        events = sessions.events
        if goal is not None and not (events and goal in events.type_names):
            raise InputError(f"The goal {goal!r} is not an event type of the data.")
        if events is None:
            return plain
        goals = None if goal is None else np.asarray(events.types == 1 + events.type_names.index(goal))
        has_repeats = len(events.items) > len(sessions.items)
        log = cls(sessions, events.starts, events.items, sessions.people, events.times, events.types, goals, goal)
        log = replace(log, has_repeats=has_repeats)
        scopes = [ANY, *log._typed_scopes()]
        if sessions.ordered and has_repeats and log._share(log.by_session.repeats) >= _LEAST_REPEATS:
            scopes.append(AGAIN)
        if sessions.people is not None:
            gathered = log._in_order(np.lexsort(np.stack([events.begins, sessions.people])))
            if gathered._share(gathered.has_past[gathered.session_of]) >= _LEAST_RETURNS:
                log = replace(gathered, usual_gap=gathered._median_gap())
                scopes += [EARLIER, REORDER] if log._share(log.reorders) >= _LEAST_REPEATS else [EARLIER]
        return plain if scopes == [ANY] and goals is None else replace(log, scopes=tuple(scopes))

    @property
    def type_names(self) -> tuple[str, ...]:
        return () if self.types is None or self.source.events is None else self.source.events.type_names

    @property
    def reading(self) -> Reading:
        by_order = EARLIER in self.scopes
        return Reading(
            by_order, self.usual_gap, self.type_names, self.goal, len(self.person_starts) - 1 if by_order else 0
        )

    def of_type(self, code: int) -> Bools:
        return np.asarray(self.types == code)

    def _share(self, events: Bools) -> float:
        return float(events.mean() if self.goals is None else events[self.goals].mean())

    def _typed_scopes(self) -> list[int]:
        if self.types is None:
            return []
        least, most = _TYPE_SHARES
        codes = np.flatnonzero(np.bincount(self.types)).tolist()
        return [TYPED + code for code in codes if code and least <= self.marks(self.of_type(code)).mean() <= most]

    def _in_order(self, sessions: Int64s) -> "Log":
        lengths = np.diff(self.starts)[sessions]
        log = self._with(running_total(lengths), ranges(self.starts[sessions], lengths))
        return replace(log, people=_taken(self.people, sessions))

    def take(self, kept: Bools) -> "Log":
        """These events, to be counted. A session that has none left stays, empty."""
        # Ticks stand for times, but in the gaps between a person's sessions.
        log = self if EARLIER in self.scopes else replace(self, times=None)
        return log._with(running_total(kept)[self.starts], kept)

    def _with(self, starts: Int64s, events: Bools | Int64s) -> "Log":
        columns = {name: _taken(getattr(self, name), events) for name in ("items", "times", "types", "goals", "ticks")}
        return replace(self, starts=starts, **columns)

    @cached_property
    def sessions(self) -> Sessions:
        """With each item at its first event, and without times."""
        starts = self.by_session.profiles.starts if self.has_repeats else self.starts
        items = self.distinct(self.items)
        return replace(self.source, starts=starts, items=items, times=None, people=self.people, events=None)

    def distinct(self, column: Any) -> Any:
        """A column of the events, or None, beside the items of `sessions`."""
        return _taken(column, self._is_first) if self.has_repeats else column

    def marks(self, events: Bools) -> Bools:
        """Which items of `sessions` have one of these events."""
        if not self.has_repeats:
            return events
        return self.by_session.having(events)[self.by_session.profiles.places[self._is_first]]

    @cached_property
    def _is_first(self) -> Bools:
        return ~self.by_session.repeats

    @cached_property
    def by_session(self) -> Groups:
        return self._groups(self.starts)

    @cached_property
    def by_person(self) -> Groups:
        return self._groups(self.starts[self.person_starts])

    def _groups(self, starts: Int64s) -> Groups:
        items = np.require(self.items, requirements=["C", "W"]).view(np.int32)
        profiles = profiles_of(starts, items, NO_NUMBERS, NO_TYPES, 0, False)
        firsts, repeats = np.empty(len(profiles.items), np.uint32), np.ones(len(items), np.bool_)
        firsts[profiles.places[::-1]] = np.arange(len(items), dtype=np.uint32)[::-1]
        repeats[firsts] = False
        return Groups(profiles, firsts, repeats)

    @cached_property
    def session_of(self) -> Int64s:
        """Beside the events."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def has_past(self) -> Bools:
        """[sessions], whether the same person has the session before."""
        assert self.people is not None
        return np.asarray(np.diff(self.people, prepend=-1) == 0)

    @cached_property
    def person_starts(self) -> Int64s:
        """[people + 1], offsets into the sessions."""
        return np.flatnonzero(np.append(~self.has_past, True))

    @cached_property
    def person_of(self) -> Int64s:
        """Beside the sessions."""
        return np.cumsum(~self.has_past) - 1

    @cached_property
    def reorders(self) -> Bools:
        """The events whose item the person had in an earlier session."""
        firsts = self.by_person.firsts[self.by_person.profiles.places]
        return np.asarray(self.session_of[firsts] != self.session_of)

    def _median_gap(self) -> float:
        if self.times is None:
            return 0.0
        gaps = np.diff(self.times[self.starts[:-1]])[self.has_past[1:]]
        return float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else 0.0


def _taken(column: Any, places: Bools | Int64s) -> Any:
    return None if column is None else column[places]
