"""Score the consequents of the rules that match and pass the filters, and select the best."""

import numpy as np

from whyrec.miners.arrays import Int32s, Whole
from whyrec.miners.kernels.jit import inline, lean
from whyrec.rfer.index import NO_RULE
from whyrec.rfer.kernels.matching import lower_bound, match, rules_of
from whyrec.rfer.kernels.ordering import ITEM_MASK, UNREACHED, major_of, minor_of, offer, score_of, sort_heap
from whyrec.rfer.layout import ADD, LONGEST, SUM, Plan, Table, Workspace


@inline
def contribution_of(table: Table, rule: Whole, age: int, strength_count: int) -> float:
    weights = np.uint64(min(age, len(table.weights_by_age) - 1))
    total = 0.0
    for strength in range(strength_count):
        total += table.strengths[rule, strength] * table.weights_by_age[weights, strength]
    return total


@lean
def is_counted(table: Table, plan: Plan, rule: Whole) -> bool:
    blocked = plan.blocked_rules
    place = lower_bound(blocked, 0, len(blocked), rule)
    return bool(table.supports[rule] >= plan.min_support and (place == len(blocked) or blocked[place] != rule))


@lean
def all_counted(table: Table, plan: Plan, row: int) -> bool:
    """Whether no filter touches this antecedent's rules."""
    blocked = plan.blocked_rules
    place = lower_bound(blocked, 0, len(blocked), table.rule_starts[row])
    return bool(plan.min_support <= 1 and (place == len(blocked) or blocked[place] >= table.rule_starts[row + 1]))


@inline
def is_open(plan: Plan, space: Workspace, item: Whole) -> bool:
    return bool(not space.taken[item] and (len(plan.allowed_items) == 0 or plan.allowed_items[item]))


@inline
def _add_rules(
    table: Table, space: Workspace, row: int, age: int, strength_count: int, reached: Whole, tracks: bool
) -> Whole:
    """The hottest loop, unrolled for up to four strengths. The compiler moves its tests outside."""
    weights = table.weights_by_age[min(age, len(table.weights_by_age) - 1)]
    # Copied out, as the compiler cannot know that writing a sum leaves them unchanged.
    first, second = weights[0], weights[min(1, strength_count - 1)]
    third, fourth = weights[min(2, strength_count - 1)], weights[min(3, strength_count - 1)]
    for rule in rules_of(table, row):
        item, strengths = table.consequents[rule], table.strengths[rule]
        contribution = strengths[0] * first + 0.0
        if strength_count > 1:
            contribution += strengths[1] * second
        if strength_count > 2:
            contribution += strengths[2] * third
        if strength_count > 3:
            contribution += strengths[3] * fourth
        if tracks:
            space.reached[np.uint64(reached)] = item
            reached += space.sum_bits[item] == UNREACHED
        space.sums[item] += contribution
    return reached


@lean
def _sum_rules(table: Table, plan: Plan, space: Workspace, matches: Int32s) -> int:
    """Add up each consequent's rules. Returns the number of items reached."""
    strength_count, item_count = table.strengths.shape[1], len(space.sums)
    reached = rule_count = 0
    for row in matches[:, 0]:
        rule_count += table.rule_starts[row + 1] - table.rule_starts[row]
    # With many more rules than items, it is quicker to look for the reached items afterwards.
    tracks = rule_count < 2 * item_count
    for place in range(len(matches)):
        row, age = matches[place, 0], matches[place, 1]
        if strength_count <= 4 and all_counted(table, plan, row):
            reached = _add_rules(table, space, row, age, strength_count, reached, tracks)
            continue
        for rule in rules_of(table, row):
            if is_counted(table, plan, np.int64(rule)):
                item = table.consequents[rule]
                space.reached[reached] = item
                reached += tracks and space.sum_bits[item] == UNREACHED
                space.sums[item] += contribution_of(table, rule, age, strength_count)
    for item in range(0 if tracks else item_count):
        space.reached[reached] = item
        reached += space.sum_bits[item] != UNREACHED
    return reached


@lean
def _best_rules(table: Table, plan: Plan, space: Workspace, matches: Int32s, n: int) -> int:
    """Find each consequent's best rule. Returns the number of items reached.

    Where rank order is the order of contributions, an antecedent's rules after its first n open ones cannot reach
    the list, nor can any rule that is worse than the last of those.
    """
    best = space.best
    reached, floor = 0, UNREACHED
    for place in range(len(matches)):
        row, age, length = matches[place, 0], matches[place, 1], matches[place, 2]
        all_count = all_counted(table, plan, row)
        opened = 0
        for rule in rules_of(table, row):
            contribution = contribution_of(table, rule, age, table.strengths.shape[1])
            major, item = major_of(plan, contribution, length), table.consequents[rule]
            if major < floor:
                break
            if not is_open(plan, space, item) or not (all_count or is_counted(table, plan, np.int64(rule))):
                continue
            minor = minor_of(table.supports[rule], length)
            is_new = space.sum_bits[item] == UNREACHED
            space.reached[reached] = item
            reached += is_new
            if is_new or (major, minor, best[item, 2]) > (best[item, 0], best[item, 1], np.int64(rule)):
                best[item, 0], best[item, 1], best[item, 2], best[item, 3] = major, minor, np.int64(rule), length
                space.sums[item] = contribution
            opened += 1
            if opened == n and plan.stops_early:
                floor = major
                break
    return reached


@lean
def score_items(table: Table, plan: Plan, space: Workspace, history: Int32s, n: int) -> tuple[int, int]:
    """Score the consequents that can reach a list of n. Returns the numbers of matches and of items reached."""
    matches = space.matches[: match(table, space, history[max(0, len(history) - plan.window) :])]
    for item in history:
        if item >= 0:
            space.taken[item] = not plan.allow_seen
    if plan.ranking == SUM:
        return len(matches), _sum_rules(table, plan, space, matches)
    return len(matches), _best_rules(table, plan, space, matches, n)


@inline
def default_rule(table: Table, plan: Plan, item: Whole, all_count: bool) -> int:
    rule = np.int64(table.default_rules[item])
    return int(rule if all_count or (rule != NO_RULE and is_counted(table, plan, rule)) else NO_RULE)


@lean
def select_best(table: Table, plan: Plan, space: Workspace, reached: Whole, n: int) -> int:
    """Leave the best n items in `space.heap`, best first. Returns their number."""
    heap, adds, all_count = space.heap, plan.default_rules == ADD, all_counted(table, plan, 0)
    size, floor = 0, np.float32(plan.min_score)
    for item in space.reached[:reached]:
        total = space.sums[item]
        if adds and (all_count or default_rule(table, plan, item, all_count) != NO_RULE):
            total += table.priors[item]
        if np.float32(total) >= floor and is_open(plan, space, item):
            minor, length = (0, 0) if plan.ranking == SUM else (space.best[item, 1], space.best[item, 3])
            size = offer(heap, size, n, major_of(plan, total, length), minor + ITEM_MASK - np.int64(item))
            if size == n and plan.ranking != LONGEST:
                floor = score_of(heap[0, 0])
    for rule in range(table.rule_starts[1] if adds else 0):
        item = table.consequents[rule]
        major = major_of(plan, table.priors[item], 0)
        if np.float32(table.priors[item]) < floor or (size == n and major < heap[0, 0]):
            break
        is_unreached = space.sum_bits[item] == UNREACHED
        if is_unreached and is_open(plan, space, item) and (all_count or is_counted(table, plan, rule)):
            minor = 0 if plan.ranking == SUM else minor_of(table.supports[rule], 0)
            size = offer(heap, size, n, major, minor + ITEM_MASK - np.int64(item))
    sort_heap(heap, size)
    return size


@lean
def release(space: Workspace, history: Int32s, reached: Whole) -> None:
    """Leave the workspace as `score_items` found it."""
    for reached_item in space.reached[:reached]:
        space.sum_bits[reached_item] = UNREACHED
    for item in history:
        if item >= 0:
            space.taken[item] = False
