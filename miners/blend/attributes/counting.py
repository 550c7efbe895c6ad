"""The kernels that choose, describe and count attribute rules.

A rule's statistics are sums over the pair rules x -> y that it covers, so a fold needs no pass over its sessions.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whyrec.miners.arrays import Float32s, Int32s, Int64s, UInt32s, Whole
from whyrec.miners.blend.pairs import LOG_UNIT
from whyrec.miners.kernels.jit import inline, kernel, lean

# The sums: of affinity, of pairs, of the affinity's share of x's and of y's, of its cosine and of that squared.
# In ordered data, the nearness of y after and before x follow.
AFFINITY, PAIRS, OF_SOURCE, OF_TARGET, COSINE, SQUARED, SIDES = range(7)
_SEVERAL = -1
_TEN = np.float32(10)  # lifts shares above the smoothing of their logarithms


class Links(NamedTuple):
    """Pair rules by antecedent."""

    starts: Int64s
    consequents: UInt32s
    measures: Float32s  # [rules, 1 or 3], the affinity and the two nearnesses
    scales: Float32s  # [items, 2], 1 / the root of an item's total affinity as x, and as y


@inline
def _add_link(links: Links, source: Whole, rule: Whole, sums: Float32s, row: Whole) -> None:
    affinity, out, into = links.measures[rule, 0], links.scales[source, 0], links.scales[links.consequents[rule], 1]
    cosine = _TEN * affinity * out * into
    sums[row, AFFINITY] += affinity
    sums[row, PAIRS] += np.float32(1)
    sums[row, OF_SOURCE] += _TEN * affinity * out * out
    sums[row, OF_TARGET] += _TEN * affinity * into * into
    sums[row, COSINE] += cosine
    sums[row, SQUARED] += _TEN * cosine * cosine
    for side in range(1, links.measures.shape[1]):
        sums[row, SIDES + side - 1] += links.measures[rule, side]


@lean
def sum_within(links: Links, starts: Int64s, codes: UInt32s, holders: Int64s, sums: Float32s) -> None:
    """For each value, add up the pairs of items that both have it. `holders` is scratch, zeros by value."""
    for item in range(len(starts) - 1):
        for value in codes[starts[item] : starts[item + 1]]:
            holders[value] = item + 1
        for rule in range(np.uint64(links.starts[item]), np.uint64(links.starts[item + 1])):
            partner = links.consequents[rule]
            for value in codes[starts[partner] : starts[partner + 1]]:
                if holders[value] == item + 1:
                    _add_link(links, item, rule, sums, value)


@kernel
def choose_rules(
    links: Links,
    source_starts: Int64s,
    sources: UInt32s,
    target_starts: Int64s,
    targets: UInt32s,
    discounts: Float32s,
    k: int,
) -> tuple[Int64s, UInt32s, Float32s]:
    """Each antecedent's k consequents with the most discounted affinity: their number, their codes and their sums.

    `sources` lists the items of each antecedent, and `targets` the consequents that each item stands for.
    """
    count, width, written = len(source_starts) - 1, SIDES + links.measures.shape[1] - 1, 0
    lengths, chosen, described = (
        np.zeros(count, np.int64),
        np.empty(count * k, np.uint32),
        np.empty((count * k, width), np.float32),
    )
    sums, met, scores = (
        np.zeros((len(discounts), width), np.float32),
        np.empty(len(discounts) + 1, np.uint32),
        np.empty(k, np.float32),
    )
    for antecedent in range(count):
        items = sources[source_starts[antecedent] : source_starts[antecedent + 1]]
        found = _sum_links(links, items, target_starts, targets, sums, met)
        lengths[antecedent] = _take_best(met[:found], sums, discounts, scores, chosen[written:], described[written:])
        written += lengths[antecedent]
    return lengths, chosen[:written], described[:written]


@lean
def _sum_links(
    links: Links, items: UInt32s, target_starts: Int64s, targets: UInt32s, sums: Float32s, met: UInt32s
) -> int:
    """Add these items' pair rules to the sums of their targets. Returns the number of targets met."""
    found = 0
    for item in items:
        for rule in range(np.uint64(links.starts[item]), np.uint64(links.starts[item + 1])):
            partner = links.consequents[rule]
            for target in targets[target_starts[partner] : target_starts[partner + 1]]:
                met[np.uint64(found)] = target
                found += sums[target, PAIRS] == 0
                _add_link(links, item, rule, sums, target)
    return found


@lean
def _take_best(
    met: UInt32s, sums: Float32s, discounts: Float32s, scores: Float32s, best: UInt32s, described: Float32s
) -> int:
    """Write as many targets as `scores` has room for, with their sums, and clear all sums. Returns their number."""
    size = 0
    for target in met:
        score = sums[target, AFFINITY] * discounts[target]
        if score > (scores[size - 1] if size == len(scores) else 0):
            size = min(size + 1, len(scores))
            place = size - 1
            while place and scores[place - 1] < score:
                best[place], scores[place] = best[place - 1], scores[place - 1]
                place -= 1
            best[place], scores[place] = target, score
    for place in range(size):
        for column in range(sums.shape[1]):
            described[place, column] = sums[best[place], column]
    for target in met:
        for column in range(sums.shape[1]):
            sums[target, column] = 0
    return size


@lean
def write_inputs(
    rule_logs: NDArray[np.int16],
    rules: Int64s,
    value_logs: Float32s,
    values: UInt32s,
    item_logs: Float32s,
    items: UInt32s,
    inputs: Float32s,
) -> None:
    """A row for each rule: its own statistics, its value's, its item's if the row has room for them, and a one."""
    own, shared = rule_logs.shape[1], rule_logs.shape[1] + value_logs.shape[1]
    for row in range(len(rules)):
        for column in range(own):
            inputs[row, column] = np.float32(rule_logs[rules[row], column]) * np.float32(LOG_UNIT)
        for column in range(own, shared):
            inputs[row, column] = value_logs[values[row], column - own]
        for column in range(shared, inputs.shape[1] - 1):
            inputs[row, column] = item_logs[items[row], column - shared]
        inputs[row, -1] = 1


@kernel
def values_by_session(
    starts: Int64s, items: UInt32s, value_starts: Int64s, codes: UInt32s, value_count: int
) -> tuple[Int64s, UInt32s]:
    """The distinct values of each session's items, with their offsets."""
    room = 1
    for item in items:
        room += value_starts[item + 1] - value_starts[item]
    offsets, found = np.zeros(len(starts), np.int64), np.empty(room, np.uint32)
    latest, count = np.zeros(value_count, np.int64), 0
    for session in range(1, len(starts)):
        for item in items[starts[session - 1] : starts[session]]:
            for value in codes[value_starts[item] : value_starts[item + 1]]:
                found[count] = value
                count += latest[value] != session
                latest[value] = session
        offsets[session] = count
    return offsets, found[:count]


@kernel
def count_sessions(
    starts: Int64s, items: UInt32s, value_starts: Int64s, codes: UInt32s, rule_starts: Int64s, targets: UInt32s
) -> UInt32s:
    """Each rule's support. With V values, `targets` has a consequent value's code, or V plus a consequent item's."""
    item_count = len(value_starts) - 1
    value_count, supports = (len(rule_starts) - 1 - item_count) // 2, np.zeros(len(targets), np.uint32)
    # For each value and item of the session: the one item that has or is it, plus 1, or _SEVERAL.
    holders, present = np.zeros(value_count + item_count, np.int32), np.empty(value_count + 1, np.int64)
    for session in range(len(starts) - 1):
        own, count = items[starts[session] : starts[session + 1]], 0
        for item in own:
            holders[value_count + item] = item + 1
            for value in codes[value_starts[item] : value_starts[item + 1]]:
                present[count] = value
                count += holders[value] == 0
                holders[value] = _SEVERAL if holders[value] else np.int64(item) + 1
        for code in present[: count if len(own) > 1 else 0]:
            _count_rules(rule_starts, targets, holders, code, holders[code], supports)
            _count_rules(rule_starts, targets, holders, value_count + code, holders[code], supports)
        for item in own:
            _count_rules(rule_starts, targets, holders, 2 * value_count + item, holders[value_count + item], supports)
        for item in own:
            holders[value_count + item] = 0
        for code in present[:count]:
            holders[code] = 0
    return supports


@lean
def _count_rules(
    rule_starts: Int64s, targets: UInt32s, holders: Int32s, row: Whole, holder: Whole, supports: UInt32s
) -> None:
    for rule in range(np.uint64(rule_starts[row]), np.uint64(rule_starts[row + 1])):
        other = holders[targets[rule]]
        supports[rule] += (other != 0) & ((other != holder) | (holder == _SEVERAL))
