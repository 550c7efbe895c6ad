"""A log's repeats and event types, as a miner reads them."""

import numpy as np

from whyrec.errors import InputError
from whyrec.interactions import Interactions, Labels
from whyrec.miners.arrays import UInt8s
from whyrec.miners.sessions import MAX_TYPES, Events, Sessions
from whyrec.validation import unknown


def events_of(log: Interactions, sessions: Sessions, goal: str | None = None) -> Events | None:
    """`sessions` are the log's own. There are no events if they would tell no more than those."""
    if goal is not None and log.event is None:
        raise InputError(f"The setting goal = {goal} needs event types, and the data has none.")
    if log.event is None and sessions.people is None and len(sessions.items) == len(log):
        return None
    starts, rows = log.event_rows()
    times, firsts = None if log.time is None else log.time[rows], starts[:-1]
    begins = rows[firsts] if times is None or log.order == "file" else times[firsts]
    events = Events(starts, log.item.codes[rows].view(np.uint32), begins, times)
    if log.event is None:
        return events
    types, names = _types(log.event, goal)
    return events._replace(types=types[rows], type_names=names)


def _types(events: Labels, goal: str | None) -> tuple[UInt8s, tuple[str, ...]]:
    """The goal and the commonest types have codes, in the order of their names. Rows of the others count as untyped."""
    names = events.ids.to_pylist()
    if goal is not None and goal not in names:
        raise unknown("event type", goal, names)
    counts = np.bincount(events.codes + 1, minlength=len(names) + 1)[1:]
    chosen = sorted(sorted(range(len(names)), key=lambda code: (names[code] != goal, -counts[code]))[:MAX_TYPES])
    # The spare last cell is where a missing type points.
    recoded = np.zeros(len(names) + 1, np.uint8)
    recoded[chosen] = 1 + np.arange(len(chosen))
    return recoded[events.codes], tuple(names[code] for code in chosen)
