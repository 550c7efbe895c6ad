"""What orders a session's items: time, the file, or nothing."""

import re

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from whyrec.durations import MICROSECONDS
from whyrec.interactions import Interactions, Labels, Order
from whyrec.miners.arrays import Bools, Int32s, Int64s

_ENOUGH_SESSIONS = 100
_LONGER = 3  # two items are sorted by chance half of the time
_DAY = 86_400 * MICROSECONDS
_LONGEST_OFFSET = 2**31
_STEP = 2**18


def evident_order(log: Interactions) -> tuple[Order, str]:
    """The order, and the reason for it."""
    if log.time is None:
        if _sorted_by_id(log):
            return "none", "nearly all longer sessions are sorted by id"
        return "file", "the file has no times"
    if _at_single_times(log, log.time):
        return "none", "nearly all sessions carry a single time"
    return "time", "the file has times"


def by_steps(
    sessions: Labels, steps: NDArray[np.float64], times: Int64s | None, rows: Int64s | None, name: str, notes: list[str]
) -> tuple[Int64s | None, Int64s | None]:
    """The times and the chosen rows, with a column of offsets or positions ordering each session if times do not."""
    chosen = np.arange(len(steps)) if rows is None else rows
    codes, count, own = sessions.codes[chosen], len(sessions.ids), steps[chosen]
    usable = (own >= 0) & (own <= _LONGEST_OFFSET)
    if usable.mean() < 0.8:
        return times, rows
    own[~usable] = 0
    by_step = np.lexsort((own, codes))
    together = np.diff(codes[by_step]) == 0
    if not together.any() or np.mean(np.diff(own[by_step])[together] > 0) < 0.9:
        return times, rows
    if times is None:
        notes.append(f"The column {name} orders each session.")
        chosen[np.argsort(codes, kind="stable")] = chosen[by_step]
        return None, chosen
    is_offset = bool(re.search("time|offset|elapsed", name.lower()))
    # Beside the single time of an order, a position only numbers its lines.
    if (times[chosen] % _DAY).any() and (not is_offset or _varies(codes, count, times[chosen]).mean() > 0.1):
        return times, rows
    notes.append(f"The column {name} orders each session.")
    times[chosen] += (own * (MICROSECONDS if "sec" in name.lower() else 1000)).astype(np.int64)
    return times, rows


def _at_single_times(log: Interactions, times: Int64s) -> bool:
    count = len(log.session.ids)
    # In most logs, the first rows already show too many sessions with several times.
    for end in (len(log) // 6, len(log)):
        sessions = log.session.codes[:end]
        several_items = _varies(sessions, count, log.item.codes[:end])
        timed = np.count_nonzero(several_items & _varies(sessions, count, times[:end]))
        if 10 * timed > count:
            return False
    return bool(several_items.any() and 10 * timed <= several_items.sum())


def _varies(sessions: Int32s, count: int, values: Int32s | Int64s) -> Bools:
    """For each session, whether its rows hold different values."""
    one_value = np.zeros(count, values.dtype)
    one_value[sessions] = values
    varies = np.zeros(count, np.bool_)
    for begin in range(0, len(sessions), _STEP):
        some = sessions[begin : begin + _STEP]
        varies[some[one_value[some] != values[begin : begin + _STEP]]] = True
    return varies


def _sorted_by_id(log: Interactions) -> bool:
    """Ids may be sorted as text or as numbers."""
    sessions, items = log.session.codes, log.item.codes
    if np.count_nonzero(sessions[1:] != sessions[:-1]) >= len(log.session.ids):
        rows = log.session.grouped_rows()
        sessions, items = sessions[rows], items[rows]
    together = sessions[1:] == sessions[:-1]
    steps = np.zeros(len(log.session.ids), np.int32)
    np.add.at(steps, sessions[1:][together & (items[1:] != items[:-1])], np.int32(1))
    longer = steps >= _LONGER - 1
    if longer.sum() < _ENOUGH_SESSIONS:
        return False
    as_numbers = np.argsort(np.argsort(pc.binary_length(log.item.ids).to_numpy(), kind="stable")).astype(np.int32)
    for ranks in (items, as_numbers[items]):
        rising = longer.copy()
        rising[sessions[1:][together & (ranks[1:] < ranks[:-1])]] = False
        if 10 * rising.sum() >= 9 * longer.sum():
            return True
    return False
