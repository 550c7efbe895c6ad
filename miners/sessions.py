"""What a miner reads."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Int32s, Int64s, UInt8s, UInt32s
from whyrec.miners.attributes import Attributes

MAX_TYPES = 7


class Events(NamedTuple):
    """Each session's interactions, oldest first, with their repeats."""

    starts: Int64s  # [sessions + 1], offsets into items
    items: UInt32s
    begins: Int64s  # [sessions], numbers that put them in the order in which they began
    times: Int64s | None = None
    types: UInt8s | None = None  # a place in type_names, from 1, or 0
    type_names: tuple[str, ...] = ()  # at most MAX_TYPES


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
    events: Events | None = None  # None when they would tell no more than the other fields
    attributes: Attributes | None = None

    def __len__(self) -> int:
        return len(self.starts) - 1

    def item_supports(self) -> UInt32s:
        return np.bincount(self.items, minlength=len(self.vocabulary)).astype(np.uint32)
