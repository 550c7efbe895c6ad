"""Histories: a user's imported rows, from this host's cache, and the live events of a user or a session."""

import time
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from whyrec.durations import MICROSECONDS
from whyrec.interactions import MISSING
from whyrec.miners.arrays import Bools, Int32s, Int64s
from whyrec.store import cache, events, live_cache, overlaps
from whyrec.store.combined_log import stand_in_times
from whyrec.store.database import Store
from whyrec.store.imported import ImportedRows, Stretch
from whyrec.store.overlaps import Keys, kind_of, label_of
from whyrec.store.snapshots import DatasetState
from whyrec.timelines import Timeline, Vocabulary
from whyrec.undoing import Effect, effect_of, standing

IN_HAND_SECONDS = 1_800
_NEWEST_FRESH_SECONDS = 1.0

Asker = tuple[str | None, str | None]  # a user, a session, or both


class DatasetHistories:
    """A dataset's histories. Make a new one when a snapshot brings another state: it takes over what is still open."""

    def __init__(self, store: Store, state: DatasetState, earlier: "DatasetHistories | None" = None) -> None:
        self._store, self.state = store, state
        self._items: Vocabulary = earlier._items if earlier else Vocabulary()
        self._types: Vocabulary = earlier._types if earlier else Vocabulary([""])
        self._opened: dict[str, ImportedRows] = {
            bundle: (earlier and earlier._opened.get(bundle))
            or ImportedRows(cache.mapped(store, bundle), self._items, self._types, bundle in state.named_sessions)
            for bundle in state.bundles
        }
        stand_ins = stand_in_times([part.newest for part in self._opened.values()])
        self._parts = list(zip(self._opened.values(), stand_ins, strict=True))
        self._newest_import, self._newest_event = max(stand_ins, default=0), state.newest_event
        self._newest_read_at = time.monotonic()
        self._by_time = state.ordering.timed and state.ordering.order != "file"
        self._hidden_sessions = [label_of(session.encode()) for session in state.hidden.sessions]
        self._meanings = np.empty((2, 0), np.int64)

    def timelines(self, askers: Sequence[Asker], live: bool = True) -> list[Timeline]:
        """Without `live`, no server is asked."""
        store, state = self._store, self.state
        askers = [
            (None if user in state.hidden.users else user, None if session in state.hidden.sessions else session)
            for user, session in askers
        ]
        of_users: dict[str | None, list[Any]] = {}
        of_sessions: dict[str | None, list[Any]] = {}
        if live:
            self._follow_newest()
            if users := [user for user, _ in askers if user is not None]:
                found = live_cache.read(store, state.name, state.created_revision, users, self._query_users)
                of_users.update(zip(users, found, strict=True))
            if sessions := [session for _, session in askers if session is not None]:
                of_sessions.update(zip(sessions, events.of_each(store, state.name, "session", sessions), strict=True))
        return [self._timeline(user, of_users.get(user, []), of_sessions.get(session, [])) for user, session in askers]

    def of(self, users: Sequence[str], live: bool = True) -> list[list[str]]:
        """Each user's items, oldest first, each at its latest place."""
        return [timeline.distinct_ids() for timeline in self.timelines([(user, None) for user in users], live)]

    def users(self) -> list[str]:
        """All who have a history, sorted."""
        imported = (user for part in self._opened.values() for user in part.users())
        return sorted({*imported, *events.users(self._store, self.state.name)} - self.state.hidden.users)

    def warm(self) -> None:
        """Load the kernel that matches events, which a request would else have to wait for."""
        if self._parts:
            overlaps.pair(Keys(*np.zeros((5, 2), np.int64)), 1, 0)

    def _query_users(self, users: Sequence[str]) -> list[list[Any]]:
        return events.of_each(self._store, self.state.name, "user_id", users)

    def _follow_newest(self) -> None:
        if (moment := time.monotonic()) > self._newest_read_at + _NEWEST_FRESH_SECONDS:
            self._newest_read_at = moment
            self._newest_event = events.newest(self._store, self.state.name)

    def _timeline(self, user: str | None, of_user: list[Any], of_session: list[Any]) -> Timeline:
        now = max(self._newest_import, self._newest_event)
        places = [(part, found, at) for part, at in self._parts if user is not None and (found := part.rows_of(user))]
        live = self._live(user, of_user, of_session) if of_user or of_session else None
        is_mixed = len(places) + (live is not None) > 1 or bool(self._hidden_sessions)
        stretches = [part.stretch(found, at, labelled=is_mixed) for part, found, at in places]
        in_hand = None
        if live:
            (arrived, in_hand), now = live, max(now, int(live[0].times[-1]))
            stretches.append(arrived)
        rows = Stretch.joined(stretches)
        kept = None
        if places and in_hand is not None:
            rows, in_hand, kept = self._matched(rows, stretches, in_hand)
        if self._hidden_sessions:
            kept = np.isin(rows.sessions, self._hidden_sessions, invert=True) & (True if kept is None else kept)
        timeline = Timeline(self._items, self._types, now, rows.items, rows.sessions, rows.types, rows.times, in_hand)
        if (order := self._order(rows, kept)) is not None:
            timeline = timeline.take(order)
        return timeline if self.state.ordering.timed else timeline._replace(times=None)

    def _order(self, rows: Stretch, kept: Bools | None) -> Int64s | None:
        """The rows that count, oldest first; or None if that is all of them as they lie."""
        order = None
        if self._by_time and (rows.times[1:] < rows.times[:-1]).any():
            order = rows.times.argsort(kind="stable")
        if kept is not None:
            order = np.flatnonzero(kept) if order is None else order[kept[order]]
        if rows.types is not None and (effects := self._meanings_of(rows.types)[1]).max(initial=0) >= Effect.NONE:
            order = np.arange(len(effects)) if order is None else order
            quantities = None if rows.quantities is None else rows.quantities[order]
            times = rows.times[order] if self.state.ordering.timed else None
            stands = standing(
                rows.items[order], rows.sessions[order], effects[order].astype(np.int8), quantities, times
            )
            order = order[stands]
        return order

    def _live(self, user: str | None, of_user: list[Any], of_session: list[Any]) -> tuple[Stretch, Bools] | None:
        """The events as one stretch in order of time, and which of them are in hand."""
        of_session = [row for row in of_session if row[-1] not in self.state.hidden.users]
        named = {row[1] for row in of_session}
        rows = sorted([*map(tuple, of_session), *(tuple(row) for row in of_user if row[1] not in named)])
        if not rows:
            return None
        times, numbers, arrivals, items, sessions, types, quantities, _ = zip(*rows, strict=True)
        own = events.own_session(user or "", self.state.has_users)
        labels = {session: label_of((session or own).encode()) for session in set(sessions)}
        since = (time.time() - IN_HAND_SECONDS) * MICROSECONDS
        stretch = Stretch(
            self._items.encode(items),
            np.array([labels[session] for session in sessions], np.int64),
            np.array(times, np.int64),
            self._types.encode([name or "" for name in types]) if any(types) else None,
            np.array(quantities, np.float32) if any(quantities) else None,
            named=np.array([session is not None for session in sessions]),
        )
        return stretch, np.array([at > since or number in named for at, number in zip(arrivals, numbers, strict=True)])

    def _matched(self, rows: Stretch, stretches: list[Stretch], hand: Bools) -> tuple[Stretch, Bools, Bools | None]:
        """An imported row stays in place of its event. Returns the rows, those in hand and those that are kept."""
        split = len(rows.items) - len(hand)
        in_hand = np.concatenate([np.zeros(split, np.bool_), hand])
        # Most events are newer than every import, and of a session that none has.
        is_near = rows.times[split] - overlaps.LIVE_TOLERANCE <= self._newest_import
        if not (is_near or any(label in rows.sessions[:split] for label in set(rows.sessions[split:].tolist()))):
            return rows, in_hand, None
        is_live_item = np.zeros(len(self._items.ids), np.bool_)
        is_live_item[rows.items[split:]] = True
        near = np.flatnonzero(is_live_item[rows.items])
        if len(near) == len(hand):
            return rows, in_hand, None
        named, timed = np.empty(len(in_hand), np.bool_), np.empty(len(in_hand), np.bool_)
        bounds = pairwise(np.cumsum([0, *(len(stretch.items) for stretch in stretches)]).tolist())
        for stretch, (begin, end) in zip(stretches, bounds, strict=True):
            named[begin:end], timed[begin:end] = stretch.named, stretch.timed
        kinds = np.zeros(len(near), np.int64) if rows.types is None else self._meanings_of(rows.types[near])[0]
        sessions = np.where(named[near], rows.sessions[near], MISSING)
        keys = Keys(
            rows.items[near].astype(np.int64), np.where(timed[near], 0, MISSING), sessions, rows.times[near], kinds
        )
        partners = overlaps.pair(keys, len(near) - len(hand), overlaps.LIVE_TOLERANCE)
        found = np.flatnonzero(partners != MISSING)
        imported, arrived = near[partners[found]], split + found
        in_hand[imported] = in_hand[arrived]
        if rows.types is not None:
            live_kinds = kinds[len(near) - len(hand) + found]
            told = overlaps.tells_type(kinds[partners[found]], live_kinds)
            rows.types[imported[told]] = rows.types[arrived[told]]
        kept = np.ones(len(in_hand), np.bool_)
        kept[arrived] = False
        return rows, in_hand, kept

    def _meanings_of(self, types: Int32s) -> Int64s:
        """Two rows: each type's kind for matching, and its effect."""
        meanings = self._meanings
        if names := self._types.ids[meanings.shape[1] :]:
            added = np.array([[*map(kind_of, names)], [*map(effect_of, names)]], np.int64)
            meanings = self._meanings = np.hstack([meanings, added])
        return meanings.take(types, axis=1)
