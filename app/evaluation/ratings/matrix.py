"""Ratings as a sparse matrix."""

from typing import NamedTuple

import numpy as np

from whyrec.metrics.ragged import Ragged
from whyrec.miners.arrays import Float32s, Float64s, Int32s, Int64s


class Ratings(NamedTuple):
    """Each user's items with their ratings; transposed, each item's users."""

    starts: Int64s
    codes: Int32s
    ratings: Float32s

    @property
    def lists(self) -> Ragged:
        return Ragged(self.starts, self.codes)

    def transposed(self, code_count: int) -> "Ratings":
        starts, positions = self.lists.by_value(code_count)
        return Ratings(starts, self.lists.owners[positions], self.ratings[positions])

    def means(self) -> Float64s:
        return self.lists.sums(self.ratings) / np.maximum(self.lists.lengths, 1)
