"""Which rows another source has already brought.

Rows of two sources match one to one: by session and item where both name their sessions, and else by user, item and
time. A row without a type matches any sign of interest.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from xxhash import xxh3_64_intdigest

from whyrec.durations import MICROSECONDS
from whyrec.interactions import MISSING, Interactions, Labels
from whyrec.miners.arrays import Bools, Int64s
from whyrec.miners.kernels.jit import kernel
from whyrec.undoing import Effect, effect_of

LIVE_TOLERANCE = 300 * MICROSECONDS
UNTYPED, PURCHASE, _RETURN = 0, 1, -1
_ANY_TIME = 2**62
_SPREAD = 2**32 + 15  # makes one number of an owner and an item


class Keys(NamedTuple):
    """The rows of two sources in turn, in numbers that mean the same in both."""

    items: Int64s
    users: Int64s  # MISSING where a row has none, or no time
    sessions: Int64s  # MISSING where its source did not name one
    times: Int64s
    kinds: Int64s


def label_of(text: bytes) -> int:
    """A number above 1 that stands for an id."""
    return xxh3_64_intdigest(text) >> 1 | 2


@lru_cache(4096)
def kind_of(event_type: str | None) -> int:
    """Equal for types that match, and negative for those that are no sign of interest."""
    if not event_type:
        return UNTYPED
    effect = effect_of(event_type)
    # An order export and a shop's own events seldom use the same word for these two.
    shared = {Effect.PURCHASE: PURCHASE, Effect.RETURN: _RETURN}.get(effect)
    return shared or label_of(event_type.casefold().encode()) * (1 if effect < Effect.NONE else -1)


def tells_type(imported: Int64s, live: Int64s) -> Bools:
    """From the kinds of matched rows: where an event says that a row without a type was a purchase."""
    told: Bools = (imported == UNTYPED) & (live == PURCHASE)
    return told


def pair(keys: Keys, split: int, tolerance: int) -> Int64s:
    """For each row from `split` on, its partner among the rows before, or MISSING."""
    partners = np.full(len(keys.items), MISSING, np.int64)
    named = keys.sessions != MISSING
    for owners, reach in ((keys.sessions, _ANY_TIME), (keys.users, tolerance)):
        rows = np.flatnonzero((owners != MISSING) & (partners == MISSING))
        if len(rows) and rows[0] < split <= rows[-1] and (reach == _ANY_TIME or not named[rows].all()):
            groups = owners * _SPREAD + keys.items
            rows = rows[np.lexsort((keys.times[rows], groups[rows]))]
            _pair_groups(rows, groups, keys.times, keys.kinds, named, split, tolerance, reach, partners)
    return partners[split:]


@kernel
def _pair_groups(
    rows: Int64s,
    groups: Int64s,
    times: Int64s,
    kinds: Int64s,
    named: Bools,
    split: int,
    near: int,
    reach: int,
    partners: Int64s,
) -> None:
    """`rows` are sorted by group and time. Surer matches go first: equal types, then purchases, and near before far."""
    begin = 0
    for end in range(1, len(rows) + 1):
        if end < len(rows) and groups[rows[end]] == groups[rows[begin]]:
            continue
        for stage in range(6 if end - begin > 1 else 0):
            leniency, window, low = stage // 2, reach if stage % 2 else near, begin
            for place in range(begin, end):
                row = rows[place]
                if row < split or partners[row] != MISSING:
                    continue
                while low < end and (
                    rows[low] >= split or partners[rows[low]] != MISSING or times[rows[low]] < times[row] - window
                ):
                    low += 1
                for other_place in range(low, end):
                    other = rows[other_place]
                    if times[other] > times[row] + window:
                        break
                    is_free = other < split and partners[other] == MISSING
                    in_other_sessions = reach != _ANY_TIME and named[row] and named[other]
                    least, most = min(kinds[row], kinds[other]), max(kinds[row], kinds[other])
                    agrees = least == most or (least == UNTYPED and leniency >= (1 if most == PURCHASE else 2))
                    if is_free and agrees and not in_other_sessions:
                        partners[row], partners[other] = other, row
                        break
        begin = end


class Arrivals:
    """A source's rows, to be held against those of other sources in turn. `known` marks the ones that were matched."""

    def __init__(self, log: Interactions, named: Bools | bool, tolerance: int = 0) -> None:
        self.log, self.known = log, np.zeros(len(log), np.bool_)
        self._named, self._tolerance = np.broadcast_to(named, len(log)), tolerance

    def match(self, held: Interactions, named: bool) -> tuple[Int64s, Int64s]:
        """Returns the rows of `held` that were matched, and their partners among these."""
        log, ours = self.log, np.flatnonzero(~self.known)
        by_session = named and bool(self._named.any())
        by_time = held.time is not None and log.time is not None and not (named and self._named.all())
        if not (len(ours) and len(held) and (by_session or by_time)):
            return ours[:0], ours[:0]

        # Of a long log, only a few rows can match, and only those are sorted.
        sessions = _codes_among(held.session, log.session) if by_session else None
        users = _codes_among(held.users, log.users) if by_time else None
        possible = np.zeros(len(held), np.bool_) if sessions is None else (sessions != MISSING)[held.session.codes]
        if users is not None and held.time is not None and log.time is not None:
            in_span = (held.time >= log.time.min() - self._tolerance) & (held.time <= log.time.max() + self._tolerance)
            possible |= in_span & (users != MISSING)[held.users.codes]
        theirs = np.flatnonzero(possible)
        items = _codes_among(held.item, log.item)[held.item.codes[theirs]]
        theirs, items = theirs[items != MISSING], items[items != MISSING]
        if not len(theirs):
            return theirs, theirs

        absent = np.full(len(theirs) + len(ours), MISSING, np.int64)
        own_sessions = np.where(self._named[ours], log.session.codes[ours], MISSING)
        if sessions is not None:
            sessions[sessions == MISSING] = len(log.session.ids)  # named, and unlike any of these
        keys = Keys(
            np.append(items, log.item.codes[ours]),
            absent if users is None else np.append(users[held.users.codes[theirs]], log.users.codes[ours]),
            absent if sessions is None else np.append(sessions[held.session.codes[theirs]], own_sessions),
            absent if held.time is None or log.time is None else np.append(held.time[theirs], log.time[ours]),
            np.append(kinds_of(held, theirs), kinds_of(log, ours)),
        )
        partners = pair(keys, len(theirs), self._tolerance)
        found = partners != MISSING
        self.known[ours[found]] = True
        return theirs[partners[found]], ours[found]


def kinds_of(log: Interactions, rows: Int64s) -> Int64s:
    if log.event is None:
        return np.full(len(rows), UNTYPED, np.int64)
    return np.array([*map(kind_of, log.event.ids.to_pylist()), UNTYPED], np.int64)[log.event.codes[rows]]


def _codes_among(column: Labels, other: Labels) -> Int64s:
    """For each of a column's ids, its code in the other. The spare last cell is where MISSING points."""
    return np.append(pc.index_in(column.ids, other.ids).fill_null(MISSING).to_numpy(), MISSING).astype(np.int64)
