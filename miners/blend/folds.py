"""Validation folds: rules mined from part of the log, and histories whose next items that part has not seen."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whyrec.miners.arrays import Int64s, UInt32s
from whyrec.miners.sessions import Sessions
from whyrec.miners.shards import running_total

Ticks = NDArray[np.uint16]

_TICKS = 8_192
_SAMPLED_TIMES = 200_000
_RANDOM_SHARE = 0.1  # of the sessions, held out by one fold
# A fold in time looks this many interactions ahead, within these shares of the log. Nearer is truer to a fresh model.
_HORIZON, _HORIZON_SHARES = 3_000, (0.01, 0.04)
_LEAST_SESSIONS_IN_TIME = 100
_HIDDEN_PARTS = 5  # the items to foresee are the next fifth of the session
_CUTS = 2  # histories from one session share their rules, so a second one costs little


class Examples(NamedTuple):
    """Histories and what followed them."""

    items: UInt32s
    bounds: Int64s  # [examples, 4], offsets into items: the history's begin, the window's, the cut, the end


@dataclass(frozen=True)
class ValidationFold:
    sessions: Sessions
    mined: Int64s  # [sessions], how many of a session's first items are mined
    held: Int64s  # the sessions that have items to foresee
    reach: Int64s  # beside held, how many of its items had come by the horizon

    def mined_part(self, ticks: Ticks | None) -> tuple[Sessions, Ticks | None]:
        runs = np.column_stack([self.mined, np.diff(self.sessions.starts) - self.mined]).ravel()
        kept = np.repeat(np.tile([True, False], len(self.mined)), runs)
        part = replace(self.sessions, starts=running_total(self.mined), items=self.sessions.items[kept], times=None)
        return part, None if ticks is None else ticks[kept]

    @property
    def size(self) -> int:
        """The interactions that it holds out."""
        return int((self.reach - self.mined[self.held]).sum())

    def teaches(self, item_supports: Int64s) -> bool:
        """Whether an item to foresee was mined. No other can be recommended, so no other has a gradient."""
        starts = self.sessions.starts[self.held]
        spans = zip(starts + self.mined[self.held].clip(1), starts + self.reach, strict=True)
        return any(item_supports[self.sessions.items[begin:end]].any() for begin, end in spans)

    def draw(self, random: np.random.Generator, window: int, size: int) -> Examples:
        """From as many sessions as have about `size` items in their windows, cut in the second half."""
        drawn = random.integers(len(self.held), size=size)
        sessions, reach = self.held[drawn], self.reach[drawn]
        hidden = np.maximum(reach // _HIDDEN_PARTS, 1)
        earliest = np.maximum((reach - hidden) // 2 + 1, self.mined[sessions])
        cuts = random.integers(earliest, np.maximum(earliest, reach - hidden), endpoint=True)
        count = 1 + np.searchsorted(np.cumsum(np.minimum(cuts, window)), size)
        sessions, reach, hidden, earliest, cuts = (part[:count] for part in (sessions, reach, hidden, earliest, cuts))

        starts = running_total(reach)
        places = np.arange(starts[-1]) + np.repeat(self.sessions.starts[sessions] - starts[:-1], reach)
        if not self.sessions.ordered:
            places = places[np.argsort(np.repeat(starts[:-1], reach) + random.random(len(places)))]
        cuts = np.maximum(earliest, cuts - np.arange(_CUTS)[:, None] * np.clip(hidden // 2, 1, 4))
        bounds = np.stack([0 * cuts, np.maximum(cuts - window, 0), cuts, np.minimum(cuts + hidden, reach)], axis=-1)
        return Examples(self.sessions.items[places], (bounds + starts[:-1, None]).reshape(-1, 4))


def ticks_of(sessions: Sessions) -> Ticks | None:
    """Each interaction's time as a share of the log, so that neither a lull nor a stray date matters."""
    from whyrec.miners.blend.kernels.pairs import hold_up

    if sessions.times is None:
        return None
    times = sessions.times
    if not sessions.ordered:
        # A basket is mined or held out whole.
        times = np.repeat(times[sessions.starts[:-1].clip(max=len(times) - 1)], np.diff(sessions.starts))
    sample = np.sort(times[:: 1 + len(times) // _SAMPLED_TIMES])
    ticks = np.searchsorted(sample[np.arange(1, _TICKS) * len(sample) // _TICKS], times).astype(np.uint16)
    # Folds mine the first items of a session, so its ticks must not fall, as times in the order of a file may.
    hold_up(sessions.starts, ticks)
    return ticks


def folds_in_time(sessions: Sessions, ticks: Ticks, count: int) -> list[ValidationFold]:
    """Each mines all before a moment and foresees what came next. There are none if too little did."""

    def items_before(tick: int) -> Int64s:
        return np.diff(running_total(ticks < tick)[sessions.starts])

    folds, reach, horizon = [], np.diff(sessions.starts), np.clip(_HORIZON / len(ticks), *_HORIZON_SHARES)
    for number in range(1, count + 1):
        mined = items_before(round(_TICKS * (1 - number * horizon)))
        folds += _usable(sessions, mined, reach)
        reach = mined
    return folds if sum(len(fold.held) for fold in folds) >= _LEAST_SESSIONS_IN_TIME else []


def random_folds(sessions: Sessions, random: np.random.Generator, count: int) -> list[ValidationFold]:
    """Each holds out other sessions."""
    lengths, parts = np.diff(sessions.starts), random.random(len(sessions)) // _RANDOM_SHARE
    return [fold for part in range(count) for fold in _usable(sessions, np.where(parts == part, 0, lengths), lengths)]


def _usable(sessions: Sessions, mined: Int64s, reach: Int64s) -> list[ValidationFold]:
    held = np.flatnonzero(reach > np.maximum(mined, 1))
    return [ValidationFold(sessions, mined, held, reach[held])] if len(held) and mined.any() else []
