"""Validation folds: rules mined from part of the log, and histories whose next items that part has not seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whyrec.miners.arrays import Bools, Float64s, Int64s, ranges
from whyrec.miners.blend.again import RETURNING_ITEMS, VOICES
from whyrec.miners.blend.kernels.pairs import hold_up
from whyrec.miners.blend.log import Log, Ticks
from whyrec.miners.blend.loss import Examples
from whyrec.miners.catalog import EARLIER
from whyrec.miners.histories import NO_NUMBERS, Timelines, profiles_of
from whyrec.miners.shards import running_total

_TICKS = 8_192
_SAMPLED_TIMES = 200_000
_RANDOM_SHARE = 0.1  # of the sessions, held out by one fold
# A fold in time looks this many interactions ahead, within these shares of the log. Nearer is truer to a fresh model.
_HORIZON, _HORIZON_SHARES = 3_000, (0.01, 0.04)
_LEAST_SESSIONS_IN_TIME = 100
_HIDDEN_PARTS = 5  # the items to foresee are the next fifth of the session
_CUTS = 2  # histories from one session share their rules, so a second one costs little
# Requests may name no user and no types, so these shares of the examples go without.
_ANONYMOUS, _UNTYPED = 0.2, 0.25
_OWN_ITEMS_PER_ITEM = 64  # of earlier sessions, that cost as much to learn from as one item of a window


@dataclass(frozen=True)
class ValidationFold:
    log: Log
    mined: Int64s  # [sessions], how many of a session's first events are mined
    held: Int64s  # the sessions that have events to foresee
    reach: Int64s  # beside held, how many of its events had come by the horizon

    def mined_part(self) -> Log:
        runs = np.column_stack([self.mined, np.diff(self.log.starts) - self.mined]).ravel()
        return self.log.take(np.repeat(np.tile([True, False], len(self.mined)), runs))

    @property
    def size(self) -> int:
        """The events that it holds out."""
        return int((self.reach - self.mined[self.held]).sum())

    def teaches(self, item_supports: Int64s) -> bool:
        """Whether an item to foresee was mined. No other can be recommended, so no other has a gradient."""
        skipped = np.maximum(self.mined[self.held], self._pasts == 0)
        return bool(
            item_supports[self.log.items[ranges(self.log.starts[self.held] + skipped, self.reach - skipped)]].any()
        )

    @cached_property
    def _pasts(self) -> Int64s:
        """Beside held, the events of the person's earlier sessions."""
        log = self.log
        if EARLIER not in log.scopes:
            return np.zeros_like(self.held)
        return log.starts[self.held] - log.starts[log.person_starts[log.person_of[self.held]]]

    @cached_property
    def _shares(self) -> Float64s:
        """The running share of the draws that go to the held sessions. People count alike, however often they come."""
        people = self.log.person_of[self.held]
        weights = np.cumsum(1 / np.bincount(people)[people])
        return np.asarray(weights / weights[-1])

    def draw(self, random: np.random.Generator, window: int, size: int) -> tuple[Timelines, Examples]:
        """From as many sessions as have about `size` items in their windows. Each is cut at two places."""
        log, by_order = self.log, EARLIER in self.log.scopes
        drawn = (
            np.searchsorted(self._shares, random.random(size))
            if by_order
            else random.integers(len(self.held), size=size)
        )
        sessions, reach, pasts = self.held[drawn], self.reach[drawn], self._pasts[drawn]
        if by_order:
            pasts = pasts * ((random.random(size) >= _ANONYMOUS) | (reach == 1))
        cuts, hidden = self._cut(random, sessions, reach, pasts > 0)
        costs = (
            np.minimum(cuts[0], window)
            + np.minimum(pasts, VOICES) // 4
            + np.minimum(pasts, RETURNING_ITEMS) // _OWN_ITEMS_PER_ITEM
        )
        count = 1 + np.searchsorted(np.cumsum(costs.clip(1)), size)
        sessions, reach, pasts, cuts, hidden = (part[..., :count] for part in (sessions, reach, pasts, cuts, hidden))

        # The drawn sessions end to end, each with its past before it.
        starts = running_total(pasts + reach)
        events, begins = ranges(log.starts[sessions] - pasts, pasts + reach), starts[:-1] + pasts
        if not log.source.ordered:
            own = ranges(begins, reach)
            events[own] = events[own[np.argsort(np.repeat(begins, reach) + random.random(len(own)))]]
        goals = np.arange(len(events)) if log.goals is None else np.flatnonzero(log.goals[events])
        firsts, ends = np.searchsorted(goals, begins + cuts), np.searchsorted(goals, starts[1:])
        if log.goals is not None and log.source.ordered:
            # One history ends just before a goal, as at a checkout.
            cuts[0] = goals[firsts[0]] - begins
            hidden = np.maximum(hidden * (ends - np.searchsorted(goals, begins)) // reach, 1)
        wanted = np.minimum(hidden, ends - firsts).ravel()
        targets = log.items[events[goals[ranges(firsts.ravel(), wanted)]]]

        lengths = (pasts + cuts).ravel()
        timelines = self._timelines(random, events[ranges(np.tile(starts[:-1], _CUTS), lengths)], lengths)
        if by_order:
            timelines = timelines._replace(in_hand=cuts.ravel(), nows=np.tile(self._nows(random, sessions), _CUTS))
        profiles = profiles_of(*timelines[:4], window, by_order)
        return timelines, Examples(profiles, running_total(wanted), targets)

    def _cut(
        self, random: np.random.Generator, sessions: Int64s, reach: Int64s, has_past: Bools
    ) -> tuple[Int64s, Int64s]:
        """[2, sessions]: how many events are in hand, and how many of the next ones are to be foreseen.

        A session is cut in its second half. After earlier sessions it is cut before its first event, and early on.
        """
        mined, hidden = self.mined[sessions], np.maximum(reach // _HIDDEN_PARTS, 1)
        earliest = np.maximum((reach - hidden) // 2 + 1, mined)
        cuts = random.integers(earliest, np.maximum(earliest, reach - hidden), endpoint=True)
        cuts = np.maximum(earliest, cuts - np.arange(_CUTS)[:, None] * np.clip(hidden // 2, 1, 4))
        if has_past.any():
            early = (reach ** random.random(len(reach))).astype(np.int64).clip(mined, reach - 1)
            cuts = np.where(has_past, [early, mined], cuts)
        whole = has_past & ((cuts == 0) | (not self.log.source.ordered))
        return cuts, np.where(whole, reach, hidden)

    def _timelines(self, random: np.random.Generator, events: Int64s, lengths: Int64s) -> Timelines:
        log = self.log
        timelines = Timelines(running_total(lengths), log.items[events].view(np.int32))
        if log.types is not None:
            types = log.types[events] * np.repeat(random.random(len(lengths)) >= _UNTYPED, lengths)
            timelines = timelines._replace(types=types)
        if EARLIER in log.scopes:
            times = NO_NUMBERS if log.times is None else log.times[events]
            timelines = timelines._replace(times=times, sessions=log.session_of[events])
        return timelines

    def _nows(self, random: np.random.Generator, sessions: Int64s) -> Int64s:
        """A list may be asked for at any moment between two sessions, as for an e-mail."""
        if self.log.times is None:
            return np.zeros_like(sessions)
        begins = self.log.starts[sessions]
        before, until = self.log.times[begins - 1], self.log.times[begins]
        return np.asarray(until - ((until - before) * random.random(len(sessions))).astype(np.int64))


def ticks_of(log: Log) -> Ticks | None:
    """Each event's time as a share of the log, so that neither a lull nor a stray date matters."""
    if log.times is None:
        return None
    times = log.times
    if not log.source.ordered:
        # A basket is mined or held out whole.
        times = np.repeat(times[log.starts[:-1].clip(max=len(times) - 1)], np.diff(log.starts))
    sample = np.sort(times[:: 1 + len(times) // _SAMPLED_TIMES])
    ticks = np.searchsorted(sample[np.arange(1, _TICKS) * len(sample) // _TICKS], times).astype(np.uint16)
    # Folds mine the first events of a session, so its ticks must not fall, as times in the order of a file may.
    hold_up(log.starts, ticks)
    return ticks


def folds_in_time(log: Log, count: int) -> list[ValidationFold]:
    """Each mines all before a moment and foresees what came next. There are none if too little did."""
    if log.ticks is None:
        return []
    folds, reach, horizon = [], np.diff(log.starts), np.clip(_HORIZON / len(log.ticks), *_HORIZON_SHARES)
    if EARLIER in log.scopes:
        horizon = _HORIZON_SHARES[1]
    for number in range(1, count + 1):
        mined = np.diff(running_total(log.ticks < round(_TICKS * (1 - number * horizon)))[log.starts])
        folds += _usable(log, mined, reach)
        reach = mined
    return folds if sum(len(fold.held) for fold in folds) >= _LEAST_SESSIONS_IN_TIME else []


def random_folds(log: Log, random: np.random.Generator, count: int) -> list[ValidationFold]:
    """Each holds out other sessions. Where people return, only a person's last session can be held out."""
    lengths = np.diff(log.starts)
    parts = random.random(len(lengths)) // _RANDOM_SHARE
    if EARLIER in log.scopes:
        lasts = log.person_starts[1:] - 1
        parts[:] = -1
        parts[lasts] = random.random(len(lasts)) // min(_RANDOM_SHARE * len(lengths) / len(lasts), 0.5)
    return [fold for part in range(count) for fold in _usable(log, np.where(parts == part, 0, lengths), lengths)]


def whole_log(log: Log) -> ValidationFold:
    """It mines nothing, and serves to draw histories from."""
    lengths = np.diff(log.starts)
    return _fold(log, np.zeros_like(lengths), lengths)


def _usable(log: Log, mined: Int64s, reach: Int64s) -> list[ValidationFold]:
    fold = _fold(log, mined, reach)
    return [fold] if len(fold.held) and mined.any() else []


def _fold(log: Log, mined: Int64s, reach: Int64s) -> ValidationFold:
    if log.goals is not None:
        # Nothing is left to foresee after a session's last goal.
        ends = np.append(0, np.flatnonzero(log.goals) + 1)
        reach = ends[np.searchsorted(ends, log.starts[:-1] + reach, "right") - 1] - log.starts[:-1]
    held = np.flatnonzero(reach > np.maximum(mined, ~log.has_past if EARLIER in log.scopes else 1))
    return ValidationFold(log, mined, held, reach[held])
