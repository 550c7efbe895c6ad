"""Which rows of a log belong to users or sessions that are being erased, or have been."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Row

from whyrec.durations import MICROSECONDS
from whyrec.interactions import Interactions, Labels
from whyrec.miners.arrays import Bools
from whyrec.store.database import Store
from whyrec.store.erasures import Hidden, Subject, fingerprint

_NEVER = np.iinfo(np.int64).min


def rows_of_hidden(log: Interactions, hidden: Hidden) -> Bools | None:
    """None if there are no such rows."""
    found = None
    for subject, ids in (("user", hidden.users), ("session", hidden.sessions)):
        for column in _columns(log, subject) if ids else ():
            is_named = pc.is_in(column.ids, pa.array(list(ids), pa.large_string())).to_numpy(zero_copy_only=False)
            if is_named.any():
                # The spare last cell is where MISSING points.
                rows = np.append(is_named, False)[column.codes]
                found = rows if found is None else found | rows
    return found


def rows_from_before(store: Store, log: Interactions, records: Collection[Row[Any]], sessions: bool) -> Bools | None:
    """The rows that these erasures would have removed: those from before them, and those without a time."""
    ends: dict[str, int] = {}
    for record in records:
        moment = round(record.created_at.timestamp() * MICROSECONDS)
        ends[record.fingerprint] = max(moment, ends.get(record.fingerprint, moment))
    found = None
    subjects: tuple[Subject, ...] = ("user", "session") if sessions else ("user",)
    for subject in subjects:
        if not any(key.startswith("session:") == (subject == "session") for key in ends):
            continue
        for column in _columns(log, subject):
            keys = (fingerprint(store, id, subject) for id in column.ids.to_pylist())
            until = np.array([*(ends.get(key, _NEVER) for key in keys), _NEVER], np.int64)
            if (until > _NEVER).any():
                rows = (until > _NEVER)[column.codes] if log.time is None else log.time <= until[column.codes]
                found = rows if found is None else found | rows
    return found if found is not None and found.any() else None


def _columns(log: Interactions, subject: str) -> list[Labels]:
    if subject == "user":
        return [log.users]
    # A session that was cut at its pauses lives on under its id and the time of each piece.
    whole = pc.replace_substring_regex(log.session.ids, r"@\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}$", "")
    return [Labels(log.session.codes, whole)]
