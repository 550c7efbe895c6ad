"""Frequent itemsets, depth first. Items are ranks, rarest first, so an itemset grows by commoner items only."""

from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Bools, Int32s, Int64s, UInt32s, UInt64s, signed
from whyrec.miners.catalog import NO_ITEM
from whyrec.miners.kernels.jit import inline, kernel, lean, popcount
from whyrec.miners.kernels.projections import NO_SLOT, count_items, deliver, rewrite
from whyrec.miners.shapes import MAX_PREFIX, SUPPORT, BitVectors, Inverted

ITEMSETS, FAMILIES = range(2)


class Room(NamedTuple):
    """A Lattice's columns, while they are filled."""

    items: UInt32s
    supports: UInt32s
    prefixes: Int32s
    sizes: UInt32s
    used: Int64s  # the rows filled so far: ITEMSETS and FAMILIES


@kernel
def search(index: Inverted, firsts: Int64s, thresholds: Int64s, max_size: int, stop: Bools, found: Room) -> bool:
    """Find the itemsets that begin with each of `firsts` and reach its threshold. False if they outgrow `found`."""
    item_count = len(index.span_starts) - 1
    counts, met = np.zeros(item_count, np.uint32), np.empty(item_count + 1, np.uint32)
    slots, prefix = np.full(item_count, NO_SLOT, np.int32), np.full(MAX_PREFIX + 1, NO_ITEM, np.int32)
    for number in range(len(firsts)):
        first, threshold = firsts[number], thresholds[number]
        spans = index.spans[index.span_starts[first] : index.span_starts[first + 1]]
        if stop[0] or not _has_room(found, item_count):
            return False
        prefix[0], prefix[1] = first, NO_ITEM
        seconds, supports = _extend(index.items, spans, first + 1, threshold, counts, met, found)
        _add_family(found, prefix, len(spans), len(seconds))
        if max_size == 2 or len(seconds) < 2:
            continue
        items, rows = rewrite(index.items, spans, seconds, supports, slots)
        if _is_dense(rows, len(seconds)):
            if not _search_bits(items, rows, len(seconds), prefix, max_size, threshold, stop, found):
                return False
            continue
        bounds, suffixes = deliver(items, rows, supports, True)
        for second in range(len(seconds) - 1):
            spans = suffixes[bounds[second, 0] : bounds[second, 1]]
            if len(spans) < threshold:
                continue
            if stop[0] or not _has_room(found, len(seconds)):
                return False
            prefix[1] = seconds[second]
            thirds, third_supports = _extend(items, spans, second + 1, threshold, counts[: len(seconds)], met, found)
            _add_family(found, prefix, signed(supports[second]), len(thirds))
            if max_size > 3 and len(thirds) > 1:
                few_items, few_rows = rewrite(items, spans, thirds, third_supports, slots)
                _relabel(thirds, seconds)
                if not _search_bits(few_items, few_rows, len(thirds), prefix, max_size, threshold, stop, found):
                    return False
            else:
                _relabel(thirds, seconds)
    return True


@lean
def _has_room(found: Room, itemsets: int) -> bool:
    return bool(found.used[ITEMSETS] + itemsets < len(found.items))


@lean
def _relabel(slots: UInt32s, labels: UInt32s) -> None:
    for place in range(len(slots)):
        slots[place] = labels[slots[place]]


@lean
def _add_family(found: Room, prefix: Int32s, support: int, size: int) -> None:
    """Accept the `size` itemsets that were last written."""
    if size:
        family = found.used[FAMILIES]
        for place in range(MAX_PREFIX):
            found.prefixes[family, place] = prefix[place]
        found.prefixes[family, SUPPORT], found.sizes[family] = support, size
        found.used[FAMILIES] += 1
        found.used[ITEMSETS] += size


@kernel
def _extend(
    items: UInt32s, spans: UInt32s, low: int, threshold: int, counts: UInt32s, met: UInt32s, found: Room
) -> tuple[UInt32s, UInt32s]:
    """Write a projection's frequent items, ascending, and their supports, and return both."""
    frequent, supports = found.items[found.used[ITEMSETS] :], found.supports[found.used[ITEMSETS] :]
    size, is_sorted = np.uint64(0), True
    for place in range(count_items(items, spans, low, counts, met)):
        item = met[place]
        met[size] = item
        is_frequent = np.uint32(counts[item] >= threshold)
        size += np.uint64(is_frequent)
        counts[item] *= is_frequent
    count = signed(size)
    for place in range(count - 1):
        is_sorted &= met[place] < met[place + 1]
    if is_sorted:
        for place in range(count):
            frequent[place] = met[place]
    elif count * count < 8 * (len(counts) - low):
        for place in range(count):
            lower = np.uint32(0)
            for other in range(count):
                lower = np.uint32(lower + (met[other] < met[place]))
            frequent[lower] = met[place]
    else:
        size = np.uint64(0)
        for cell in range(np.uint64(low), np.uint64(len(counts))):
            frequent[size] = cell
            size += np.uint64(counts[cell] != 0)
    for place in range(count):
        supports[place] = counts[frequent[place]]
        counts[frequent[place]] = 0
    return frequent[:count], supports[:count]


@lean
def _is_dense(rows: UInt32s, item_count: int) -> bool:
    """Whether intersecting bit vectors for all pairs of items takes fewer cycles than walking the rows."""
    walking = 40.0 * item_count
    for row in range(len(rows)):
        length = float(rows[row, 1] - rows[row, 0])
        walking += length * (1.5 * length + 25)
    return bool(item_count * item_count / 2 * (3 + 0.7 * (len(rows) // 64 + 1)) < walking)


@kernel
def _search_bits(
    items: UInt32s, rows: UInt32s, width: int, prefix: Int32s, max_size: int, threshold: int, stop: Bools, found: Room
) -> bool:
    """Eclat under `prefix`, whose family of `width` items is the last in `found`. The rows hold places in it."""
    base = 1 if prefix[1] == NO_ITEM else 2
    # A word of every item lies side by side, so one item meets all others in vector steps.
    bits = np.zeros((max_size - base - 1, len(rows) // 64 + 1, width), np.uint64)
    for row in range(len(rows)):
        for place in range(np.uint64(rows[row, 0]), np.uint64(rows[row, 1])):
            bits[0, row >> 6, items[place]] |= np.uint64(1) << np.uint64(row & 63)
    return _eclat(bits, prefix, base, threshold, stop, found)


@kernel
def search_vectors(
    index: BitVectors, firsts: Int64s, thresholds: Int64s, max_size: int, stop: Bools, found: Room
) -> bool:
    """`search`, for a log that is bit vectors from the start."""
    _, words, columns = index.bits.shape
    offset, prefix = len(index.supports) - columns, np.full(MAX_PREFIX + 1, NO_ITEM, np.int32)
    shared, picks = np.empty(columns, np.int64), np.empty(columns, np.uint32)
    for number in range(len(firsts)):
        first, threshold, at = firsts[number], thresholds[number], found.used[ITEMSETS]
        if stop[0] or not _has_room(found, columns - 1):
            return False
        kept = _meet(index.bits, 0, first - offset, columns, threshold, shared, picks)
        for pick in range(kept):
            found.items[at + pick], found.supports[at + pick] = picks[pick] + offset, shared[picks[pick]]
        prefix[0] = first
        _add_family(found, prefix, index.supports[first], kept)
        if kept > 1 and max_size > 2:
            bits = np.empty((max_size - 2, words, kept), np.uint64)
            _narrow(index.bits, 0, first - offset, picks, kept, bits, 0)
            if not _eclat(bits, prefix, signed(1), threshold, stop, found):
                return False
    return True


@inline
def _meet(bits: UInt64s, level: int, own: int, size: int, threshold: int, shared: Int64s, picks: UInt32s) -> int:
    """Count the rows that a column shares with each later one, and pick the frequent ones. Returns their number."""
    others = range(np.uint64(own + 1), np.uint64(size))
    for other in others:
        shared[other] = 0
    for word in range(bits.shape[1]):
        own_word = bits[level, word, own]
        if own_word:
            for other in others:
                shared[other] += popcount(own_word & bits[level, word, other])
    kept = 0
    for other in others:
        picks[np.uint64(kept)] = other
        kept += shared[other] >= threshold
    return kept


@inline
def _narrow(bits: UInt64s, level: int, own: int, picks: UInt32s, kept: int, target: UInt64s, below: int) -> None:
    for word in range(bits.shape[1]):
        for pick in range(kept):
            target[below, word, pick] = bits[level, word, own] & bits[level, word, picks[pick]]


@kernel
def _eclat(bits: UInt64s, prefix: Int32s, base: int, threshold: int, stop: Bools, found: Room) -> bool:
    """Search under the `base` items of `prefix`, whose family is the last in `found` and is level 0 of `bits`."""
    levels, _, width = bits.shape
    shared, picks = np.empty(width, np.int64), np.empty(width, np.uint32)
    # For each level: where its items begin in `found`, their number, and the next to take.
    stack = np.empty((levels, 3), np.int64)
    stack[0, 0], stack[0, 1], stack[0, 2] = found.used[ITEMSETS] - width, width, 0
    level = 0
    while level >= 0:
        begin, size, own = stack[level, 0], stack[level, 1], stack[level, 2]
        if own >= size - 1:
            prefix[base + level] = NO_ITEM
            level -= 1
            continue
        if stop[0] or not _has_room(found, size):
            return False
        stack[level, 2] += 1
        at, kept = found.used[ITEMSETS], _meet(bits, level, own, size, threshold, shared, picks)
        for pick in range(kept):
            found.items[np.uint64(at + pick)] = found.items[np.uint64(begin + picks[pick])]
            found.supports[np.uint64(at + pick)] = shared[picks[pick]]
        prefix[base + level] = found.items[begin + own]
        _add_family(found, prefix, signed(found.supports[begin + own]), kept)
        if kept > 1 and level + 1 < levels:
            _narrow(bits, level, own, picks, kept, bits, level + 1)
            level += 1
            stack[level, 0], stack[level, 1], stack[level, 2] = at, kept, 0
    return True
