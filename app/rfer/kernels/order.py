"""The order of a list, and a heap that keeps its top.

Order is held in two integers, compared in turn. `major` is the score, above it the antecedent's length where the
longest rule wins. `minor` breaks ties: support, then the shorter antecedent, then the item.
"""

import numpy as np

from whyrec.miners.arrays import Int64s, Whole
from whyrec.miners.kernels.jit import inline, lean
from whyrec.rfer.layout import LONGEST, Criteria

_ITEM_BITS = 29
ITEM_MASK = (1 << _ITEM_BITS) - 1
# A sum starts as -0.0, which no addition gives back: its bits tell whether an item has been reached.
UNREACHED = np.iinfo(np.int64).min


@inline
def major_of(criteria: Criteria, score: float, length: int) -> int:
    bits = np.int64(np.float32(score).view(np.int32))
    return int((bits ^ ((bits >> 31) & 0x7FFFFFFF)) + ((length << 32) if criteria.ranking == LONGEST else 0))


@inline
def minor_of(support: int, length: int) -> int:
    return int((np.int64(support) << 3 | 7 - length) << _ITEM_BITS)


@inline
def score_of(major: int) -> np.float32:
    bits = np.int64(np.int32(major))
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)).view(np.float32)


@inline
def is_worse(heap: Int64s, place: int, major: int, minor: Whole) -> bool:
    return bool((heap[place, 0] < major) | ((heap[place, 0] == major) & (heap[place, 1] < minor)))


@lean
def _sift_down(heap: Int64s, size: int, major: int, minor: Whole) -> None:
    """Replace the heap's worst entry, at its root."""
    place, child = 0, 1
    while child < size:
        child += (child + 1 < size) & is_worse(heap, child + 1, heap[child, 0], heap[child, 1])
        if not is_worse(heap, child, major, minor):
            break
        heap[place, 0], heap[place, 1] = heap[child, 0], heap[child, 1]
        place, child = child, 2 * child + 1
    heap[place, 0], heap[place, 1] = major, minor


@lean
def offer(heap: Int64s, size: int, n: int, major: int, minor: Whole) -> int:
    """Keep the best n entries. Returns the heap's size."""
    if size == n:
        if is_worse(heap, 0, major, minor):
            _sift_down(heap, size, major, minor)
        return size
    place = size
    while place and not is_worse(heap, (place - 1) >> 1, major, minor):
        parent = (place - 1) >> 1
        heap[place, 0], heap[place, 1] = heap[parent, 0], heap[parent, 1]
        place = parent
    heap[place, 0], heap[place, 1] = major, minor
    return size + 1


@lean
def sort_heap(heap: Int64s, size: int) -> None:
    """Put the best entry first."""
    for last in range(size - 1, 0, -1):
        major, minor = heap[last, 0], heap[last, 1]
        heap[last, 0], heap[last, 1] = heap[0, 0], heap[0, 1]
        _sift_down(heap, last, major, minor)
