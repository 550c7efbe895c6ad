"""An interaction log as typed columns: what files are read into, datasets hold, and training and evaluation read."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from whyrec.miners.arrays import Bools, Float32s, Int32s, Int64s
from whyrec.miners.kernels import grouping
from whyrec.miners.sessions import Sessions

Order = Literal["time", "file", "none"]
MISSING = -1


@dataclass(frozen=True)
class Labels:
    """A text column. `ids` holds the distinct values that occur, sorted by code point."""

    codes: Int32s  # per row, a place in ids, or MISSING
    ids: pa.Array  # of large_string

    @classmethod
    def encode(cls, values: pa.Array | pa.ChunkedArray | Iterable[str | None]) -> Self:
        if not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.array(values, pa.large_string())
        encoded = pc.dictionary_encode(values)
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        by_id = pc.sort_indices(encoded.dictionary).to_numpy()
        recoded = np.full(len(by_id) + 1, MISSING, np.int32)
        recoded[by_id] = np.arange(len(by_id))
        codes = recoded[encoded.indices.fill_null(MISSING).to_numpy()]
        return cls(codes, encoded.dictionary.take(by_id).cast(pa.large_string())).take(slice(None))

    def decode(self) -> pa.Array:
        return self.ids.take(pa.array(self.codes, mask=self.codes == MISSING))

    def grouped_rows(self) -> Int64s:
        """The row numbers, stably sorted by id. Sorting code and row as one number is far quicker than argsort."""
        keys = self.codes.astype(np.int64)
        keys <<= 32
        keys |= np.arange(len(keys), dtype=np.uint32)
        keys.sort()
        keys &= 2**32 - 1
        return keys

    def take(self, rows: Bools | Int64s | slice) -> Self:
        """These rows, without the ids that no longer occur."""
        codes = self.codes[rows]
        # The spare last cell is where MISSING points.
        occurs = np.zeros(len(self.ids) + 1, np.bool_)
        occurs[codes] = True
        if occurs[:-1].all():
            return type(self)(codes, self.ids)
        recoded = np.cumsum(occurs, dtype=np.int32) - 1
        recoded[-1] = MISSING
        return type(self)(recoded[codes], self.ids.filter(occurs[:-1]))


@dataclass(frozen=True)
class Interactions:
    """One row per interaction, in file order, repeats included. Mining groups by session; histories go by user."""

    session: Labels
    item: Labels
    order: Order  # "time" needs the time column
    user: Labels | None = None  # None when the session serves as the user; a row's user may be MISSING
    time: Int64s | None = None  # microseconds since 1970 UTC
    rating: Float32s | None = None  # NaN where a row has none
    event: Labels | None = None
    quantity: Float32s | None = None  # NaN where a row has none; it tells a partial return, and is no part of a digest

    def __len__(self) -> int:
        return len(self.item.codes)

    @property
    def users(self) -> Labels:
        return self.session if self.user is None else self.user

    def take(self, rows: Bools | Int64s) -> "Interactions":
        return Interactions(
            session=self.session.take(rows),
            item=self.item.take(rows),
            order=self.order,
            user=None if self.user is None else self.user.take(rows),
            time=None if self.time is None else self.time[rows],
            rating=None if self.rating is None else self.rating[rows],
            event=None if self.event is None else self.event.take(rows),
            quantity=None if self.quantity is None else self.quantity[rows],
        )

    def event_rows(self) -> tuple[Int64s, Int64s]:
        """Each session's offset, and all its row numbers, oldest first."""
        starts, rows = grouping.rows_by_session(self.session.codes, len(self.session.ids))
        if self.order == "time" and self.time is not None:
            grouping.sort_by_time(starts, rows, self.time)
        return starts, rows

    def session_rows(self, keep: Literal["first", "last"] = "first") -> tuple[Int64s, Int64s]:
        """Each session's offset, and its row numbers, oldest first, with one row for each of its items."""
        starts, rows = self.event_rows()
        kept = grouping.drop_repeats(starts, rows, self.item.codes, len(self.item.ids), keep == "last")
        return starts, rows[:kept]

    def sessions(self, keep: Literal["first", "last"] = "first") -> Sessions:
        """The sessions, in the order of `session.ids`."""
        starts, rows = self.session_rows(keep)
        return Sessions(
            vocabulary=self.item.ids.to_pylist(),
            starts=starts,
            items=self.item.codes[rows].view(np.uint32),
            ordered=self.order != "none",
            times=None if self.time is None else self.time[rows],
            people=self._people(),
        )

    def _people(self) -> Int32s | None:
        """Each session's person: the user whom its rows name last, or else one of its own."""
        if self.user is None:
            return None
        people, named = np.full(len(self.session.ids), MISSING, np.int32), self.user.codes != MISSING
        people[self.session.codes[named]] = self.user.codes[named]
        nameless = np.flatnonzero(people == MISSING)
        people[nameless] = len(self.user.ids) + np.arange(len(nameless))
        return people if np.bincount(people).max(initial=0) > 1 else None

    def digest(self) -> str:
        """A hash of the rows and their order, whatever file or chunks they came from."""
        digest = sha256(f"{self.order} {len(self)}".encode())
        for name in ("session", "item", "user", "time", "rating", "event"):
            column = getattr(self, name)
            if column is None:
                continue
            digest.update(name.encode())
            if isinstance(column, Labels):
                digest.update(pc.binary_length(column.ids).to_numpy())
                digest.update("".join(column.ids.to_pylist()).encode())
                column = column.codes
            digest.update(np.ascontiguousarray(column).data)
        return digest.hexdigest()
