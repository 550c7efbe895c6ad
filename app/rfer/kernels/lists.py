"""Write each history's list with its reasons."""

import numpy as np

from whyrec.miners.arrays import Float32s, Int32s, Whole
from whyrec.miners.catalog import NO_ITEM
from whyrec.miners.kernels.jit import lean
from whyrec.rfer.index import NO_RULE
from whyrec.rfer.kernels.matches import rules_of
from whyrec.rfer.kernels.order import ITEM_MASK, UNREACHED, score_of
from whyrec.rfer.kernels.scores import (
    all_counted,
    contribution_of,
    default_rule,
    factor_of,
    is_counted,
    is_open,
    release,
    score_items,
    select_best,
)
from whyrec.rfer.layout import ADD, COMPLETE, SUM, Criteria, Lists, Query, RuleTable, Workspace


@lean
def _note(lists: Lists, history: int, rank: Whole, rule: Whole, contribution: float) -> None:
    note(lists.reasons[history, rank], lists.contributions[history, rank], rule, contribution)


@lean
def note(rules: Int32s, contributions: Float32s, rule: Whole, contribution: float) -> None:
    """Keep an item's largest contributions, largest first; equal ones in the order of the index."""
    rounded = np.float32(contribution)
    for place in range(len(rules)):
        if rules[place] == NO_RULE or (rounded, rules[place]) > (contributions[place], np.int32(rule)):
            rules[place], rule = rule, int(rules[place])
            contributions[place], rounded = rounded, contributions[place]
            if rule == NO_RULE:
                return


@lean
def merge_reasons(lists: Lists, first: int, rules: Int32s, contributions: Float32s) -> None:
    """Note further reasons [histories, n, reasons] in the lists from the row `first` on."""
    for history in range(len(rules)):
        for rank in range(lists.lengths[first + history]):
            for place, rule in enumerate(rules[history, rank]):
                if rule != NO_RULE:
                    _note(lists, first + history, rank, np.int64(rule), np.float64(contributions[history, rank, place]))


@lean
def _note_summed_rules(
    table: RuleTable, criteria: Criteria, space: Workspace, matches: Int32s, lists: Lists, history: int
) -> None:
    """A second pass over the matches, which stops only at the rules of listed items."""
    for rank in range(lists.lengths[history]):
        space.ranks[lists.items[history, rank]] = rank
    numbers, contributions = lists.reasons[history], lists.contributions[history]
    for place in range(len(matches)):
        all_count = all_counted(table, criteria, matches[place, 0])
        for rule in rules_of(table, matches[place, 0]):
            rank = space.ranks[table.consequents[rule]]
            if rank >= 0 and (all_count or is_counted(table, criteria, np.int64(rule))):
                contribution = contribution_of(table, rule, matches[place, 1]) * space.weights[place]
                contribution *= factor_of(space, table.consequents[rule])
                note(numbers[rank], contributions[rank], np.int64(rule), contribution)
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
def _complete(table: RuleTable, criteria: Criteria, space: Workspace, lists: Lists, history: int) -> None:
    """Lengthen a short list with default rules, where they complete, and then with the fill."""
    n = lists.items.shape[1]
    for rule in range(table.rule_starts[1] if criteria.default_rules == COMPLETE and not criteria.matched_only else 0):
        item = np.int64(table.consequents[rule])
        if lists.lengths[history] == n or np.float32(table.priors[item]) < np.float32(criteria.min_score):
            break
        if is_open(criteria, space, item) and is_counted(table, criteria, rule):
            rank = _append(space, lists, history, item, table.priors[item], np.bool_(False))
            _note(lists, history, rank, rule, table.priors[item])
    for popular in criteria.fill:
        if lists.lengths[history] == n:
            break
        if is_open(criteria, space, popular):
            _append(space, lists, history, np.int64(popular), np.float64(0), np.bool_(False))


@lean
def rank_histories(
    table: RuleTable,
    criteria: Criteria,
    space: Workspace,
    query: Query,
    lists: Lists,
    first: int,
) -> None:
    """Write the lists of the query's histories, from the row `first` on."""
    n, reason_count = lists.reasons.shape[1:]
    all_count = all_counted(table, criteria, 0)
    for number in range(len(query.windows)):
        own, history = query.items[query.starts[number] : query.starts[number + 1]], first + number
        match_count, reached = score_items(table, criteria, space, query, number, n)
        lists.lengths[history] = 0
        for rank in range(n):
            lists.items[history, rank], lists.scores[history, rank], lists.by_rule[history, rank] = NO_ITEM, 0, False
            for place in range(reason_count):
                lists.reasons[history, rank, place], lists.contributions[history, rank, place] = NO_RULE, 0
        for rank in range(select_best(table, criteria, space, reached, n)):
            listed = ITEM_MASK - (space.heap[rank, 1] & ITEM_MASK)
            by_rule = space.sum_bits[listed] != UNREACHED
            _append(space, lists, history, listed, np.float64(score_of(space.heap[rank, 0])), by_rule)
            if reason_count and by_rule and criteria.ranking != SUM:
                _note(lists, history, rank, space.best[listed, 2], space.sums[listed])
            if reason_count and criteria.default_rules == ADD:
                rule = default_rule(table, criteria, listed, all_count)
                if rule != NO_RULE:
                    _note(lists, history, rank, rule, table.priors[listed] * factor_of(space, listed))
        if reason_count and criteria.ranking == SUM:
            _note_summed_rules(table, criteria, space, space.matches[:match_count], lists, history)
        _complete(table, criteria, space, lists, history)
        release(space, own, reached)
        for item in lists.items[history, : lists.lengths[history]]:
            space.taken[item] = False
