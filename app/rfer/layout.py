"""The arrays that retrieval passes to its kernels."""

from typing import NamedTuple

import numpy as np

from whyrec.miners.arrays import Bools, Float32s, Float64s, Int32s, Int64s, UInt8s, UInt32s
from whyrec.rfer.index import NO_RULE, Index
from whyrec.rfer.rules import contributions

BEST, LONGEST, SUM = range(3)
OFF, COMPLETE, ADD = range(3)
NONE_SEEN, EARNED, ALL_SEEN = range(3)  # which of a history's items may be listed
AGAIN_WEIGHT, REORDER_WEIGHT, VOICE, FACTOR = range(4)  # the rows of Query.weights


class RuleTable(NamedTuple):
    """The index, as kernels read it."""

    known: int  # the items of the vocabulary; greater codes are newer than the index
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
    allow_seen: int
    matched_only: bool
    min_score: float
    min_support: int
    allowed_items: Bools  # empty when all are
    blocked_rules: Int64s
    fill: Int32s


class Query(NamedTuple):
    """Some histories' profiles, with what is known of them before any rule of the index is matched."""

    starts: Int64s
    items: Int32s
    windows: Int64s
    hands: Int64s
    types: UInt8s
    weights: Float32s  # [4, items], or empty: on an item's two `again` rules, its EARLIER rules and its score
    added_starts: Int64s  # [terms, histories + 1], offsets into the additions of further terms
    added_items: UInt32s
    added_values: Float32s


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
    weights: Float32s  # beside matches
    factors: Float32s  # on all of an item's contributions; 0 unless an `again` rule counts for it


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


def prepared(index: Index, item_count: int) -> tuple[RuleTable, Workspace]:
    """The calling thread's view of an index. Pages of the workspace that no history needs are never touched."""
    both: tuple[RuleTable, Workspace] | None = getattr(index.per_thread, "prepared", None)
    if both is None or len(both[1].sums) < item_count:
        both = index.per_thread.prepared = _table(index, item_count), _workspace(item_count, len(index.antecedents))
    return both


def _table(index: Index, item_count: int) -> RuleTable:
    defaults = np.arange(index.rule_starts[1])
    default_rules = np.full(item_count, NO_RULE, np.int32)
    default_rules[index.consequents[defaults]] = defaults
    priors = np.zeros(item_count)
    priors[index.consequents[defaults]] = contributions(index, defaults)
    return RuleTable(
        len(index.vocabulary),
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
        weights=np.empty(antecedents, np.float32),
        factors=np.zeros(items, np.float32),
    )
