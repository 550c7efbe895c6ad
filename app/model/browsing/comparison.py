"""What changed between two catalogs."""

import numpy as np
from pydantic import BaseModel, Field

from whyrec.miners.arrays import Bools, Int32s, Int64s
from whyrec.miners.catalog import NO_ITEM, TYPED
from whyrec.model.browsing import kernels
from whyrec.model.browsing.pages import Lowest
from whyrec.model.browsing.rows import Rule, records
from whyrec.model.browsing.scan import RULES_PER_BLOCK, columns
from whyrec.rfer.index import NO_RULE, Index, frozen
from whyrec.rfer.rules import contributions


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
    counterparts = _counterparts(old, new)
    # A rule without support is not shown, so it counts as absent.
    counterparts[(new.supports == 0) | np.append(old.supports == 0, True)[counterparts]] = NO_RULE
    gained = (counterparts == NO_RULE) & (new.supports > 0)
    lost, changed = old.supports > 0, np.zeros(len(new), np.bool_)
    old_antecedent_supports, new_antecedent_supports = (
        np.repeat(index.antecedent_supports, np.diff(index.rule_starts)) for index in (old, new)
    )
    for first in range(0, len(new), RULES_PER_BLOCK):
        now = first + np.flatnonzero(counterparts[first : first + RULES_PER_BLOCK] != NO_RULE)
        before = counterparts[now].astype(np.int64)
        lost[before] = False
        changed[now] = (
            (old.supports[before] != new.supports[now])
            | (old_antecedent_supports[before] != new_antecedent_supports[now])
            | (contributions(old, before).astype(np.float32) != contributions(new, now).astype(np.float32))
        )
    gains, losses, changes = (int(np.count_nonzero(kind)) for kind in (gained, lost, changed))
    shown = _most_supported(new, changed, limit)
    pairs = zip(records(old, counterparts[shown]), records(new, shown), strict=True)
    return Comparison(
        counts=RuleCounts(gained=gains, lost=losses, changed=changes, unchanged=new.rule_count - gains - changes),
        gained=records(new, _most_supported(new, gained, limit)),
        lost=records(old, _most_supported(old, lost, limit)),
        changed=[RuleChange(old=before, new=now) for before, now in pairs],
    )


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


def _most_supported(index: Index, among: Bools, limit: int) -> Int64s:
    best = Lowest(limit)
    for first in range(0, len(index), RULES_PER_BLOCK):
        numbers = first + np.flatnonzero(among[first : first + RULES_PER_BLOCK])
        best.offer(numbers, -index.supports[numbers].astype(np.float64))
    return best.numbers
