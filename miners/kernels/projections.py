"""The steps that all searches share. A projection is a list of spans: rows of begin and end in an array of items."""

import numpy as np

from whyrec.miners.arrays import Int32s, Int64s, UInt32s, signed
from whyrec.miners.kernels.jit import inline, kernel, lean, prefetch

NO_SLOT = -1
_SPANS_AHEAD = 8


@inline
def places(items: UInt32s, spans: UInt32s, span: int) -> range:
    """Spans lie far apart, so this also asks the processor to fetch one that is soon to come."""
    ahead = np.uint64(min(span + _SPANS_AHEAD, len(spans) - 1))
    prefetch(items.ctypes.data + np.uint64(4 * signed(spans[ahead, 0])))
    prefetch(items.ctypes.data + np.uint64(4 * signed(spans[ahead, 1])))
    return range(np.uint64(spans[span, 0]), np.uint64(spans[span, 1]))


@lean
def count_items(items: UInt32s, spans: UInt32s, low: int, counts: UInt32s, met: UInt32s) -> int:
    """Add the spans' items, none below `low`, to `counts`, which must be clear. List them in `met`; return how many."""
    total, count = 0, np.uint64(0)
    for span in range(len(spans)):
        total += signed(spans[span, 1]) - signed(spans[span, 0])
    if total < len(counts) - low:
        for span in range(len(spans)):
            for place in places(items, spans, span):
                item = items[place]
                met[count] = item
                count += np.uint64(counts[item] == 0)
                counts[item] += 1
        return signed(count)
    # With more occurrences than cells, one sweep over the cells is cheaper than keeping a list.
    for span in range(len(spans)):
        for place in places(items, spans, span):
            counts[items[place]] += 1
    for cell in range(np.uint64(low), np.uint64(len(counts))):
        met[count] = cell
        count += np.uint64(counts[cell] != 0)
    return signed(count)


@kernel
def rewrite(
    items: UInt32s, spans: UInt32s, chosen: UInt32s, supports: UInt32s, slots: Int32s
) -> tuple[UInt32s, UInt32s]:
    """A projection with only the `chosen` items, each as its place among them, and only the rows that keep two.

    It is small enough to stay in cache. `slots` is scratch, all NO_SLOT.
    """
    total = 0
    for slot in range(len(chosen)):
        slots[chosen[slot]] = slot
        total += signed(supports[slot])
    row_items, rows = np.empty(total + 1, np.uint32), np.empty((len(spans), 2), np.uint32)
    begin, count = np.uint64(0), np.uint64(0)
    for span in range(len(spans)):
        end = begin
        for place in places(items, spans, span):
            own = slots[items[place]]
            row_items[end] = own
            end += np.uint64(own != NO_SLOT)
        rows[count, 0], rows[count, 1] = begin, end
        count += np.uint64(end - begin > np.uint64(1))
        begin = end
    for slot in range(len(chosen)):
        slots[chosen[slot]] = NO_SLOT
    return row_items, rows[: signed(count)]


@kernel
def deliver(items: UInt32s, rows: UInt32s, supports: UInt32s, suffixes: bool) -> tuple[Int64s, UInt32s]:
    """Each item's projection: its [begin, end] in an array of spans, which are whole rows or what follows the item."""
    bounds, total = np.empty((len(supports), 2), np.int64), 0
    for item in range(len(supports)):
        bounds[item, 0] = bounds[item, 1] = total
        total += signed(supports[item])
    spans = np.empty((total, 2), np.uint32)
    for row in range(len(rows)):
        begin, end = np.uint64(rows[row, 0]), np.uint64(rows[row, 1])
        for place in range(begin, end - np.uint64(suffixes)):
            free = np.uint64(bounds[items[place], 1])
            bounds[items[place], 1] += 1
            spans[free, 0], spans[free, 1] = place + np.uint64(1) if suffixes else begin, end
    return bounds, spans


@lean
def seek(ascending: UInt32s | Int32s, begin: int, end: int, value: int) -> int:
    """The first place from `begin` that holds `value` or more, or `end`. It gallops, so a near one is found at once."""
    step = 1
    while begin + step <= end and ascending[np.uint64(begin + step - 1)] < value:
        begin += step
        step *= 2
    while step > 1:
        step >>= 1
        begin += step * (ascending[np.uint64(min(begin + step, end) - 1)] < value)
    return min(begin, end)
