"""From sessions to each item's occurrences."""

import numpy as np

from whyrec.miners.arrays import Int64s, UInt32s, UInt64s
from whyrec.miners.kernels.jit import lean


@lean
def tally(starts: Int64s, items: UInt32s, supports: Int64s, partners: Int64s) -> None:
    """Add, for each item, its sessions and the other items in them."""
    for session in range(len(starts) - 1):
        begin, end = starts[session], starts[session + 1]
        for place in range(np.uint64(begin), np.uint64(end)):
            supports[items[place]] += 1
            partners[items[place]] += end - begin - 1


@lean
def place_spans(starts: Int64s, items: UInt32s, reach: int, free: Int64s, spans: UInt32s) -> None:
    """Write each occurrence's span at its item's next free row: `reach` later items, or at 0 the whole session."""
    for session in range(len(starts) - 1):
        begin, end = starts[session], starts[session + 1]
        for place in range(begin, end):
            item = items[np.uint64(place)]
            row = np.uint64(free[item])
            free[item] += 1
            spans[row, 0] = place + 1 if reach else begin
            spans[row, 1] = min(end, place + 1 + reach) if reach else end


@lean
def sort_by_rank(
    starts: Int64s, items: UInt32s, ranks: UInt32s, low: int, unsorted: UInt32s, new_starts: Int64s, ranked: UInt32s
) -> None:
    """Write each session's ranks from `low`, ascending, beginning at `new_starts[0]`.

    Counting the lower ranks needs no branch, and so beats a sort.
    """
    for session in range(len(starts) - 1):
        begin, length = np.uint64(new_starts[session]), np.uint64(0)
        for place in range(np.uint64(starts[session]), np.uint64(starts[session + 1])):
            rank = unsorted[length] = ranks[items[place]]
            length += np.uint64(rank >= low)
        for place in range(length):
            rank, lower = unsorted[place], np.uint32(0)
            for other in range(length):
                lower = np.uint32(lower + (unsorted[other] < rank))
            ranked[begin + np.uint32(lower)] = rank
        new_starts[session + 1] = begin + length


@lean
def mark(starts: Int64s, items: UInt32s, columns: UInt32s, bits: UInt64s) -> None:
    """Set each session's bit in its items' columns."""
    for session in range(len(starts) - 1):
        word, bit = np.uint64(session >> 6), np.uint64(1) << np.uint64(session & 63)
        for place in range(np.uint64(starts[session]), np.uint64(starts[session + 1])):
            bits[word, columns[items[place]]] |= bit
