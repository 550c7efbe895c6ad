"""The histories of a log's users, for a model that has no store to ask."""

from functools import cached_property

import numpy as np

from whyrec.interactions import MISSING, Interactions
from whyrec.miners.arrays import Int64s
from whyrec.model.history import NO_HISTORY, History


class UserLog:
    """It is sorted by user when the first history is asked for."""

    def __init__(self, log: Interactions) -> None:
        self.log = log

    @cached_property
    def codes(self) -> dict[str, int]:
        return {user: code for code, user in enumerate(self.log.users.ids.to_pylist())}

    @cached_property
    def _rows(self) -> tuple[Int64s, Int64s, int]:
        """Each user's offset, the row numbers by user, and the newest time."""
        users, times = self.log.users, self.log.time
        rows = users.grouped_rows()
        starts = np.searchsorted(users.codes[rows], np.arange(len(users.ids) + 1))
        return starts, rows, 0 if times is None else int(times.max())

    def history(self, user: str) -> History:
        """An unknown user has an empty one."""
        if (code := self.codes.get(user, MISSING)) == MISSING:
            return NO_HISTORY
        log, (starts, by_user, now) = self.log, self._rows
        rows = by_user[starts[code] : starts[code + 1]]
        if log.time is not None and log.order != "file":
            rows = rows[np.argsort(log.time[rows], kind="stable")]
        names = [*log.event.ids.to_pylist(), None] if log.event else []
        return History(
            items=log.item.ids.take(log.item.codes[rows]).to_pylist(),
            in_hand=0,
            types=[names[code] for code in log.event.codes[rows]] if log.event else None,
            times=None if log.time is None else log.time[rows].tolist(),
            sessions=log.session.codes[rows].tolist(),
            now=now,
        )
