"""Each consequent's best-supported rules. The threshold rises as rules are found, so few are ever looked at."""

from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Bools, Int32s, Int64s, UInt32s, signed
from whyrec.miners.catalog import NO_ITEM
from whyrec.miners.kernels.jit import inline, kernel, lean
from whyrec.miners.kernels.people import is_shared
from whyrec.miners.kernels.projections import NO_SLOT, count_items, deliver, rewrite, seek
from whyrec.miners.shapes import MAX_PREFIX, Holders, Inverted

# A rule is a row of these columns, and the lower row in lexicographic order is the better rule.
SUPPORT, LENGTH, ANTECEDENT_SUPPORT, ITEMS = range(4)  # the support is negated; ITEMS ascend, then NO_ITEM
WIDTH = ITEMS + MAX_PREFIX
_SIZE, _FLOOR, _ABOVE = range(3)


class Quota(NamedTuple):
    k_min: int
    k_max: int
    max_length: int  # of an antecedent
    min_antecedent_support: int
    min_confidence: float
    max_rules: int


class Supports(NamedTuple):
    """Of items, and of the pairs that reach `pair_threshold`."""

    by_code: Int64s  # [items], 0 for an item that too few people had
    ranks: Int64s  # [items]
    pair_threshold: int
    pair_starts: Int64s  # [items + 1], by the pair's lower rank
    pair_items: UInt32s  # the higher rank, ascending
    pair_supports: UInt32s
    holders: Holders


class Best(NamedTuple):
    """The best rules so far for one consequent. A rule's grade orders it by support, then shortness."""

    heap: Int32s  # [k_max + 1, WIDTH], the worst on top; the last row is the rule on offer
    by_grade: Int32s  # how many rules have passed with each grade
    state: Int64s  # the heap's _SIZE; the _FLOOR, which is the grade of the k_min-th rule; the rules not below it
    cursors: Int64s  # [MAX_PREFIX], scratch


@inline
def _grade(support: int, length: int) -> int:
    return signed(support) * MAX_PREFIX + MAX_PREFIX - length


@kernel
def best_rules(
    index: Inverted, known: Supports, quota: Quota, first: int, last: int, stop: Bools, rules: Int32s
) -> int:
    """Write rows of a rule's columns and then its consequent, from `first` up to `last`. Returns their number."""
    item_count, written = len(known.ranks), 0
    counts, met = np.zeros(item_count, np.uint32), np.empty(item_count + 1, np.uint32)
    slots, heap = np.full(item_count, NO_SLOT, np.int32), np.empty((quota.k_max + 1, WIDTH), np.int32)
    cursors = np.empty(MAX_PREFIX, np.int64)
    for consequent in range(first, last):
        spans = index.spans[index.span_starts[consequent] : index.span_starts[consequent + 1]]
        best = Best(heap, np.zeros(_grade(len(spans) + 1, 0), np.int32), np.zeros(3, np.int64), cursors)
        count = count_items(index.items, spans, signed(0), counts, met)
        counts[consequent] = 0
        chosen, supports = _offer_singles(known, quota, counts, met[:count], len(spans), best)
        if quota.max_length > 1 and len(chosen) > 1:
            items, rows = rewrite(index.items, spans, chosen, supports, slots)
            _offer_longer(index, known, quota, items, rows, chosen, supports, stop, best)
        if stop[0] or written > quota.max_rules:
            break
        for row in range(best.state[_SIZE]):
            if _grade(-heap[row, SUPPORT], heap[row, LENGTH]) >= best.state[_FLOOR]:
                for column in range(WIDTH):
                    rules[written, column] = heap[row, column]
                rules[written, WIDTH] = consequent
                written += 1
    return written


@kernel
def _offer_singles(
    known: Supports, quota: Quota, counts: UInt32s, met: UInt32s, most: int, best: Best
) -> tuple[UInt32s, UInt32s]:
    """Returns the items that may be part of a longer rule, with their counts, highest first. Clears `counts`."""
    # A first look finds the threshold, so that only the best few reach the heap.
    passing = np.zeros(most + 1, np.int64)
    for item in met:
        passing[counts[item]] += _passes(counts[item], known.by_code[item], quota)
    least, above = most, passing[most]
    while least > 1 and above < quota.k_min:
        least -= 1
        above += passing[least]
    kept = 0
    for place in range(len(met)):
        item = met[place]
        met[np.uint64(kept)] = item
        is_kept = np.uint32((counts[item] >= max(least, 1)) & (known.by_code[item] >= quota.min_antecedent_support))
        kept += signed(is_kept)
        counts[item] *= is_kept
    free = np.zeros(most + 2, np.int64)
    for item in met[:kept]:
        free[most + 1 - counts[item]] += 1
    for place in range(most):
        free[place + 1] += free[place]
    chosen, supports, rule = np.empty(kept, np.uint32), np.empty(kept, np.uint32), best.heap[-1]
    for item in met[:kept]:
        support = signed(counts[item])
        chosen[free[most - support]], supports[free[most - support]] = item, support
        free[most - support] += 1
        counts[item] = 0
        if _passes(support, known.by_code[item], quota):
            rule[SUPPORT], rule[LENGTH], rule[ANTECEDENT_SUPPORT], rule[ITEMS] = -support, 1, known.by_code[item], item
            for column in range(ITEMS + 1, WIDTH):
                rule[column] = NO_ITEM
            _accept(best, quota)
    while kept and _grade(supports[kept - 1], 2) < best.state[_FLOOR]:
        kept -= 1
    return chosen[:kept], supports[:kept]


@kernel
def _offer_longer(
    index: Inverted,
    known: Supports,
    quota: Quota,
    items: UInt32s,
    rows: UInt32s,
    codes: UInt32s,
    supports: UInt32s,
    stop: Bools,
    best: Best,
) -> None:
    """Length by length, as short rules raise the threshold for long ones. An antecedent grows by lower slots only."""
    width, rule = len(codes), best.heap[-1]
    bounds, delivered = deliver(items, rows, supports, False)
    counts, path = np.zeros(width, np.uint32), np.empty(quota.max_length, np.int64)
    # For each depth of the path: the rows that hold it, and the items in them that are still to try.
    spans = np.empty((quota.max_length, supports[0], 2), np.uint32)
    nexts = np.empty((2, quota.max_length, width + 1), np.uint32)  # slots, and their supports
    span_counts, left = np.empty(quota.max_length, np.int64), np.empty(quota.max_length, np.int64)
    for length in range(2, quota.max_length + 1):
        for slot in range(width):
            nexts[0, 0, slot], nexts[1, 0, slot] = width - 1 - slot, supports[width - 1 - slot]
        depth, left[0] = 0, width
        while depth >= 0 and not stop[0]:
            if left[depth] == 0:
                depth -= 1
                continue
            left[depth] -= 1
            slot, support = signed(nexts[0, depth, left[depth]]), signed(nexts[1, depth, left[depth]])
            if _grade(support, length) < best.state[_FLOOR] or slot < length - depth - 1:
                continue
            path[depth] = slot
            _describe(rule, codes, path, depth + 1, support)
            if depth + 1 == length:
                _offer(index, known, quota, best)
                continue
            needed = quota.min_antecedent_support
            if depth and support < needed and _antecedent_support(index, known, best, needed) < needed:
                continue
            above = (
                spans[depth - 1, : span_counts[depth - 1]] if depth else delivered[bounds[slot, 0] : bounds[slot, 1]]
            )
            span_counts[depth] = _rows_with(items, above, slot if depth else NO_SLOT, spans[depth])
            met, depth = nexts[0, depth + 1], depth + 1
            left[depth] = 0
            for place in range(count_items(items, spans[depth - 1, : span_counts[depth - 1]], signed(0), counts, met)):
                other = met[place]
                met[left[depth]], nexts[1, depth, left[depth]] = other, counts[other]
                left[depth] += (other < slot) & (_grade(counts[other], length) >= best.state[_FLOOR])
                counts[other] = 0


@lean
def _rows_with(items: UInt32s, spans: UInt32s, item: int, kept: UInt32s) -> int:
    """Copy the spans that hold `item`, or all of them for NO_SLOT."""
    count = 0
    for span in range(len(spans)):
        holds = item == NO_SLOT
        for place in range(np.uint64(spans[span, 0]), np.uint64(spans[span, 0 if holds else 1])):
            holds |= items[place] == item
        kept[count, 0], kept[count, 1] = spans[span, 0], spans[span, 1]
        count += holds
    return count


@inline
def _describe(rule: Int32s, codes: UInt32s, path: Int64s, length: int, support: int) -> None:
    rule[SUPPORT], rule[LENGTH] = -support, length
    for step in range(length):
        column, code = ITEMS + step, np.int32(codes[path[step]])
        while column > ITEMS and rule[column - 1] > code:
            rule[column] = rule[column - 1]
            column -= 1
        rule[column] = code
    for column in range(ITEMS + length, WIDTH):
        rule[column] = NO_ITEM


@inline
def _passes(support: int, antecedent_support: int, quota: Quota) -> bool:
    return (antecedent_support >= quota.min_antecedent_support) & (support / antecedent_support >= quota.min_confidence)


@lean
def _offer(index: Inverted, known: Supports, quota: Quota, best: Best) -> None:
    heap, offered = best.heap, quota.k_max
    support = -signed(heap[offered, SUPPORT])
    # Counting the antecedent is the dear part, so first see whether its best case would do.
    heap[offered, ANTECEDENT_SUPPORT] = max(support, quota.min_antecedent_support)
    if best.state[_SIZE] < quota.k_max or _is_worse(heap, signed(0), offered):
        hopeless = min(support / quota.min_confidence + 2, 2.0**31 - 1)
        heap[offered, ANTECEDENT_SUPPORT] = _antecedent_support(index, known, best, int(hopeless))
        if _passes(support, heap[offered, ANTECEDENT_SUPPORT], quota) and is_shared(
            known.holders, heap[offered, ITEMS:], heap[offered, LENGTH], heap[offered, ANTECEDENT_SUPPORT], best.cursors
        ):
            _accept(best, quota)


@lean
def _accept(best: Best, quota: Quota) -> None:
    """Take in the rule on offer, and raise the floor as far as k_min rules allow."""
    heap, by_grade, state, _ = best
    offered, size = quota.k_max, state[_SIZE]
    grade = _grade(-heap[offered, SUPPORT], heap[offered, LENGTH])
    by_grade[grade] += 1
    state[_ABOVE] += grade >= state[_FLOOR]
    while state[_ABOVE] - by_grade[state[_FLOOR]] >= quota.k_min:
        state[_ABOVE] -= by_grade[state[_FLOOR]]
        state[_FLOOR] += 1
    if size < quota.k_max:
        _copy(heap, offered, size)
        state[_SIZE] += 1
        # Most consequents never fill the heap, so it is ordered only once it is full.
        for row in range(quota.k_max // 2 - 1 if size + 1 == quota.k_max else -1, -1, -1):
            _copy(heap, row, offered)
            _sink(heap, row)
    elif _is_worse(heap, signed(0), offered):
        _sink(heap, signed(0))


@lean
def _sink(heap: Int32s, hole: int) -> None:
    """Put the rule on offer at `hole`, or as far below it as it belongs."""
    size = offered = len(heap) - 1
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        child += child + 1 < size and _is_worse(heap, child + 1, child)
        if not _is_worse(heap, child, offered):
            break
        _copy(heap, child, hole)
        hole = child
    _copy(heap, offered, hole)


@lean
def _is_worse(heap: Int32s, row: int, other: int) -> bool:
    column = 0
    while column < WIDTH - 1 and heap[row, column] == heap[other, column]:
        column += 1
    return bool(heap[row, column] > heap[other, column])


@lean
def _copy(heap: Int32s, source: int, target: int) -> None:
    for column in range(WIDTH):
        heap[target, column] = heap[source, column]


@lean
def _antecedent_support(index: Inverted, known: Supports, best: Best, enough: int) -> int:
    """Of the rule on offer. It may stop counting at `enough`."""
    rule, cursors = best.heap[-1], best.cursors
    if rule[LENGTH] == 2:
        one, other = known.ranks[rule[ITEMS]], known.ranks[rule[ITEMS + 1]]
        end = known.pair_starts[min(one, other) + 1]
        place = seek(known.pair_items, known.pair_starts[min(one, other)], end, signed(max(one, other)))
        if place < end and known.pair_items[place] == max(one, other):
            return signed(known.pair_supports[place])
        if known.pair_threshold == -rule[SUPPORT] + 1:
            return known.pair_threshold - 1
    # An item's spans are in session order, so the items' sessions can be intersected by leapfrogging.
    starts, sessions, length = index.span_starts, index.spans[:, 0], rule[LENGTH]
    for place in range(length):
        cursors[place] = starts[rule[ITEMS + place]]
    support = session = agreeing = place = 0
    while support < enough:
        end = starts[rule[ITEMS + place] + 1]
        cursors[place] = seek(sessions, cursors[place], end, session)
        if cursors[place] == end:
            break
        agreeing = agreeing + 1 if sessions[cursors[place]] == session else 1
        session = signed(sessions[cursors[place]])
        if agreeing == length:
            support, session, agreeing = support + 1, session + 1, 0
        place = place + 1 if place + 1 < length else 0
    return support
