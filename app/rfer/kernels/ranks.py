"""Where chosen items come in a history's full ranking, found by counting and not by sorting."""

import numpy as np

from whyrec.miners.arrays import Int64s
from whyrec.miners.kernels.jit import inline, kernel, lean
from whyrec.rfer.index import NO_RULE
from whyrec.rfer.kernels.order import ITEM_MASK, UNREACHED, is_worse, major_of, minor_of, offer, sort_heap
from whyrec.rfer.kernels.scores import (
    release,
    score_items,
)
from whyrec.rfer.layout import ADD, OFF, SUM, Criteria, Query, Ranks, RuleTable, Workspace


@inline
def _order_of(table: RuleTable, criteria: Criteria, space: Workspace, item: int | np.int64) -> tuple[int, int]:
    """An item's major and minor in a list without end, filters or fill. The major is UNREACHED if it has no place."""
    rule = table.default_rules[item] if criteria.default_rules != OFF else NO_RULE
    prior = table.priors[item] if criteria.default_rules == ADD else 0.0
    major, minor = UNREACHED, 0
    if space.sum_bits[item] != UNREACHED:
        minor, length = (0, 0) if criteria.ranking == SUM else (space.best[item, 1], space.best[item, 3])
        major = major_of(criteria, space.sums[item] + prior, length)
    elif rule != NO_RULE and criteria.default_rules == ADD:
        major, minor = major_of(criteria, prior, 0), 0 if criteria.ranking == SUM else minor_of(table.supports[rule], 0)
    elif rule != NO_RULE:
        major = UNREACHED // 2 - rule
    return UNREACHED if space.taken[item] else major, int(minor + ITEM_MASK - item)


@inline
def _push(orders: Int64s, size: int, major: int, minor: int) -> int:
    orders[size, 0], orders[size, 1] = major, minor
    return size + (major != UNREACHED)


@lean
def _count_worse(orders: Int64s, size: int, major: int, minor: int) -> int:
    count = 0
    for place in range(size):
        count += is_worse(orders, place, major, minor)
    return count


@lean
def _count_worse_in_sorted(orders: Int64s, size: int, major: int, minor: int) -> int:
    low, high = 0, size
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if is_worse(orders, middle, major, minor) else (middle + 1, high)
    return size - low


@kernel
def find_ranks(
    table: RuleTable,
    criteria: Criteria,
    space: Workspace,
    query: Query,
    asked: Ranks,
    first: int,
) -> None:
    """A history's ranking is that of the empty history, less the items that it reaches or holds, plus those reached."""
    item_count, usual = len(space.sums), space.heap
    scratch = np.empty((3, item_count + 1, 2), np.int64)
    by_item, left, entered = scratch[0], scratch[1], scratch[2]
    usual_count = 0
    for item in range(item_count):
        major, minor = _order_of(table, criteria, space, item)
        by_item[item, 0], by_item[item, 1] = major, minor
        if major != UNREACHED:
            usual_count = offer(usual, usual_count, item_count, major, minor)
    sort_heap(usual, usual_count)

    for number in range(len(query.windows)):
        own, history = query.items[query.starts[number] : query.starts[number + 1]], first + number
        _, reached = score_items(table, criteria, space, query, number, item_count)
        left_count = entered_count = 0
        for code in space.reached[:reached]:
            major, minor = _order_of(table, criteria, space, np.int64(code))
            entered_count = _push(entered, entered_count, major, minor)
            left_count = _push(left, left_count, by_item[code, 0], by_item[code, 1])
        for seen in own:
            if 0 <= seen < item_count and space.taken[seen] and space.sum_bits[seen] == UNREACHED:
                left_count = _push(left, left_count, by_item[seen, 0], by_item[seen, 1])
        asked.scored[history] = usual_count - left_count + entered_count
        for place in range(asked.starts[history], asked.starts[history + 1]):
            wanted = np.int64(asked.items[place])
            major, minor = _order_of(table, criteria, space, wanted) if 0 <= wanted < item_count else (UNREACHED, 0)
            asked.ranks[place] = -1
            if major != UNREACHED:
                behind = _count_worse_in_sorted(usual, usual_count, major, minor)
                behind += _count_worse(entered, entered_count, major, minor)
                behind -= _count_worse(left, left_count, major, minor)
                asked.ranks[place] = asked.scored[history] - 1 - behind
        release(space, own, reached)
