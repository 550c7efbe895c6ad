"""Choosing and describing `blend`'s rules.

A session adds 1 / (length - 1) to the affinity of each of its pairs, and more the nearer the two items are.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whyrec.miners.arrays import Bools, Float32s, Float64s, Int64s, UInt8s, UInt32s, signed
from whyrec.miners.kernels.jit import inline, kernel, lean
from whyrec.miners.kernels.pairs import VECTOR_STEP, Consequents, choose, copy_chosen
from whyrec.miners.kernels.projections import places
from whyrec.miners.shapes import Inverted, Scoring

# A rule's statistics. AFTER, BEFORE and FADED each begin a run of columns.
AFFINITY, SUPPORT, SHARE, CHAINS, SIBLINGS, AFTER, BEFORE, FADED, RULE_COLUMNS = 0, 1, 2, 3, 4, 5, 9, 13, 15
FARTHEST = 1_000  # greater gaps count as this one
_LINKS = 30  # how many of an antecedent's best partners lead on to theirs


class Counting(NamedTuple):
    """What the kernels read."""

    scoring: Scoring
    consequents: UInt32s  # beside the sessions' items: the item, or the number of items where it is no goal
    discounts: Float32s  # [items], on an item's affinity when it competes to be a consequent
    nearness: Float32s  # by FARTHEST + gap, where a consequent that came first has a negative gap
    gap_weights: Float32s  # [gaps, 4], what a session adds to the AFTER or BEFORE columns
    ticks: NDArray[np.uint16]  # beside the sessions' items, or empty
    fades: Float32s  # [ticks, half-lives]
    columns: UInt8s  # the rule columns that this data can fill


class Partners(NamedTuple):
    """Rules by antecedent, the best first."""

    starts: Int64s  # [items + 1]
    consequents: UInt32s
    supports: UInt32s
    affinities: Float32s
    totals: Float32s  # [items], the affinity to all partners, kept or not


@lean
def hold_up(starts: Int64s, ticks: NDArray[np.uint16]) -> None:
    """Raise each tick to the highest before it in its session."""
    for session in range(len(starts) - 1):
        for place in range(starts[session] + 1, starts[session + 1]):
            ticks[place] = max(ticks[place], ticks[place - 1])


@lean
def sum_faded(items: UInt32s, counting: Counting, faded: Float64s) -> None:
    for place in range(len(counting.ticks)):
        for pace in range(faded.shape[1]):
            faded[items[place], pace] += counting.fades[counting.ticks[place], pace]


@inline
def _locate(index: Inverted, span: int, item: int) -> tuple[int, int, int]:
    """A session's begin and end, and the item's place in it."""
    session = places(index.items, index.spans, span)
    begin = own = signed(session.start)
    while index.items[np.uint64(own)] != item:
        own += 1
    return begin, signed(session.stop), own


@inline
def _nearness(counting: Counting, gap: int) -> np.float32:
    return np.float32(counting.nearness[np.uint64(FARTHEST + max(-FARTHEST, min(gap, FARTHEST)))])


@kernel
def choose_partners(
    index: Inverted, counting: Counting, first: int, stop: Bools, lengths: Int64s, totals: Float32s, rules: Consequents
) -> int:
    """Write the rules of the antecedents from `first` on, how many each has, and its total. Returns their number."""
    scoring, size, written = counting.scoring, len(counting.discounts) + VECTOR_STEP, 0
    counts, affinities, keys = np.zeros(size, np.uint32), np.zeros(size, np.float32), np.empty(size, np.int32)
    found = Consequents(np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size, np.float32))
    for item in range(first, first + len(lengths)):
        if stop[0] or not scoring.is_antecedent[item]:
            continue
        count, total = _sum_affinities(index, counting, item, counts, affinities, found.items), 1.0
        for place in range(count):
            partner = found.items[place]
            found.supports[place] = counts[partner]
            found.scores[place] = affinities[partner] * counting.discounts[partner]
            total += affinities[partner]
            counts[partner], affinities[partner] = 0, 0
        lowest = choose(scoring, item, count, found, keys)
        lengths[item - first], totals[item - first] = copy_chosen(found, count, keys, lowest, rules, written), total
        written += lengths[item - first]
    return written


@lean
def _sum_affinities(
    index: Inverted, counting: Counting, item: int, counts: UInt32s, affinities: Float32s, met: UInt32s
) -> int:
    count = np.uint64(0)
    counts[item] = counts[len(counting.discounts)] = 1  # so that they are never listed
    for span in range(index.span_starts[item], index.span_starts[item + 1]):
        begin, end, own = _locate(index, span, item)
        share = np.float32(1 / max(1, end - begin - 1))
        for place in range(begin, end):
            partner = counting.consequents[np.uint64(place)]
            met[count] = partner
            count += np.uint64(counts[partner] == 0)
            counts[partner] += 1
            affinities[partner] += share + _nearness(counting, place - own)
    counts[item], affinities[item] = 0, 0
    return signed(count)


@kernel
def describe_rules(
    index: Inverted, counting: Counting, partners: Partners, first: int, last: int, stop: Bools
) -> Float32s:
    """The statistics [rules, columns] of the antecedents from `first` up to `last`."""
    starts, item_count = partners.starts, len(partners.totals)
    described = np.zeros((starts[last] - starts[first], len(counting.columns)), np.float32)
    # Each rule has a slot, from 1. What is added for other items goes to slot 0, which saves a branch.
    slots = np.zeros(item_count, np.uint32)
    sums = np.zeros((min(counting.scoring.k, item_count) + 1, RULE_COLUMNS), np.float32)
    for item in range(first, last):
        begin, count = starts[item], starts[item + 1] - starts[item]
        if stop[0] or not count:
            continue
        for rank in range(count):
            slots[partners.consequents[begin + rank]] = rank + 1
            sums[rank + 1, AFFINITY] = partners.affinities[begin + rank]
            sums[rank + 1, SUPPORT] = partners.supports[begin + rank]
        _sum_sessions(index, counting, item, slots, sums)
        _sum_links(partners, item, slots, sums)
        for rank in range(count):
            slots[partners.consequents[begin + rank]] = 0
            for column in range(len(counting.columns)):
                described[begin + rank - starts[first], column] = sums[rank + 1, counting.columns[column]]
            for column in range(RULE_COLUMNS):
                sums[rank + 1, column] = 0
    return described


@lean
def _sum_sessions(index: Inverted, counting: Counting, item: int, slots: UInt32s, sums: Float32s) -> None:
    slow = fast = np.float32(0)
    for span in range(index.span_starts[item], index.span_starts[item + 1]):
        begin, end, own = _locate(index, span, item)
        share = np.float32(1 / max(1, end - begin - 1))
        if len(counting.ticks):
            slow, fast = counting.fades[counting.ticks[own], 0], counting.fades[counting.ticks[own], 1]
        for place in range(begin, end):
            slot = slots[index.items[np.uint64(place)]]
            if slot:
                side, gap = np.uint64(AFTER if place > own else BEFORE), np.uint64(min(abs(place - own), FARTHEST))
                for column in range(np.uint64(BEFORE - AFTER)):
                    sums[slot, side + column] += counting.gap_weights[gap, column]
                affinity = share + _nearness(counting, place - own)
                sums[slot, SHARE] += share
                sums[slot, FADED] += affinity * slow
                sums[slot, FADED + 1] += affinity * fast


@lean
def _sum_links(partners: Partners, item: int, slots: UInt32s, sums: Float32s) -> None:
    """How well third items link each rule's two: as a step between them, and as a source of both."""
    starts, consequents, _, affinities, totals = partners
    for link in range(starts[item], min(starts[item + 1], starts[item] + _LINKS)):
        third = consequents[link]
        to_third = affinities[link] / totals[third]
        chain, sibling = np.float32(1000) * to_third / totals[item], np.float32(100) * to_third / totals[third]
        for rule in range(np.uint64(starts[third]), np.uint64(starts[third + 1])):
            slot = slots[consequents[rule]]
            sums[slot, CHAINS] += chain * affinities[rule]
            sums[slot, SIBLINGS] += sibling * affinities[rule]
