"""Several logs as one."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from whyrec.interactions import MISSING, Interactions, Labels, Order
from whyrec.store.datasets import common_order


def combined(logs: Sequence[Interactions]) -> Interactions:
    """The rows of each in turn. Times are kept only if all have them; a rating or an event type may be absent."""
    if len(logs) == 1:
        return logs[0]
    times = [log.time for log in logs if log.time is not None]
    return Interactions(
        session=_joined([log.session for log in logs]),
        item=_joined([log.item for log in logs]),
        order=cast(Order, common_order([(log.order, log.time is not None) for log in logs])),
        user=_joined([log.users for log in logs]) if any(log.user for log in logs) else None,
        time=np.concatenate(times) if len(times) == len(logs) else None,
        rating=np.concatenate([*map(_ratings, logs)]) if any(log.rating is not None for log in logs) else None,
        event=_joined([*map(_event_types, logs)]) if any(log.event for log in logs) else None,
    )


def _joined(columns: Sequence[Labels]) -> Labels:
    everyone = Labels.encode(pa.concat_arrays([column.ids for column in columns]))
    recodings = np.split(everyone.codes, np.cumsum([len(column.ids) for column in columns])[:-1])
    # The spare last cell is where MISSING points.
    codes = [np.append(new, np.int32(MISSING))[column.codes] for new, column in zip(recodings, columns, strict=True)]
    return Labels(np.concatenate(codes), everyone.ids)


def _ratings(log: Interactions) -> NDArray[Any]:
    return np.full(len(log), np.nan, np.float32) if log.rating is None else log.rating


def _event_types(log: Interactions) -> Labels:
    return log.event or Labels(np.full(len(log), MISSING, np.int32), pa.array([], pa.large_string()))
