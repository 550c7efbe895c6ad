"""Score the consequents of the rules that match and pass the filters, and select the best."""

import numpy as np

from whyrec.miners.arrays import Int32s, Whole
from whyrec.miners.catalog import AGAIN, REORDER
from whyrec.miners.kernels.jit import inline, lean
from whyrec.rfer.index import NO_RULE
from whyrec.rfer.kernels.contribution import contribution, weights_at
from whyrec.rfer.kernels.matches import lower_bound, match, row_of, rules_of
from whyrec.rfer.kernels.order import ITEM_MASK, UNREACHED, major_of, minor_of, offer, score_of, sort_heap
from whyrec.rfer.layout import (
    ADD,
    AGAIN_WEIGHT,
    ALL_SEEN,
    EARNED,
    FACTOR,
    LONGEST,
    REORDER_WEIGHT,
    SUM,
    Criteria,
    Query,
    RuleTable,
    Workspace,
)


@inline
def contribution_of(table: RuleTable, rule: Whole, age: int) -> float:
    return contribution(table.strengths, rule, weights_at(table.weights_by_age, age))


@inline
def _filters_no_rule(criteria: Criteria) -> bool:
    return not (criteria.min_support or len(criteria.blocked_rules))


@lean
def is_counted(table: RuleTable, criteria: Criteria, rule: Whole) -> bool:
    blocked = criteria.blocked_rules
    place = lower_bound(blocked, 0, len(blocked), rule)
    return bool(table.supports[rule] >= criteria.min_support and (place == len(blocked) or blocked[place] != rule))


@lean
def all_counted(table: RuleTable, criteria: Criteria, row: int) -> bool:
    """Whether no filter touches this antecedent's rules."""
    blocked = criteria.blocked_rules
    place = lower_bound(blocked, 0, len(blocked), table.rule_starts[row])
    return bool(criteria.min_support <= 1 and (place == len(blocked) or blocked[place] >= table.rule_starts[row + 1]))


@inline
def is_open(criteria: Criteria, space: Workspace, item: Whole) -> bool:
    return bool(not space.taken[item] and (len(criteria.allowed_items) == 0 or criteria.allowed_items[item]))


@inline
def _add_rules(
    table: RuleTable, space: Workspace, row: int, weights: tuple[float, ...], reached: Whole, tracks: bool
) -> Whole:
    """The hottest loop. The compiler moves its test outside."""
    for rule in rules_of(table, row):
        item, added = table.consequents[rule], contribution(table.strengths, rule, weights)
        if tracks:
            space.reached[np.uint64(reached)] = item
            reached += space.sum_bits[item] == UNREACHED
        space.sums[item] += added
    return reached


@lean
def _sum_rules(table: RuleTable, criteria: Criteria, space: Workspace, matches: Int32s) -> int:
    """Add up each consequent's rules. Returns the number of items reached."""
    item_count = len(space.sums)
    reached = rule_count = 0
    for row in matches[:, 0]:
        rule_count += table.rule_starts[row + 1] - table.rule_starts[row]
    # With many more rules than items, it is quicker to look for the reached items afterwards.
    tracks = rule_count < 2 * item_count
    for place in range(len(matches)):
        row, weights = matches[place, 0], weights_at(table.weights_by_age, matches[place, 1])
        all_count, scale = _filters_no_rule(criteria) or all_counted(table, criteria, row), space.weights[place]
        # The weights are copied out, as the compiler cannot know that writing a sum leaves them unchanged.
        if all_count and len(weights) == 1:
            reached = _add_rules(table, space, row, (weights[0] * scale,), reached, tracks)
        elif all_count and len(weights) == 3:
            scaled = weights[0] * scale, weights[1] * scale, weights[2] * scale
            reached = _add_rules(table, space, row, scaled, reached, tracks)
        else:
            for rule in rules_of(table, row):
                if all_count or is_counted(table, criteria, np.int64(rule)):
                    item = table.consequents[rule]
                    space.reached[reached] = item
                    reached += tracks and space.sum_bits[item] == UNREACHED
                    space.sums[item] += contribution(table.strengths, rule, weights) * scale
    for item in range(0 if tracks else item_count):
        space.reached[reached] = item
        reached += space.sum_bits[item] != UNREACHED
    return reached


@lean
def _best_rules(table: RuleTable, criteria: Criteria, space: Workspace, matches: Int32s, n: int) -> int:
    """Find each consequent's best rule. Returns the number of items reached.

    Where rank order is the order of contributions, an antecedent's rules after its first n open ones cannot reach
    the list, nor can any rule that is worse than the last of those.
    """
    best = space.best
    reached, floor = 0, UNREACHED
    for place in range(len(matches)):
        row, age, length = matches[place, 0], matches[place, 1], matches[place, 2]
        all_count = all_counted(table, criteria, row)
        opened = 0
        for rule in rules_of(table, row):
            added = contribution_of(table, rule, age) * space.weights[place]
            major, item = major_of(criteria, added, length), table.consequents[rule]
            if major < floor:
                break
            if not is_open(criteria, space, item) or not (all_count or is_counted(table, criteria, np.int64(rule))):
                continue
            minor = minor_of(table.supports[rule], length)
            is_new = space.sum_bits[item] == UNREACHED
            space.reached[reached] = item
            reached += is_new
            if is_new or (major, minor, best[item, 2]) > (best[item, 0], best[item, 1], np.int64(rule)):
                best[item, 0], best[item, 1], best[item, 2], best[item, 3] = major, minor, np.int64(rule), length
                space.sums[item] = added
            opened += 1
            if opened == n and criteria.stops_early:
                floor = major
                break
    return reached


@inline
def default_rule(table: RuleTable, criteria: Criteria, item: Whole, all_count: bool) -> int:
    rule = np.int64(table.default_rules[item])
    return int(rule if all_count or (rule != NO_RULE and is_counted(table, criteria, rule)) else NO_RULE)


@inline
def _comes_again(table: RuleTable, criteria: Criteria, scope: int, item: Whole) -> bool:
    row = row_of(table, scope, item)
    return row > 0 and (_filters_no_rule(criteria) or is_counted(table, criteria, table.rule_starts[row]))


@lean
def _read_own_items(table: RuleTable, criteria: Criteria, space: Workspace, query: Query, history: int) -> None:
    """Mark the history's items that may not be listed, and give a factor to those that an `again` rule brings back."""
    for place in range(query.starts[history], query.starts[history + 1]):
        item, returns = query.items[place], False
        if not 0 <= item < len(space.taken):
            continue
        if query.weights.size and query.weights[AGAIN_WEIGHT, place]:
            returns = _comes_again(table, criteria, AGAIN, item)
        if query.weights.size and query.weights[REORDER_WEIGHT, place] and not returns:
            returns = _comes_again(table, criteria, REORDER, item)
        if returns:
            space.factors[item] = query.weights[FACTOR, place]
        is_earned = criteria.allow_seen == EARNED and returns and place < query.hands[history]
        space.taken[item] = not (is_earned or criteria.allow_seen == ALL_SEEN)


@inline
def factor_of(space: Workspace, item: Whole) -> float:
    return float(space.factors[item]) if space.factors[item] else 1.0


@lean
def score_items(
    table: RuleTable, criteria: Criteria, space: Workspace, query: Query, history: int, n: int
) -> tuple[int, int]:
    """Score the consequents that can reach a list of n. Returns the numbers of matches and of items reached."""
    matches = space.matches[: match(table, space, query, history)]
    _read_own_items(table, criteria, space, query, history)
    if criteria.ranking == SUM:
        reached = _sum_rules(table, criteria, space, matches)
    else:
        reached = _best_rules(table, criteria, space, matches, n)
    item_count = len(criteria.allowed_items) if len(criteria.allowed_items) else table.known
    for term in range(len(query.added_starts)):
        for place in range(query.added_starts[term, history], query.added_starts[term, history + 1]):
            added = query.added_items[place]
            if added < item_count:
                space.reached[reached] = added
                reached += space.sum_bits[added] == UNREACHED
                space.sums[added] += query.added_values[place]
    all_count = all_counted(table, criteria, 0)
    for item in query.items[query.starts[history] : query.starts[history + 1] if query.weights.size else 0]:
        if 0 <= item < table.known and space.factors[item] and space.sum_bits[item] != UNREACHED:
            # The prior is added later, so the sum takes the change that the factor makes to it.
            has_prior = criteria.default_rules == ADD and (
                all_count or default_rule(table, criteria, item, all_count) != NO_RULE
            )
            prior = table.priors[item] * has_prior
            space.sums[item] = (space.sums[item] + prior) * space.factors[item] - prior
    return len(matches), reached


@lean
def rules_for_item(
    table: RuleTable, criteria: Criteria, space: Workspace, query: Query, item: Whole
) -> tuple[int, float]:
    """Write to `space.matches` each of an item's rules that the first history matches, with its age, length and weight.

    Returns their number, and the item's factor.
    """
    matches, found = space.matches, 0
    for place in range(match(table, space, query, 0)):
        for rule in rules_of(table, matches[place, 0]):
            if table.consequents[rule] == item:
                matches[found, 0], matches[found, 1], matches[found, 2] = rule, matches[place, 1], matches[place, 2]
                space.weights[found] = space.weights[place]
                found += 1
                break
    _read_own_items(table, criteria, space, query, 0)
    factor = factor_of(space, item)
    release(space, query.items, 0)
    return found, factor


@lean
def select_best(table: RuleTable, criteria: Criteria, space: Workspace, reached: Whole, n: int) -> int:
    """Leave the best n items in `space.heap`, best first. Returns their number."""
    heap, adds, all_count = space.heap, criteria.default_rules == ADD, all_counted(table, criteria, 0)
    size, floor = 0, np.float32(criteria.min_score)
    for item in space.reached[:reached]:
        total = space.sums[item]
        if adds and (all_count or default_rule(table, criteria, item, all_count) != NO_RULE):
            total += table.priors[item]
        if np.float32(total) >= floor and is_open(criteria, space, item):
            minor, length = (0, 0) if criteria.ranking == SUM else (space.best[item, 1], space.best[item, 3])
            size = offer(heap, size, n, major_of(criteria, total, length), minor + ITEM_MASK - np.int64(item))
            if size == n and criteria.ranking != LONGEST:
                floor = score_of(heap[0, 0])
    for rule in range(table.rule_starts[1] if adds and not criteria.matched_only else 0):
        item = table.consequents[rule]
        major = major_of(criteria, table.priors[item], 0)
        if np.float32(table.priors[item]) < floor or (size == n and major < heap[0, 0]):
            break
        is_unreached = space.sum_bits[item] == UNREACHED
        if is_unreached and is_open(criteria, space, item) and (all_count or is_counted(table, criteria, rule)):
            minor = 0 if criteria.ranking == SUM else minor_of(table.supports[rule], 0)
            size = offer(heap, size, n, major, minor + ITEM_MASK - np.int64(item))
    sort_heap(heap, size)
    return size


@lean
def release(space: Workspace, history: Int32s, reached: Whole) -> None:
    """Leave the workspace as `score_items` found it."""
    for reached_item in space.reached[:reached]:
        space.sum_bits[reached_item] = UNREACHED
    for item in history:
        if 0 <= item < len(space.taken):
            space.taken[item], space.factors[item] = False, 0
