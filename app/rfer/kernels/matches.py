"""Find the antecedents that lie within a history."""

import numpy as np

from whyrec.miners.arrays import Int32s, Int64s, Whole
from whyrec.miners.catalog import NO_ITEM
from whyrec.miners.kernels.jit import inline, lean
from whyrec.rfer.layout import RuleTable, Workspace


@lean
def lower_bound(values: Int64s, low: int, high: int, wanted: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] < wanted else (low, middle)
    return low


@lean
def _skip(antecedents: Int32s, row: int, end: int, column: int, wanted: int) -> int:
    """The next row that differs from this one before `column`, or has at least `wanted` there. It gallops."""
    low, high, step = row + 1, end, 1
    while low < high:
        probe = min(low + step - 1, (low + high) >> 1)
        is_past = antecedents[probe, column] >= wanted
        for before in range(1, column):
            is_past |= antecedents[probe, before] != antecedents[row, before]
        low, high, step = (low, probe, step) if is_past else (probe + 1, high, min(step * 2, end))
    return low


@lean
def _shell_sort(values: Int64s) -> None:
    gap = len(values)
    while gap > 1:
        gap = gap // 3 + 1 if gap > 8 else 1
        for end in range(gap, len(values)):
            value, place = values[end], end
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value


@lean
def match(table: RuleTable, space: Workspace, window: Int32s) -> int:
    """Write to `space.matches` each antecedent within the window, with its age and length. Returns their number.

    Antecedents hang under their first item, and the walk leaps from one history item to the next. Its cost follows
    the matches, not the history's subsets.
    """
    antecedents, ages, known = table.antecedents, space.ages, space.known
    size = count = 0
    for place in range(len(window)):
        if window[place] >= 0:
            ages[window[place]] = len(window) - 1 - place
            known[size] = window[place]
            size += 1
    if antecedents.shape[1] > 1:
        _shell_sort(known[:size])
    for first in known[:size]:
        row, end = table.first_item_starts[first], table.first_item_starts[first + 1]
        while row < end:
            age, length, absent = ages[first], 1, NO_ITEM
            while length < antecedents.shape[1] and antecedents[row, length] != NO_ITEM:
                item = antecedents[row, length]
                if ages[item] < 0:
                    absent = item
                    break
                age, length = max(age, ages[item]), length + 1
            if absent == NO_ITEM:
                space.matches[count, 0], space.matches[count, 1], space.matches[count, 2] = row, age, length
                count, row = count + 1, row + 1
            else:
                following = lower_bound(known, 0, size, absent)
                row = _skip(antecedents, row, end, length, known[following] if following < size else len(ages))
    for item in known[:size]:
        ages[item] = -1
    return count


@inline
def rules_of(table: RuleTable, row: int) -> range:
    # Unsigned indexes spare each access the test for a negative one.
    return range(np.uint64(table.rule_starts[row]), np.uint64(table.rule_starts[row + 1]))


@lean
def rules_for_item(table: RuleTable, space: Workspace, history: Int32s, item: Whole) -> int:
    """Write to `space.matches` each of an item's rules that the history matches, with its age and length."""
    matches, found = space.matches, 0
    for place in range(match(table, space, history)):
        for rule in rules_of(table, matches[place, 0]):
            if table.consequents[rule] == item:
                matches[found, 0], matches[found, 1], matches[found, 2] = rule, matches[place, 1], matches[place, 2]
                found += 1
                break
    return found
