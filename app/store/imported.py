"""An import's rows, searched by user where they are mapped."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from whyrec.miners.arrays import Bools, Float32s, Int32s, Int64s
from whyrec.store import columns
from whyrec.store.bundles import Arrays
from whyrec.store.overlaps import label_of
from whyrec.timelines import Vocabulary

_USERS_PER_FENCE = 16


class Stretch(NamedTuple):
    """One user's rows from one source, in the codes of the dataset's vocabularies."""

    items: Int32s
    sessions: Int64s
    times: Int64s
    types: Int32s | None = None
    quantities: Float32s | None = None
    named: Bools | bool = False  # whether the source named the sessions
    timed: bool = True  # whether the times are its own

    @staticmethod
    def joined(stretches: Sequence["Stretch"]) -> "Stretch":
        if len(stretches) < 2:
            return stretches[0] if stretches else Stretch(np.empty(0, np.int32), *np.empty((2, 0), np.int64))
        items, sessions, times, types, quantities, *_ = zip(*stretches, strict=True)

        def filled(pieces: Sequence[Any], absent: np.generic) -> Any:
            if all(piece is None for piece in pieces):
                return None
            pairs = zip(pieces, items, strict=True)
            return np.concatenate([np.full(len(rows), absent) if piece is None else piece for piece, rows in pairs])

        whole = np.concatenate(items), np.concatenate(sessions), np.concatenate(times)
        return Stretch(*whole, filled(types, np.int32(0)), filled(quantities, np.float32(np.nan)))


class _Texts:
    """Stored ids. Memory views index several times faster than NumPy arrays do."""

    def __init__(self, arrays: Arrays, name: str) -> None:
        self._offsets, self._text = _view(arrays[f"{name}.offsets"]), _view(arrays[f"{name}.text"])
        self.places = range(len(self._offsets) - 1)

    def at(self, place: int) -> bytes:
        return self._text[self._offsets[place] : self._offsets[place + 1]].tobytes()


class ImportedRows:
    def __init__(self, arrays: Arrays, items: Vocabulary, types: Vocabulary, named: bool = False) -> None:
        facts, self._named = columns.header(arrays), named
        self._first_time, self._unit = facts.get("first_time", 0), facts.get("time_unit", 0)
        self._items, self._sessions, self._steps = arrays["item"], arrays.get("session"), arrays.get("time")
        self._types, self._quantities = arrays.get("event"), arrays.get("quantity")
        self._item_codes = items.encode(columns.ids(arrays, "item").to_pylist())
        # The spare last cell is where MISSING points.
        self._type_codes = types.encode([*(columns.ids(arrays, "event").to_pylist() if "event" in arrays else ()), ""])
        self._users, self._starts = _Texts(arrays, "user"), _view(arrays["user.starts"])
        self._fences = [self._users.at(place) for place in self._users.places[::_USERS_PER_FENCE]]
        self._session_ids = _Texts(arrays, "session") if "session" in arrays else self._users
        self._labels = np.zeros(len(self._session_ids.places), np.int64)  # it takes memory only as it is filled
        self.newest: int | None = None
        if self._steps is not None and len(self._steps):
            self.newest = self._first_time + int(self._steps.max()) * self._unit

    def users(self) -> list[str]:
        return [self._users.at(place).decode() for place in self._users.places]

    def rows_of(self, user: str) -> tuple[int, slice] | None:
        """The user's place, and their range of rows.

        A search of every so manyth id runs in C, and leaves a few steps. UTF-8 sorts as its code points do.
        """
        wanted, users = user.encode(errors="surrogatepass"), self._users
        end = bisect_right(self._fences, wanted) * _USERS_PER_FENCE
        near = users.places[max(end - _USERS_PER_FENCE, 0) : end]
        step = bisect_left(near, wanted, key=users.at)
        if step == len(near) or users.at(place := near[step]) != wanted:
            return None
        return place, slice(self._starts[place], self._starts[place + 1])

    def stretch(self, found: tuple[int, slice], stand_in_time: int, *, labelled: bool) -> Stretch:
        """If `labelled`, sessions are numbered by their ids, as they are in every other source."""
        place, rows = found
        items = self._item_codes.take(self._items[rows])
        sessions = np.full(len(items), place) if self._sessions is None else self._sessions[rows].astype(np.int64)
        if self._steps is None:
            times = np.full(len(items), stand_in_time)
        else:
            times = self._steps[rows].astype(np.int64)
            times *= self._unit
            times += self._first_time
        return Stretch(
            items,
            self._labels_of(sessions) if labelled else sessions,
            times,
            None if self._types is None else self._type_codes.take(self._types[rows]),
            None if self._quantities is None else self._quantities[rows],
            self._named,
            self._steps is not None,
        )

    def _labels_of(self, sessions: Int64s) -> Int64s:
        labels = self._labels.take(sessions)
        if labels.all():
            return labels
        new = np.unique(sessions[labels == 0])
        self._labels[new] = [label_of(self._session_ids.at(code)) for code in new.tolist()]
        return self._labels.take(sessions)


def _view(array: Any) -> memoryview:
    return memoryview(array).cast("B").cast(array.dtype.char) if len(array) else memoryview(b"")
