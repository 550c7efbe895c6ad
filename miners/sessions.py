"""What a miner reads."""

from dataclasses import dataclass

import numpy as np

from whyrec.miners.arrays import Int32s, Int64s, UInt32s


@dataclass(frozen=True)
class Sessions:
    """Each session's distinct items, oldest first, as flat arrays.

    An item's code is its place in `vocabulary`, which is sorted by code point: comparing codes compares ids.
    """

    vocabulary: list[str]
    starts: Int64s  # [sessions + 1], offsets into items
    items: UInt32s
    ordered: bool = True
    times: Int64s | None = None  # beside items, in microseconds since 1970 UTC
    people: Int32s | None = None  # [sessions], each one's person, from 0; None when nobody has two sessions

    def __len__(self) -> int:
        return len(self.starts) - 1

    def item_supports(self) -> UInt32s:
        return np.bincount(self.items, minlength=len(self.vocabulary)).astype(np.uint32)
