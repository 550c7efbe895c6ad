"""Retrieve the antecedents within a history, filter their rules, rank the consequents, and keep the reasons.

Order is held in two integers, compared in turn. `major` is the score, above it the antecedent's length where the
longest rule wins. `minor` breaks ties: support, then the shorter antecedent, then the item.
"""

import numpy as np

from app.rfer.index import NO_RULE
from app.rfer.layout import ADD, COMPLETE, LONGEST, OFF, SUM, Lists, Plan, Ranks, Table, Workspace
from miners.arrays import Int32s, Int64s, Whole
from miners.catalog import NO_ITEM
from miners.kernels.jit import inline, lean

_ITEM_BITS = 29
_ITEM_MASK = (1 << _ITEM_BITS) - 1
# A sum starts as -0.0, which no addition gives back: its bits tell whether an item has been reached.
_UNREACHED = np.iinfo(np.int64).min


@inline
def _major(plan: Plan, score: float, length: int) -> int:
    bits = np.int64(np.float32(score).view(np.int32))
    return int((bits ^ ((bits >> 31) & 0x7FFFFFFF)) + ((length << 32) if plan.ranking == LONGEST else 0))


@inline
def _minor(support: int, length: int) -> int:
    return int((np.int64(support) << 3 | 7 - length) << _ITEM_BITS)


@lean
def _lower_bound(values: Int64s, low: int, high: int, wanted: int) -> int:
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
def match(table: Table, space: Workspace, window: Int32s) -> int:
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
                following = _lower_bound(known, 0, size, absent)
                row = _skip(antecedents, row, end, length, known[following] if following < size else len(ages))
    for item in known[:size]:
        ages[item] = -1
    return count


@inline
def _rules_of(table: Table, row: int) -> range:
    # Unsigned indexes spare each access the test for a negative one.
    return range(np.uint64(table.rule_starts[row]), np.uint64(table.rule_starts[row + 1]))


@inline
def _contribution(table: Table, rule: Whole, age: int, strength_count: int) -> float:
    weights = np.uint64(min(age, len(table.weights_by_age) - 1))
    total = 0.0
    for strength in range(strength_count):
        total += table.strengths[rule, strength] * table.weights_by_age[weights, strength]
    return total


@lean
def _counts(table: Table, plan: Plan, rule: Whole) -> bool:
    blocked = plan.blocked_rules
    place = _lower_bound(blocked, 0, len(blocked), rule)
    return bool(table.supports[rule] >= plan.min_support and (place == len(blocked) or blocked[place] != rule))


@lean
def _all_count(table: Table, plan: Plan, row: int) -> bool:
    """Whether no filter touches this antecedent's rules."""
    blocked = plan.blocked_rules
    place = _lower_bound(blocked, 0, len(blocked), table.rule_starts[row])
    return bool(plan.min_support <= 1 and (place == len(blocked) or blocked[place] >= table.rule_starts[row + 1]))


@inline
def _is_open(plan: Plan, space: Workspace, item: Whole) -> bool:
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
    for rule in _rules_of(table, row):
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
            reached += space.sum_bits[item] == _UNREACHED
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
        if strength_count <= 4 and _all_count(table, plan, row):
            reached = _add_rules(table, space, row, age, strength_count, reached, tracks)
            continue
        for rule in _rules_of(table, row):
            if _counts(table, plan, np.int64(rule)):
                item = table.consequents[rule]
                space.reached[reached] = item
                reached += tracks and space.sum_bits[item] == _UNREACHED
                space.sums[item] += _contribution(table, rule, age, strength_count)
    for item in range(0 if tracks else item_count):
        space.reached[reached] = item
        reached += space.sum_bits[item] != _UNREACHED
    return reached


@lean
def _best_rules(table: Table, plan: Plan, space: Workspace, matches: Int32s, n: int) -> int:
    """Find each consequent's best rule. Returns the number of items reached.

    Where rank order is the order of contributions, an antecedent's rules after its first n open ones cannot reach
    the list, nor can any rule that is worse than the last of those.
    """
    best = space.best
    reached, floor = 0, _UNREACHED
    for place in range(len(matches)):
        row, age, length = matches[place, 0], matches[place, 1], matches[place, 2]
        all_count = _all_count(table, plan, row)
        opened = 0
        for rule in _rules_of(table, row):
            contribution = _contribution(table, rule, age, table.strengths.shape[1])
            major, item = _major(plan, contribution, length), table.consequents[rule]
            if major < floor:
                break
            if not _is_open(plan, space, item) or not (all_count or _counts(table, plan, np.int64(rule))):
                continue
            minor = _minor(table.supports[rule], length)
            is_new = space.sum_bits[item] == _UNREACHED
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


@inline
def _is_worse(heap: Int64s, place: int, major: int, minor: Whole) -> bool:
    return bool((heap[place, 0] < major) | ((heap[place, 0] == major) & (heap[place, 1] < minor)))


@lean
def _sift_down(heap: Int64s, size: int, major: int, minor: Whole) -> None:
    """Replace the heap's worst entry, at its root."""
    place, child = 0, 1
    while child < size:
        child += (child + 1 < size) & _is_worse(heap, child + 1, heap[child, 0], heap[child, 1])
        if not _is_worse(heap, child, major, minor):
            break
        heap[place, 0], heap[place, 1] = heap[child, 0], heap[child, 1]
        place, child = child, 2 * child + 1
    heap[place, 0], heap[place, 1] = major, minor


@lean
def _offer(heap: Int64s, size: int, n: int, major: int, minor: Whole) -> int:
    """Keep the best n entries. Returns the heap's size."""
    if size == n:
        if _is_worse(heap, 0, major, minor):
            _sift_down(heap, size, major, minor)
        return size
    place = size
    while place and not _is_worse(heap, (place - 1) >> 1, major, minor):
        parent = (place - 1) >> 1
        heap[place, 0], heap[place, 1] = heap[parent, 0], heap[parent, 1]
        place = parent
    heap[place, 0], heap[place, 1] = major, minor
    return size + 1


@inline
def _score_of(major: int) -> np.float32:
    bits = np.int64(np.int32(major))
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)).view(np.float32)


@inline
def _default_rule(table: Table, plan: Plan, item: Whole, all_count: bool) -> int:
    rule = np.int64(table.default_rules[item])
    return int(rule if all_count or (rule != NO_RULE and _counts(table, plan, rule)) else NO_RULE)


@lean
def _select(table: Table, plan: Plan, space: Workspace, reached: Whole, n: int) -> int:
    """Leave the best n items in `space.heap`, best first. Returns their number."""
    heap, adds, all_count = space.heap, plan.default_rules == ADD, _all_count(table, plan, 0)
    size, floor = 0, np.float32(plan.min_score)
    for item in space.reached[:reached]:
        total = space.sums[item]
        if adds and (all_count or _default_rule(table, plan, item, all_count) != NO_RULE):
            total += table.priors[item]
        if np.float32(total) >= floor and _is_open(plan, space, item):
            minor, length = (0, 0) if plan.ranking == SUM else (space.best[item, 1], space.best[item, 3])
            size = _offer(heap, size, n, _major(plan, total, length), minor + _ITEM_MASK - np.int64(item))
            if size == n and plan.ranking != LONGEST:
                floor = _score_of(heap[0, 0])
    for rule in range(table.rule_starts[1] if adds else 0):
        item = table.consequents[rule]
        major = _major(plan, table.priors[item], 0)
        if np.float32(table.priors[item]) < floor or (size == n and major < heap[0, 0]):
            break
        is_unreached = space.sum_bits[item] == _UNREACHED
        if is_unreached and _is_open(plan, space, item) and (all_count or _counts(table, plan, rule)):
            minor = 0 if plan.ranking == SUM else _minor(table.supports[rule], 0)
            size = _offer(heap, size, n, major, minor + _ITEM_MASK - np.int64(item))
    for last in range(size - 1, 0, -1):
        major, minor = heap[last, 0], heap[last, 1]
        heap[last, 0], heap[last, 1] = heap[0, 0], heap[0, 1]
        _sift_down(heap, last, major, minor)
    return size


@lean
def _note(lists: Lists, history: int, rank: Whole, rule: Whole, contribution: float) -> None:
    """Keep an item's largest contributions, largest first; equal ones in the order of the index."""
    rules, contributions = lists.reasons[history, rank], lists.contributions[history, rank]
    rounded = np.float32(contribution)
    for place in range(len(rules)):
        if rules[place] == NO_RULE or (rounded, rules[place]) > (contributions[place], np.int32(rule)):
            rules[place], rule = rule, int(rules[place])
            contributions[place], rounded = rounded, contributions[place]
            if rule == NO_RULE:
                return


@lean
def _note_summed_rules(table: Table, plan: Plan, space: Workspace, matches: Int32s, lists: Lists, history: int) -> None:
    """A second pass over the matches, which stops only at the rules of listed items."""
    for rank in range(lists.lengths[history]):
        space.ranks[lists.items[history, rank]] = rank
    for place in range(len(matches)):
        all_count = _all_count(table, plan, matches[place, 0])
        for rule in _rules_of(table, matches[place, 0]):
            rank = space.ranks[table.consequents[rule]]
            if rank >= 0 and (all_count or _counts(table, plan, np.int64(rule))):
                contribution = _contribution(table, rule, matches[place, 1], table.strengths.shape[1])
                _note(lists, history, np.int64(rank), np.int64(rule), contribution)
    for item in lists.items[history, : lists.lengths[history]]:
        space.ranks[item] = -1


@lean
def _append(space: Workspace, lists: Lists, history: int, item: Whole, score: float, by_rule: bool | np.bool_) -> int:
    rank = np.int64(lists.lengths[history])
    lists.items[history, rank], lists.scores[history, rank], lists.by_rule[history, rank] = item, score, by_rule
    lists.lengths[history] = rank + 1
    space.taken[item] = True
    return int(rank)


@lean
def _complete(table: Table, plan: Plan, space: Workspace, lists: Lists, history: int) -> None:
    """Lengthen a short list with default rules, where they complete, and then with the fill."""
    n = lists.items.shape[1]
    for rule in range(table.rule_starts[1] if plan.default_rules == COMPLETE else 0):
        item = np.int64(table.consequents[rule])
        if lists.lengths[history] == n or np.float32(table.priors[item]) < np.float32(plan.min_score):
            break
        if _is_open(plan, space, item) and _counts(table, plan, rule):
            rank = _append(space, lists, history, item, table.priors[item], np.bool_(False))
            _note(lists, history, rank, rule, table.priors[item])
    for popular in plan.fill:
        if lists.lengths[history] == n:
            break
        if _is_open(plan, space, popular):
            _append(space, lists, history, np.int64(popular), np.float64(0), np.bool_(False))


@lean
def _score(table: Table, plan: Plan, space: Workspace, history: Int32s, n: int) -> tuple[Int32s, int]:
    """Score the consequents that can reach a list of n. Returns the matches and the number of items reached."""
    matches = space.matches[: match(table, space, history[max(0, len(history) - plan.window) :])]
    for item in history:
        if item >= 0:
            space.taken[item] = not plan.allow_seen
    if plan.ranking == SUM:
        return matches, _sum_rules(table, plan, space, matches)
    return matches, _best_rules(table, plan, space, matches, n)


@lean
def _release(space: Workspace, history: Int32s, reached: Whole) -> None:
    """Leave the workspace as `_score` found it."""
    for reached_item in space.reached[:reached]:
        space.sum_bits[reached_item] = _UNREACHED
    for item in history:
        if item >= 0:
            space.taken[item] = False


@lean
def rank_histories(
    table: Table, plan: Plan, space: Workspace, starts: Int64s, items: Int32s, lists: Lists, first: int, last: int
) -> None:
    """Write the lists of histories `first` to `last`."""
    n, reason_count = lists.reasons.shape[1:]
    all_count = _all_count(table, plan, 0)
    for history in range(first, last):
        own = items[starts[history] : starts[history + 1]]
        matches, reached = _score(table, plan, space, own, n)
        lists.lengths[history] = 0
        for rank in range(n):
            lists.items[history, rank], lists.scores[history, rank], lists.by_rule[history, rank] = NO_ITEM, 0, False
            for place in range(reason_count):
                lists.reasons[history, rank, place], lists.contributions[history, rank, place] = NO_RULE, 0
        for rank in range(_select(table, plan, space, reached, n)):
            listed = _ITEM_MASK - (space.heap[rank, 1] & _ITEM_MASK)
            by_rule = space.sum_bits[listed] != _UNREACHED
            _append(space, lists, history, listed, np.float64(_score_of(space.heap[rank, 0])), by_rule)
            if reason_count and by_rule and plan.ranking != SUM:
                _note(lists, history, rank, space.best[listed, 2], space.sums[listed])
            if reason_count and plan.default_rules == ADD:
                rule = _default_rule(table, plan, listed, all_count)
                if rule != NO_RULE:
                    _note(lists, history, rank, rule, table.priors[listed])
        if reason_count and plan.ranking == SUM:
            _note_summed_rules(table, plan, space, matches, lists, history)
        _complete(table, plan, space, lists, history)
        _release(space, own, reached)
        for item in lists.items[history, : lists.lengths[history]]:
            space.taken[item] = False


@inline
def _order_of(table: Table, plan: Plan, space: Workspace, item: int | np.int64) -> tuple[int, int]:
    """An item's major and minor in a list without end, filters or fill. The major is _UNREACHED if it has no place."""
    rule = table.default_rules[item] if plan.default_rules != OFF else NO_RULE
    prior = table.priors[item] if plan.default_rules == ADD else 0.0
    major, minor = _UNREACHED, 0
    if space.sum_bits[item] != _UNREACHED:
        minor, length = (0, 0) if plan.ranking == SUM else (space.best[item, 1], space.best[item, 3])
        major = _major(plan, space.sums[item] + prior, length)
    elif rule != NO_RULE and plan.default_rules == ADD:
        major, minor = _major(plan, prior, 0), 0 if plan.ranking == SUM else _minor(table.supports[rule], 0)
    elif rule != NO_RULE:
        major = _UNREACHED // 2 - rule
    return _UNREACHED if space.taken[item] else major, int(minor + _ITEM_MASK - item)


@lean
def find_ranks(
    table: Table, plan: Plan, space: Workspace, starts: Int64s, items: Int32s, asked: Ranks, first: int, last: int
) -> None:
    """Count the items that come before each item asked about, which needs no sorting."""
    majors, minors, item_count = space.heap[:, 0], space.heap[:, 1], len(space.sums)
    for history in range(first, last):
        own = items[starts[history] : starts[history + 1]]
        _, reached = _score(table, plan, space, own, item_count)
        scored = 0
        for place in range(reached if plan.default_rules == OFF else item_count):
            item = np.int64(space.reached[place]) if plan.default_rules == OFF else place
            majors[scored], minors[scored] = _order_of(table, plan, space, item)
            scored += majors[scored] != _UNREACHED
        asked.scored[history] = scored
        for place in range(asked.starts[history], asked.starts[history + 1]):
            item = np.int64(asked.items[place])
            major, minor = _order_of(table, plan, space, item) if item >= 0 else (_UNREACHED, 0)
            behind = 0
            for other in range(scored if major != _UNREACHED else 0):
                behind += _is_worse(space.heap, other, major, minor)
            asked.ranks[place] = scored - 1 - behind if major != _UNREACHED else -1
        _release(space, own, reached)


@lean
def rules_for_item(table: Table, space: Workspace, history: Int32s, item: Whole) -> int:
    """Write to `space.matches` each of an item's rules that the history matches, with its age and length."""
    matches, found = space.matches, 0
    for place in range(match(table, space, history)):
        for rule in _rules_of(table, matches[place, 0]):
            if table.consequents[rule] == item:
                matches[found, 0], matches[found, 1], matches[found, 2] = rule, matches[place, 1], matches[place, 2]
                found += 1
                break
    return found
