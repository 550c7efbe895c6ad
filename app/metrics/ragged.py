"""Lists of different lengths, as flat arrays: histories, hidden items, recommendations."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from whyrec.miners.arrays import Bools, Float64s, Int32s, Int64s


class Ragged(NamedTuple):
    starts: Int64s  # [lists + 1], offsets into values
    values: Int32s

    @classmethod
    def of_lengths(cls, lengths: ArrayLike, values: ArrayLike) -> "Ragged":
        return cls(np.insert(np.cumsum(lengths, dtype=np.int64), 0, 0), np.array(values, np.int32))

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Int64s:
        return np.diff(self.starts)

    @property
    def owners(self) -> Int32s:
        """Beside each value, the number of its list."""
        return np.repeat(np.arange(self.size, dtype=np.int32), self.lengths)

    @property
    def places(self) -> Int64s:
        """Beside each value, its place in its list, from 0."""
        return np.arange(len(self.values)) - np.repeat(self.starts[:-1], self.lengths)

    @property
    def keys(self) -> Int64s:
        """Beside each value, a number that sorts by list and then by value."""
        return pair_keys(self.owners, self.values)

    def sums(self, terms: ArrayLike) -> Float64s:
        """Each list's sum of the terms that lie beside its values."""
        return np.bincount(self.owners, np.asarray(terms, np.float64), self.size).astype(np.float64)

    def where(self, kept: Bools) -> "Ragged":
        """The same lists with only some of their values."""
        return Ragged(np.searchsorted(np.flatnonzero(kept), self.starts), self.values[kept])

    def select(self, kept: Bools) -> "Ragged":
        """Only some of the lists."""
        return Ragged.of_lengths(self.lengths[kept], self.values[np.repeat(kept, self.lengths)])

    def lookup(self, table: Int32s) -> "Ragged":
        return Ragged(self.starts, table[self.values])

    def by_value(self, value_count: int) -> "Ragged":
        """For each value, its positions in `values`, ascending."""
        from whyrec.miners.kernels.grouping import rows_by_session

        starts, positions = rows_by_session(self.values, value_count)
        return Ragged(starts, positions.astype(np.int32))

    def found_in(self, other: "Ragged") -> Bools:
        """Beside each value, whether the other's list of the same number holds it."""
        from whyrec.metrics import kernels

        return kernels.found_in(self, other, int(max(self.values.max(initial=0), other.values.max(initial=0))) + 1)


def pair_keys(owners: Int32s, values: Int32s) -> Int64s:
    return (owners.astype(np.int64) << 32) + values
