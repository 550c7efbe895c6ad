"""Recent popularity: the order of the fill, and the counts that explain an item which has lately been taken more."""

import numpy as np

from whyrec.durations import MICROSECONDS
from whyrec.miners.arrays import Float64s, UInt32s
from whyrec.miners.sessions import Sessions

_SAMPLED_TIMES = 500_000
_HOURS = (1, 6, 24, 7 * 24, 30 * 24, 90 * 24, 365 * 24)
_LONGEST_SHARE = 1 / 4  # of the log's interactions
_FEWEST_SESSIONS = 5
_LEAST_RISE = 1.5


def recent_popularity(sessions: Sessions) -> Float64s | None:
    """Counts in which an interaction's weight halves with each tenth of the log that came after it."""
    if sessions.times is None:
        return None
    sample = slice(None, None, 1 + len(sessions.items) // _SAMPLED_TIMES)
    _, moments, counts = np.unique(sessions.times[sample], return_inverse=True, return_counts=True)
    weights = 0.5 ** (10 * (1 - np.cumsum(counts) / len(moments)))
    return np.bincount(sessions.items[sample], weights[moments], len(sessions.vocabulary)).astype(np.float64)


def recent_counts(sessions: Sessions) -> UInt32s:
    """[items, 3]: the last stretch of the log in which an item's share of sessions is highest, if well above its usual.

    The columns are the stretch's hours, its sessions, and those of them that had the item in it. Other rows are 0.
    """
    events, item_count = sessions.events, len(sessions.vocabulary)
    rows = sessions if events is None or events.times is None else events
    if rows.times is None:
        return np.zeros((0, 3), np.uint32)
    counts, newest = np.zeros((item_count, 3), np.uint32), rows.times.max()
    highest = _LEAST_RISE * sessions.item_supports() / len(sessions)
    for hours in _HOURS:
        recent = np.flatnonzero(rows.times >= newest - hours * 3_600 * MICROSECONDS)
        if len(recent) > _LONGEST_SHARE * len(rows.times):
            break
        pairs = np.sort((np.searchsorted(rows.starts, recent, "right") << 32) + rows.items[recent])
        among = 1 + np.count_nonzero(np.diff(pairs >> 32))
        supports = np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] & 0xFFFFFFFF, minlength=item_count)
        risen = np.flatnonzero((supports >= _FEWEST_SESSIONS) & (supports / among > highest))
        counts[risen, :2], counts[risen, 2], highest[risen] = (hours, among), supports[risen], supports[risen] / among
    return counts
