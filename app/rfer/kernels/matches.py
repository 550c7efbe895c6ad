"""Find the antecedents that lie within a history."""

import numpy as np

from whyrec.miners.arrays import Float32s, Int32s, Int64s, Whole
from whyrec.miners.catalog import AGAIN, EARLIER, NO_ITEM, REORDER, TYPED
from whyrec.miners.kernels.jit import inline, lean
from whyrec.miners.sessions import MAX_TYPES
from whyrec.rfer.layout import AGAIN_WEIGHT, REORDER_WEIGHT, VOICE, Query, RuleTable, Workspace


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
def _match_window(table: RuleTable, space: Workspace, window: Int32s) -> int:
    """Write to `space.matches` each antecedent within the window, with its age and length. Returns their number.

    Antecedents hang under their first item, and the walk leaps from one history item to the next. Its cost follows
    the matches, not the history's subsets.
    """
    antecedents, ages, known = table.antecedents, space.ages, space.known
    size = count = 0
    for place in range(len(window)):
        if 0 <= window[place] < table.known:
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
                space.weights[count] = 1
                count, row = count + 1, row + 1
            else:
                following = lower_bound(known, 0, size, absent)
                row = _skip(antecedents, row, end, length, known[following] if following < size else len(ages))
    for item in known[:size]:
        ages[item] = -1
    return count


@inline
def row_of(table: RuleTable, scope: int, item: Whole) -> int:
    """The antecedent that is this item under a scope other than ANY, or 0 if there is none."""
    first, starts = scope * table.known + int(item), table.first_item_starts
    if 0 <= item < table.known and first + 1 < len(starts) and starts[first] < starts[first + 1]:
        return int(starts[first])
    return 0


@inline
def _add_match(matches: Int32s, weights: Float32s, count: int, row: int, age: int, weight: np.float32) -> int:
    if not (row and weight):
        return count
    matches[count, 0], matches[count, 1], matches[count, 2], weights[count] = row, age, 1, weight
    return count + 1


@lean
def match(table: RuleTable, space: Workspace, query: Query, history: int) -> int:
    """Write to `space.matches` the antecedents of every scope that a history matches. Returns their number."""
    window, end, matches, weights = query.windows[history], query.starts[history + 1], space.matches, space.weights
    count = _match_window(table, space, query.items[window:end])
    for place in range(window, end):
        for code in range(1, MAX_TYPES + 1 if query.types[place] > 1 else 0):
            row, has_type = row_of(table, TYPED + code, query.items[place]), query.types[place] >> code & 1
            count = _add_match(matches, weights, count, row, end - 1 - place, np.float32(has_type))
    for place in range(query.starts[history], end if query.weights.size else 0):
        item, own = query.items[place], query.weights
        if own[AGAIN_WEIGHT, place]:
            count = _add_match(matches, weights, count, row_of(table, AGAIN, item), 0, own[AGAIN_WEIGHT, place])
        if own[REORDER_WEIGHT, place]:
            count = _add_match(matches, weights, count, row_of(table, REORDER, item), 0, own[REORDER_WEIGHT, place])
        if own[VOICE, place]:
            count = _add_match(matches, weights, count, row_of(table, EARLIER, item), 0, own[VOICE, place])
    return count


@inline
def rules_of(table: RuleTable, row: int) -> range:
    # Unsigned indexes spare each access the test for a negative one.
    return range(np.uint64(table.rule_starts[row]), np.uint64(table.rule_starts[row + 1]))
