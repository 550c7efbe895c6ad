"""Rows of a log, grouped into sessions."""

import numpy as np

from whyrec.miners.arrays import Int32s, Int64s
from whyrec.miners.kernels.jit import kernel


@kernel
def rows_by_session(sessions: Int32s, session_count: int) -> tuple[Int64s, Int64s]:
    """A stable counting sort: each session's offset, and the row numbers."""
    starts = np.zeros(session_count + 1, np.int64)
    for session in sessions:
        starts[session + 1] += 1
    for session in range(session_count):
        starts[session + 1] += starts[session]
    free = starts.copy()
    rows = np.empty(len(sessions), np.int64)
    for row, session in enumerate(sessions):
        rows[free[session]] = row
        free[session] += 1
    return starts, rows


@kernel
def sort_by_time(starts: Int64s, rows: Int64s, times: Int64s) -> None:
    """Sort each session's rows in place; equal times keep their order."""
    for session in range(len(starts) - 1):
        own = rows[starts[session] : starts[session + 1]]
        for place in range(1, len(own)):
            if times[own[place]] < times[own[place - 1]]:
                unsorted = own.copy()
                for target, source in enumerate(np.argsort(times[unsorted], kind="mergesort")):
                    own[target] = unsorted[source]
                break


@kernel
def drop_repeats(starts: Int64s, rows: Int64s, items: Int32s, item_count: int, keep_last: bool) -> int:
    """Keep one row for each item of a session, in place. Returns the number of rows left."""
    chosen = np.full(item_count, -1, np.int64)
    kept = begin = 0
    for session in range(len(starts) - 1):
        end = starts[session + 1]
        for place in range(begin, end):
            if keep_last or chosen[items[rows[place]]] < begin:
                chosen[items[rows[place]]] = place
        for place in range(begin, end):
            if chosen[items[rows[place]]] == place:
                rows[kept] = rows[place]
                kept += 1
        starts[session + 1] = kept
        begin = end
    return kept
