"""What changed between two catalogs."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from whyrec.miners.arrays import Bools, Float32s, Int32s, Int64s, UInt32s
from whyrec.miners.catalog import NO_ITEM, TYPED
from whyrec.model.browsing import kernels
from whyrec.model.browsing.pages import Lowest
from whyrec.model.browsing.rows import Rule, records
from whyrec.model.browsing.scan import RULES_PER_BLOCK, columns
from whyrec.rfer.index import NO_RULE, Index, frozen
from whyrec.rfer.rules import contributions, identify


class RuleChange(BaseModel):
    old: Rule
    new: Rule


class RuleCounts(BaseModel):
    gained: int
    lost: int
    changed: int = Field(description="In both versions, with another support, antecedent support or score.")
    unchanged: int


class Comparison(BaseModel):
    """Each list holds the rules of its kind that have the highest support."""

    counts: RuleCounts
    gained: list[Rule]
    lost: list[Rule]
    changed: list[RuleChange]


def compare(old: Index, new: Index, limit: int) -> Comparison:
    counterparts = np.append(_counterparts(old, new), _attribute_counterparts(old, new))
    before, after = _Figures.of(old), _Figures.of(new)
    # A rule without support is not shown, so it counts as absent.
    counterparts[(after.supports == 0) | np.append(before.supports == 0, True)[counterparts]] = NO_RULE
    gained = (counterparts == NO_RULE) & (after.supports > 0)
    lost, changed = before.supports > 0, np.zeros(len(counterparts), np.bool_)
    for first in range(0, len(counterparts), RULES_PER_BLOCK):
        now = first + np.flatnonzero(counterparts[first : first + RULES_PER_BLOCK] != NO_RULE)
        then = counterparts[now].astype(np.int64)
        lost[then] = False
        changed[now] = (
            (before.supports[then] != after.supports[now])
            | (before.antecedent_supports[then] != after.antecedent_supports[now])
            | (_scores(old, then) != _scores(new, now))
        )
    gains, losses, changes = (int(np.count_nonzero(kind)) for kind in (gained, lost, changed))
    shown = _most_supported(after.supports, changed, limit)
    pairs = zip(records(old, counterparts[shown]), records(new, shown), strict=True)
    return Comparison(
        counts=RuleCounts(gained=gains, lost=losses, changed=changes, unchanged=new.rule_count - gains - changes),
        gained=records(new, _most_supported(after.supports, gained, limit)),
        lost=records(old, _most_supported(before.supports, lost, limit)),
        changed=[RuleChange(old=earlier, new=later) for earlier, later in pairs],
    )


class _Figures(NamedTuple):
    """By rule number, so the attribute rules come last."""

    supports: UInt32s
    antecedent_supports: UInt32s

    @classmethod
    def of(cls, index: Index) -> "_Figures":
        own = cls(index.supports, np.repeat(index.antecedent_supports, np.diff(index.rule_starts)))
        if index.of_attributes is None:
            return own
        return cls._make(map(np.concatenate, zip(own, cls.of(index.of_attributes), strict=True)))


def _scores(index: Index, numbers: Int64s) -> Float32s:
    scores, is_own = np.empty(len(numbers), np.float32), numbers < len(index)
    scores[is_own] = contributions(index, numbers[is_own])
    if index.of_attributes:
        scores[~is_own] = contributions(index.of_attributes, numbers[~is_own] - len(index))
    return scores


def _attribute_counterparts(old: Index, new: Index) -> Int32s:
    """`_counterparts` for the attribute rules. They lie in no common order, and go by their ids."""
    old_ids, new_ids = (
        identify(rules, np.arange(len(rules)))[1] if rules else np.empty(0, np.uint64)
        for rules in (old.of_attributes, new.of_attributes)
    )
    _, then, now = np.intersect1d(old_ids, new_ids, return_indices=True)
    counterparts = np.full(len(new_ids), NO_RULE, np.int32)
    counterparts[now] = len(old) + then
    return counterparts


def _counterparts(old: Index, new: Index) -> Int32s:
    """For each new rule, the number of the old rule with the same items and scope, or NO_RULE."""
    # Items and event types are sorted, so recoding to their sorted unions keeps the antecedents in order.
    shared = {item: code for code, item in enumerate(sorted({*old.vocabulary, *new.vocabulary}))}
    types = sorted({*old.reading.type_names, *new.reading.type_names})
    width = max(old.antecedents.shape[1], new.antecedents.shape[1])

    def recoded(index: Index) -> tuple[kernels.IndexColumns, Int32s]:
        # The spare last cell is where NO_ITEM points.
        codes = np.array([*map(shared.__getitem__, index.vocabulary), NO_ITEM], np.int32)
        antecedents = np.full((len(index.antecedents), 1 + width), NO_ITEM, np.int32)
        scopes = [*range(TYPED + 1), *(TYPED + 1 + types.index(name) for name in index.reading.type_names)]
        antecedents[:, 0] = np.take(scopes, index.scopes)
        antecedents[:, 1 : 1 + index.antecedents.shape[1]] = codes[index.antecedents]
        return columns(index)._replace(antecedents=frozen(antecedents, np.int32)), codes

    (old_rules, old_codes), (new_rules, new_codes) = recoded(old), recoded(new)
    counterparts = np.full(len(new), NO_RULE, np.int32)
    kernels.pair_up(old_rules, new_rules, old_codes, new_codes, np.full(len(shared), -1, np.int32), counterparts)
    return counterparts


def _most_supported(supports: UInt32s, among: Bools, limit: int) -> Int64s:
    best = Lowest(limit)
    for first in range(0, len(supports), RULES_PER_BLOCK):
        numbers = first + np.flatnonzero(among[first : first + RULES_PER_BLOCK])
        best.offer(numbers, -supports[numbers].astype(np.float64))
    return best.numbers
