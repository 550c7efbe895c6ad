"""Putting a catalog's rules in the order of the index."""

from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Float32s, Float64s, Int32s, Int64s, UInt32s, UInt64s, Whole
from whyrec.miners.kernels.jit import kernel, lean
from whyrec.rfer.index import NO_AGE
from whyrec.rfer.kernels.contribution import contribution, weights_at

_INSERTION_SORT_LIMIT = 40
_PLACE = np.uint64(0xFFFFFFFF)


class RuleBuckets(NamedTuple):
    """Rules in buckets: bucket 0 has the default rules, and bucket i + 1 those whose first item is i."""

    later_items: Int32s  # [rules, max_size - 2]
    antecedent_supports: UInt32s
    consequents: UInt32s
    supports: UInt32s
    strengths: Float32s


@kernel
def scatter(
    antecedents: Int32s,
    antecedent_supports: UInt32s,
    consequents: UInt32s,
    supports: UInt32s,
    strengths: Float32s,
    item_count: int,
) -> tuple[Int64s, RuleBuckets]:
    """A counting sort by each antecedent's smallest item. Returns the buckets' offsets too."""
    count, width = antecedents.shape
    starts = np.zeros(item_count + 2, np.int64)
    for rule in range(count):
        first = antecedents[rule, 0]
        for column in range(1, width):
            item = antecedents[rule, column]
            first = item if 0 <= item < first else first
        starts[first + 2] += 1
    for bucket in range(item_count + 1):
        starts[bucket + 1] += starts[bucket]

    later_items = np.empty((count, width - 1), np.int32)
    rules = RuleBuckets(
        later_items,
        np.empty(count, np.uint32),
        np.empty(count, np.uint32),
        np.empty(count, np.uint32),
        np.empty(strengths.shape, np.float32),
    )
    free = starts.copy()
    items = np.empty(width, np.uint32)
    for rule in range(count):
        # As unsigned numbers, NO_ITEM sorts last.
        for column in range(width):
            moving = np.uint32(antecedents[rule, column])
            for before in range(column):
                items[before], moving = min(items[before], moving), max(items[before], moving)
            items[column] = moving
        place = free[np.int32(items[0]) + 1]
        free[np.int32(items[0]) + 1] += 1
        for column in range(1, width):
            later_items[place, column - 1] = np.int32(items[column])
        rules.antecedent_supports[place] = antecedent_supports[rule]
        rules.consequents[place] = consequents[rule]
        rules.supports[place] = supports[rule]
        for strength in range(strengths.shape[1]):
            rules.strengths[place, strength] = strengths[rule, strength]
    return starts, rules


@lean
def _sort_by_high_half(keys: UInt64s, spare: UInt64s, counts: UInt32s) -> None:
    """Insertion for a few keys, or else a radix sort over the bits that differ."""
    if len(keys) <= _INSERTION_SORT_LIMIT:
        for end in range(1, len(keys)):
            key, place = keys[end], end
            while place > 0 and keys[place - 1] > key:
                keys[place] = keys[place - 1]
                place -= 1
            keys[place] = key
        return
    differing = np.uint64(0)
    for key in keys:
        differing |= key ^ keys[0]
    bits = 11 if len(keys) > 2048 else 8 if len(keys) > 128 else 7
    mask = np.uint64((1 << bits) - 1)
    for shift in range(32, 64, bits):
        if not (differing >> np.uint64(shift)) & mask:
            continue
        for digit in range(1 << bits):
            counts[digit] = 0
        for place in range(len(keys)):
            spare[place] = keys[place]
            counts[(keys[place] >> np.uint64(shift)) & mask] += 1
        total = np.uint32(0)
        for digit in range(1 << bits):
            counts[digit], total = total, np.uint32(total + counts[digit])
        for place in range(len(keys)):
            cell = (spare[place] >> np.uint64(shift)) & mask
            keys[counts[cell]] = spare[place]
            counts[cell] += 1


@lean
def _sort_value(rules: RuleBuckets, weights: Float64s, rule: Whole, level: int) -> int:
    """Rules sort by their later items, then by falling score, falling support and consequent."""
    width = rules.later_items.shape[1]
    if level < width:
        return int(rules.later_items[rule, level] + 1)
    if level == width:
        score = contribution(rules.strengths, rule, weights)
        bits = np.int64(np.float32(score).view(np.int32))
        return int(0x7FFFFFFF - (bits ^ ((bits >> 31) & 0x7FFFFFFF)))
    if level == width + 1:
        return int(0xFFFFFFFF - np.int64(rules.supports[rule]))
    return int(np.int64(rules.consequents[rule]))


@lean
def _reorder(rows: UInt32s, keys: UInt64s, spare: UInt64s) -> None:
    for column in range(rows.shape[1]):
        for place in range(len(rows)):
            spare[place] = rows[keys[place] & _PLACE, column]
        for place in range(len(rows)):
            rows[place, column] = spare[place]


@lean
def _order_bucket(
    rules: RuleBuckets,
    weights: Float64s,
    begin: int,
    keys: UInt64s,
    spare: UInt64s,
    counts: UInt32s,
    runs: Int64s,
) -> None:
    """Leave in each key's low half the place that its rule comes from. Each level sorts the ties of the one before."""
    for place in range(len(keys)):
        keys[place] = place
    runs[0, 0], runs[0, 1], runs[0, 2] = 0, len(keys), 0
    waiting = 1
    while waiting:
        waiting -= 1
        low, high, level = runs[waiting, 0], runs[waiting, 1], runs[waiting, 2]
        for place in range(low, high):
            source = keys[place] & _PLACE
            value = _sort_value(rules, weights, begin + np.int64(source), level)
            keys[place] = np.uint64(value) << np.uint64(32) | source
        _sort_by_high_half(keys[low:high], spare, counts)
        if level == rules.later_items.shape[1] + 2:
            continue
        for place in range(low + 1, high + 1):
            if place == high or keys[place] ^ keys[low] > _PLACE:
                if place - low > 1:
                    runs[waiting, 0], runs[waiting, 1], runs[waiting, 2] = low, place, level + 1
                    waiting += 1
                low = place


@kernel
def sort_buckets(rules: RuleBuckets, starts: Int64s, weights_by_age: Float64s, first: int, last: int) -> Int64s:
    """Sort these buckets in place. Returns the first rule of each of their antecedents."""
    largest = 0
    for bucket in range(first, last):
        largest = max(largest, starts[bucket + 1] - starts[bucket])
    keys, spare = np.empty(largest, np.uint64), np.empty(largest, np.uint64)
    counts, runs = np.empty(2048, np.uint32), np.empty((largest // 2 + 1, 3), np.int64)
    later_items, strengths = rules.later_items.view(np.uint32), rules.strengths.view(np.uint32)
    columns = (
        later_items,
        strengths,
        rules.antecedent_supports.reshape(-1, 1),
        rules.consequents.reshape(-1, 1),
        rules.supports.reshape(-1, 1),
    )
    first_rules = np.empty(starts[last] - starts[first], np.int64)
    found = 0
    for bucket in range(first, last):
        begin, end = starts[bucket], starts[bucket + 1]
        if end - begin > 1:
            weights = weights_at(weights_by_age, NO_AGE if bucket == 0 else 0)
            _order_bucket(rules, weights, begin, keys[: end - begin], spare, counts, runs)
            for rows in columns:
                _reorder(rows[begin:end], keys, spare)
        for rule in range(begin, end):
            is_new = rule == begin
            for column in range(later_items.shape[1]):
                is_new = is_new or later_items[rule, column] != later_items[rule - 1, column]
            first_rules[found] = rule
            found += is_new
    return first_rules[:found].copy()
