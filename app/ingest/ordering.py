"""What orders a session's items: time, the file, or nothing."""

from dataclasses import replace

import numpy as np

from app.errors import InputError
from app.interactions import Interactions, Order


def decide_order(log: Interactions, wanted: Order | None) -> tuple[Interactions, str]:
    if wanted == "time" and log.time is None:
        raise InputError("--order time needs a column of times: name it with --time-column.")
    order, reason = (wanted, "--order says so") if wanted else _evident_order(log)
    return replace(log, order=order), reason


def _evident_order(log: Interactions) -> tuple[Order, str]:
    rows = np.argsort(log.session.codes, kind="stable")
    lengths = np.bincount(log.session.codes)
    starts = np.cumsum(lengths) - lengths
    if log.time is not None:
        times = log.time[rows]
        single = (np.minimum.reduceat(times, starts) == np.maximum.reduceat(times, starts))[lengths > 1]
        if len(single) and single.mean() >= 0.9:
            return "none", "nearly every session carries a single time"
        return "time", "the file has times"
    ids = log.item.ids.to_pylist()
    by_number = np.argsort(np.argsort([len(item) for item in ids], kind="stable"))
    for items in (log.item.codes[rows], by_number[log.item.codes[rows]]):
        falls = np.diff(items, prepend=0) < 0
        falls[starts] = False
        rising = ~np.logical_or.reduceat(falls, starts)[lengths > 2]
        if len(rising) >= 100 and rising.mean() >= 0.9:
            return "none", "nearly every session is sorted by id"
    return "file", "the file has no times"
