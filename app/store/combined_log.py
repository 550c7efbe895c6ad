"""Several logs as one."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
import pyarrow as pa

from whyrec.interactions import MISSING, Interactions, Labels
from whyrec.miners.arrays import Float32s, Int64s
from whyrec.store.datasets import Ordering, common_ordering


def combined(logs: Sequence[Interactions], ordering: Ordering | None = None) -> Interactions:
    """The rows of each in turn. A rating, a quantity or an event type may be absent from some."""
    ordering = ordering or common_ordering([(log.order, log.time is not None, len(log)) for log in logs])
    if len(logs) == 1 and ordering == (logs[0].order, logs[0].time is not None):
        return logs[0]
    return Interactions(
        session=_joined([log.session for log in logs]),
        item=_joined([log.item for log in logs]),
        order=ordering.order,
        user=_joined([log.users for log in logs]) if any(log.user for log in logs) else None,
        time=_times(logs) if ordering.timed else None,
        rating=_numbers(logs, "rating"),
        event=_joined([*map(event_types, logs)]) if any(log.event for log in logs) else None,
        quantity=_numbers(logs, "quantity"),
    )


def stand_in_times(newest: Sequence[int | None]) -> list[int]:
    """From each source's newest time, if it has times: the one that its rows take in a dataset of times if not."""
    first = next((time for time in newest if time is not None), 0)
    return list(accumulate((first if time is None else time for time in newest), max))


def event_types(log: Interactions) -> Labels:
    return log.event or no_labels(len(log))


def no_labels(rows: int) -> Labels:
    return Labels(np.full(rows, MISSING, np.int32), pa.array([], pa.large_string()))


def _joined(columns: Sequence[Labels]) -> Labels:
    everyone = Labels.encode(pa.concat_arrays([column.ids for column in columns]))
    recodings = np.split(everyone.codes, np.cumsum([len(column.ids) for column in columns])[:-1])
    # The spare last cell is where MISSING points.
    codes = [np.append(new, np.int32(MISSING))[column.codes] for new, column in zip(recodings, columns, strict=True)]
    return Labels(np.concatenate(codes), everyone.ids)


def _times(logs: Sequence[Interactions]) -> Int64s:
    stand_ins = stand_in_times([int(log.time.max()) if log.time is not None and len(log) else None for log in logs])
    pairs = zip(logs, stand_ins, strict=True)
    return np.concatenate([np.full(len(log), time, np.int64) if log.time is None else log.time for log, time in pairs])


def _numbers(logs: Sequence[Interactions], name: str) -> Float32s | None:
    columns = [getattr(log, name) for log in logs]
    if all(column is None for column in columns):
        return None
    pairs = zip(logs, columns, strict=True)
    return np.concatenate(
        [np.full(len(log), np.nan, np.float32) if column is None else column for log, column in pairs]
    )
