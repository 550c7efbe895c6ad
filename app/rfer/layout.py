"""The arrays that retrieval passes to its kernels."""

from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Bools, Float32s, Float64s, Int32s, Int64s, UInt32s
from whyrec.rfer.index import NO_RULE, Index
from whyrec.rfer.rules import contributions

BEST, LONGEST, SUM = range(3)
OFF, COMPLETE, ADD = range(3)


class RuleTable(NamedTuple):
    """The index, as kernels read it."""

    first_item_starts: Int64s
    antecedents: Int32s
    rule_starts: Int64s
    consequents: UInt32s
    supports: UInt32s
    strengths: Float32s
    weights_by_age: Float64s  # [1 + ages, S]
    default_rules: Int32s  # [items], a rule's number or NO_RULE
    priors: Float64s  # [items], the default rule's contribution


class Criteria(NamedTuple):
    """A strategy and a request's filters."""

    window: int
    ranking: int
    default_rules: int
    stops_early: bool
    allow_seen: bool
    matched_only: bool
    min_score: float
    min_support: int
    allowed_items: Bools  # empty when all are
    blocked_rules: Int64s
    fill: Int32s


class Workspace(NamedTuple):
    """One thread's scratch arrays, by item unless noted."""

    ages: Int32s  # -1 outside the history
    taken: Bools  # in the history or in the list
    ranks: Int32s  # -1 outside the list
    sums: Float64s
    sum_bits: Int64s  # the memory of sums
    best: Int64s  # the best rule's major, minor, number and length
    known: Int64s  # the history's known items
    reached: UInt32s  # the items that have a sum
    heap: Int64s  # majors and minors
    matches: Int32s  # antecedent, age and length


class Lists(NamedTuple):
    """One row per history. Places past a list's length hold NO_ITEM."""

    lengths: Int32s  # [histories]
    items: Int32s  # [histories, n]
    scores: Float32s  # [histories, n], 0 for the fill
    by_rule: Bools  # [histories, n], whether a rule with a condition matched
    reasons: Int32s  # [histories, n, reasons], the rules that contribute most, then NO_RULE
    contributions: Float32s  # beside reasons


class Ranks(NamedTuple):
    """Where some items come in each history's full ranking."""

    starts: Int64s  # [histories + 1], offsets into items
    items: Int32s
    ranks: Int64s  # beside items, from 0; -1 for an item without a score
    scored: Int64s  # [histories], the length of the full ranking


def prepared(index: Index) -> tuple[RuleTable, Workspace]:
    """The calling thread's view of an index. Pages of the workspace that no history needs are never touched."""
    if not hasattr(index.per_thread, "prepared"):
        index.per_thread.prepared = _table(index), _workspace(len(index.vocabulary), len(index.antecedents))
    both: tuple[RuleTable, Workspace] = index.per_thread.prepared
    return both


def _table(index: Index) -> RuleTable:
    defaults = np.arange(index.rule_starts[1])
    default_rules = np.full(len(index.vocabulary), NO_RULE, np.int32)
    default_rules[index.consequents[defaults]] = defaults
    priors = np.zeros(len(index.vocabulary))
    priors[index.consequents[defaults]] = contributions(index, defaults)
    return RuleTable(
        index.first_item_starts,
        index.antecedents,
        index.rule_starts,
        index.consequents,
        index.supports,
        index.strengths,
        index.weights_by_age,
        default_rules,
        priors,
    )


def _workspace(items: int, antecedents: int) -> Workspace:
    sums = np.full(items, -0.0)
    return Workspace(
        ages=np.full(items, -1, np.int32),
        taken=np.zeros(items, np.bool_),
        ranks=np.full(items, -1, np.int32),
        sums=sums,
        sum_bits=sums.view(np.int64),
        best=np.empty((items, 4), np.int64),
        known=np.empty(items, np.int64),
        reached=np.empty(items + 1, np.uint32),
        heap=np.empty((items + 1, 2), np.int64),
        matches=np.empty((antecedents, 3), np.int32),
    )
