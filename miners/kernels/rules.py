"""From a lattice to rules. An itemset gives one rule for each of its items."""

from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Bools, Float32s, Int32s, Int64s, UInt32s, signed
from whyrec.miners.catalog import NO_ITEM
from whyrec.miners.kernels.jit import inline, kernel, lean, popcount
from whyrec.miners.kernels.people import is_shared
from whyrec.miners.kernels.projections import NO_SLOT, places, seek
from whyrec.miners.shapes import MAX_PREFIX, SUPPORT, Holders, Inverted, Lattice

NO_FAMILY = -1
_SPREAD_RATIO = 24  # spreading this many itemsets over an array by item costs as much as seeking one


class Limits(NamedTuple):
    min_support: int
    min_antecedent_support: int
    min_confidence: float


class RuleColumns(NamedTuple):
    """A catalog's columns."""

    antecedents: Int32s
    consequents: UInt32s
    supports: UInt32s
    antecedent_supports: UInt32s
    scores: Float32s


@inline
def _length(prefixes: Int32s, family: int) -> int:
    length = 1
    while length < MAX_PREFIX and prefixes[family, length] != NO_ITEM:
        length += 1
    return length


@inline
def _members(lattice: Lattice, family: int) -> range:
    return range(np.uint64(lattice.starts[family]), np.uint64(lattice.starts[family + 1]))


@inline
def _family_without(lattice: Lattice, family: int, length: int, dropped: int, hint: int) -> int:
    """The family whose prefix is this one's but for the item at `dropped`. It is often just after `hint`."""
    prefixes = lattice.prefixes
    first = prefixes[family, 1 if dropped == 0 else 0]
    low, high = lattice.family_starts[first], lattice.family_starts[first + 1]
    for place in range(1, length - 1):
        column, wanted = prefixes[:, place], signed(prefixes[family, place + (place >= dropped)])
        low = seek(column, hint if low < hint < high and column[hint - 1] < wanted else low, high, wanted)
        if low == high or column[low] != wanted:
            return NO_FAMILY
        if place < length - 2:
            high = seek(column, low, high, wanted + 1)
    return low if low < high else NO_FAMILY


@lean
def look_up_subsets(
    lattice: Lattice, first: int, last: int, subsets: UInt32s, incomplete: Bools, spread: Int64s, hints: Int64s
) -> None:
    """Set `subsets[place, itemset]` to the itemset's support without that place of its prefix.

    Where thresholds differ by first item, the lattice may lack the subset without place 0: its family is `incomplete`.
    `spread` [places, items] and `hints` [places + 1, places] are scratch, and begin as NO_FAMILY.
    """
    items, supports = lattice.items, lattice.supports
    for family in range(first, last):
        length, members = _length(lattice.prefixes, family), _members(lattice, family)
        if length == 1:
            for itemset in members:
                subsets[0, itemset] = lattice.item_supports[items[itemset]]
            continue
        for dropped in range(length):
            other = _family_without(lattice, family, length, dropped, hints[length, dropped])
            if other == NO_FAMILY:
                incomplete[family] = True
                continue
            at, end, is_missing = lattice.starts[other], lattice.starts[other + 1], False
            is_parent, is_new = dropped == length - 1, other != hints[length, dropped]
            hints[length, dropped] = other
            if is_parent or end - at < _SPREAD_RATIO * len(members):
                # A cell says which family wrote it, so none needs clearing. A parent serves all its children.
                row = np.uint64(dropped if is_parent else 0)
                if is_new or not is_parent:
                    for itemset in _members(lattice, other):
                        spread[row, items[itemset]] = other << 32 | signed(supports[itemset])
                for itemset in members:
                    cell = spread[row, items[itemset]]
                    subsets[dropped, itemset] = cell
                    is_missing |= cell >> 32 != other
            else:
                for itemset in members:
                    at = seek(items, at, end - 1, signed(items[itemset]))
                    subsets[dropped, itemset] = supports[np.uint64(at)]
                    is_missing |= items[np.uint64(at)] != items[itemset]
            incomplete[family] |= is_missing


@kernel
def count_tails(index: Inverted, lattice: Lattice, families: Int64s, stop: Bools, tails: UInt32s) -> None:
    """Count these families' itemsets without their first item, on bit vectors over the second item's sessions.

    `families` is sorted by second item.
    """
    prefixes, items = lattice.prefixes, lattice.items
    slots, needed = (
        np.full(len(lattice.item_supports), NO_SLOT, np.int32),
        np.empty(len(lattice.item_supports), np.int64),
    )
    end = 0
    while end < len(families) and not stop[0]:
        begin, second, count = end, prefixes[families[end], 1], 0
        while end < len(families) and prefixes[families[end], 1] == second:
            for place in range(2, _length(prefixes, families[end])):
                count = _need(signed(prefixes[families[end], place]), slots, needed, count)
            for itemset in _members(lattice, families[end]):
                count = _need(signed(items[itemset]), slots, needed, count)
            end += 1
        spans = index.spans[index.span_starts[second] : index.span_starts[second + 1]]
        words = len(spans) // 64 + 1
        # The spare last row takes the items with NO_SLOT.
        bits, common = np.zeros((count + 1, words), np.uint64), np.empty(words, np.uint64)
        for span in range(len(spans)):
            for at in places(index.items, spans, span):
                bits[slots[index.items[at]], span >> 6] |= np.uint64(1) << np.uint64(span & 63)
        for family in families[begin:end]:
            for word in range(words):
                common[word] = ~np.uint64(0)
            for place in range(2, _length(prefixes, family)):
                for word in range(words):
                    common[word] &= bits[slots[prefixes[family, place]], word]
            for itemset in _members(lattice, family):
                own, support = np.uint64(slots[items[itemset]]), 0
                for word in range(words):
                    support += popcount(common[word] & bits[own, word])
                tails[itemset] = support
        for slot in range(count):
            slots[needed[slot]] = NO_SLOT


@inline
def _need(item: int, slots: Int32s, needed: Int64s, count: int) -> int:
    if slots[item] != NO_SLOT:
        return count
    slots[item], needed[count] = count, item
    return count + 1


@lean
def hide_prefixes(holders: Holders, lattice: Lattice, codes: UInt32s, first: int, last: int, scratch: Int64s) -> None:
    """Zero the support of each prefix of several items that too few people had, so that it is no rule's antecedent.

    `scratch` is [2, MAX_PREFIX].
    """
    antecedent, cursors = scratch[0], scratch[1]
    for family in range(first, last):
        length = _copy_prefix(lattice.prefixes, family, 0, codes, antecedent)
        if length > 1 and not is_shared(holders, antecedent, length, lattice.prefixes[family, SUPPORT], cursors):
            lattice.prefixes[family, SUPPORT] = 0


@lean
def hide_itemsets(
    holders: Holders,
    lattice: Lattice,
    codes: UInt32s,
    families: Int64s,
    skipped: int,
    supports: UInt32s,
    scratch: Int64s,
) -> None:
    """Likewise for these families' itemsets, without their first `skipped` items. `supports` lies beside them."""
    antecedent, cursors = scratch[0], scratch[1]
    for family in families:
        last = _copy_prefix(lattice.prefixes, family, skipped, codes, antecedent)
        doubtful = holders.doubtful[antecedent[0]]
        for itemset in _members(lattice, family):
            if supports[itemset] <= doubtful:
                antecedent[last] = codes[lattice.items[itemset]]
                if not is_shared(holders, antecedent, last + 1, supports[itemset], cursors):
                    supports[itemset] = 0


@inline
def _copy_prefix(prefixes: Int32s, family: int, skipped: int, codes: UInt32s, antecedent: Int64s) -> int:
    length = _length(prefixes, family) - skipped
    for place in range(length):
        antecedent[place] = codes[prefixes[family, skipped + place]]
    return length


@inline
def _passes(support: int, antecedent_support: int, limits: Limits) -> bool:
    return (
        (support >= limits.min_support)
        & (antecedent_support >= limits.min_antecedent_support)
        & (support / antecedent_support >= limits.min_confidence)
    )


@lean
def tally_rules(lattice: Lattice, first: int, last: int, subsets: UInt32s, limits: Limits, by_support: Int64s) -> None:
    for family in range(first, last):
        length, prefix_support = _length(lattice.prefixes, family), lattice.prefixes[family, SUPPORT]
        for itemset in _members(lattice, family):
            support = lattice.supports[itemset]
            count = signed(_passes(support, prefix_support, limits))
            for dropped in range(length):
                count += _passes(support, subsets[dropped, itemset], limits)
            by_support[support] += count


@lean
def write_rules(
    lattice: Lattice,
    first: int,
    last: int,
    subsets: UInt32s,
    limits: Limits,
    damping: float,
    codes: UInt32s,
    rules: RuleColumns,
) -> None:
    """Fill `rules`, which has exactly the rows that `tally_rules` counted."""
    prefixes, width, rule = lattice.prefixes, rules.antecedents.shape[1], np.uint64(0)
    for family in range(first, last):
        length, prefix_support = _length(prefixes, family), signed(prefixes[family, SUPPORT])
        # A tuple stays in registers.
        prefix = (
            _code(codes, prefixes[family, 0]),
            _code(codes, prefixes[family, 1]),
            _code(codes, prefixes[family, 2]),
            _code(codes, prefixes[family, 3]),
        )
        for itemset in _members(lattice, family):
            support, item = lattice.supports[itemset], signed(codes[lattice.items[itemset]])
            for dropped in range(MAX_PREFIX + 1):
                if dropped > length:
                    break
                antecedent_support = prefix_support if dropped == length else subsets[dropped, itemset]
                if _passes(support, antecedent_support, limits):
                    # The last item takes the place of the one that becomes the consequent.
                    for place in range(MAX_PREFIX):
                        if place < width:
                            rules.antecedents[rule, place] = item if place == dropped < length else prefix[place]
                    rules.consequents[rule] = prefix[dropped] if dropped < length else item
                    rules.supports[rule], rules.antecedent_supports[rule] = support, antecedent_support
                    rules.scores[rule] = support / (antecedent_support + damping)
                    rule += np.uint64(1)


@inline
def _code(codes: UInt32s, rank: int) -> int:
    return NO_ITEM if rank == NO_ITEM else signed(codes[rank])
