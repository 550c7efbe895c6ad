"""Passes over a whole index. Nothing is sorted or cached beforehand, so a first query is as quick as any other."""

from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Bools, Float32s, Float64s, Int32s, Int64s, UInt8s, UInt32s, UInt64s
from whyrec.miners.catalog import EARLIER, NO_ITEM, REORDER
from whyrec.miners.kernels.jit import inline, lean
from whyrec.rfer.index import NO_AGE
from whyrec.rfer.kernels.contribution import contribution, weights_at

BY_SCORE, BY_SUPPORT, BY_CONFIDENCE, BY_LIFT = range(4)


class IndexColumns(NamedTuple):
    """The columns of an Index."""

    antecedents: Int32s
    antecedent_supports: UInt32s
    rule_starts: Int64s
    consequents: UInt32s
    supports: UInt32s
    strengths: Float32s
    weights_by_age: Float64s
    item_supports: UInt32s
    session_count: int
    scopes: UInt8s
    item_people: UInt32s
    people: int


class Sieve(NamedTuple):
    """Each demand on a rule's items is a bit, which an item can meet on one side of the rule or on both."""

    natures: Bools  # those that pass, by scope, and then whether default rules do
    demands: int
    met_as_antecedent: UInt8s  # [items]
    met_as_consequent: UInt8s  # [items]
    min_conditions: int
    max_conditions: int
    min_support: int
    min_confidence: float
    min_lift: float
    measure: int


@lean
def sift(rules: IndexColumns, sieve: Sieve, first_row: int, end_row: int, numbers: UInt64s, values: Float64s) -> int:
    """Write the number and the measure of each rule of these antecedents that passes. Returns how many did.

    Each test is a short loop of its own without branches, and a division happens only where the query needs it.
    Indices are unsigned, which spares them the test for a negative value.
    """
    count = np.uint64(0)
    for row in range(first_row, end_row):
        conditions, met = 0, 0
        for place in range(rules.antecedents.shape[1]):
            item = rules.antecedents[row, place]
            if item != NO_ITEM:
                conditions += 1
                met |= sieve.met_as_antecedent[item]
        is_wanted = sieve.natures[rules.scopes[row]] if conditions else sieve.natures[-1]
        if not (is_wanted and sieve.min_conditions <= conditions <= sieve.max_conditions):
            continue
        first = count
        for rule in range(np.uint64(rules.rule_starts[row]), np.uint64(rules.rule_starts[row + 1])):
            has_items = (met | sieve.met_as_consequent[rules.consequents[rule]]) == sieve.demands
            numbers[count] = rule
            count += np.uint64(has_items & (rules.supports[rule] >= sieve.min_support))

        for measure, lowest in (BY_CONFIDENCE, sieve.min_confidence), (BY_LIFT, sieve.min_lift):
            if lowest:
                _measure(rules, row, conditions, measure, numbers[first:count], values[first:count])
                end, count = count, first
                for slot in range(first, end):
                    numbers[count] = numbers[slot]
                    count += np.uint64(values[slot] >= lowest)
        _measure(rules, row, conditions, sieve.measure, numbers[first:count], values[first:count])
    return int(count)


@inline
def _measure(rules: IndexColumns, row: int, conditions: int, measure: int, numbers: UInt64s, values: Float64s) -> None:
    """Of some rules of one antecedent."""
    antecedent_support = float(rules.antecedent_supports[row])
    weights = weights_at(rules.weights_by_age, 0 if conditions else NO_AGE)
    of_people = rules.scopes[row] == REORDER or rules.scopes[row] == EARLIER
    holders, everyone = (rules.item_people, rules.people) if of_people else (rules.item_supports, rules.session_count)
    for slot, rule in enumerate(numbers):
        support = float(rules.supports[rule])
        if measure == BY_SUPPORT:
            values[slot] = support
        elif measure == BY_CONFIDENCE:
            values[slot] = support / antecedent_support
        elif measure == BY_LIFT:
            values[slot] = support * everyone / (antecedent_support * holders[rules.consequents[rule]])
        else:
            values[slot] = np.float32(contribution(rules.strengths, rule, weights))


@inline
def _compare(old: Int32s, old_row: int, new: Int32s, new_row: int) -> int:
    for place in range(old.shape[1]):
        if old[old_row, place] != new[new_row, place]:
            return -1 if old[old_row, place] < new[new_row, place] else 1
    return 0


@lean
def pair_up(
    old: IndexColumns, new: IndexColumns, old_codes: Int32s, new_codes: Int32s, last_rule: Int32s, counterparts: Int32s
) -> None:
    """Write the old number of each new rule that has one.

    Both sets of antecedents are in one shared coding and equally wide; `old_codes` and `new_codes` lead from each
    version's consequents to that coding. `last_rule` is scratch space with a cell for each shared code, all -1.
    """
    old_row, new_row = 0, 0
    while old_row < len(old.antecedents) and new_row < len(new.antecedents):
        order = _compare(old.antecedents, old_row, new.antecedents, new_row)
        if order == 0:
            first = old.rule_starts[old_row]
            for rule in range(first, old.rule_starts[old_row + 1]):
                last_rule[old_codes[old.consequents[rule]]] = rule
            for rule in range(new.rule_starts[new_row], new.rule_starts[new_row + 1]):
                counterpart = last_rule[new_codes[new.consequents[rule]]]
                if counterpart >= first:
                    counterparts[rule] = counterpart
        old_row += order <= 0
        new_row += order >= 0
