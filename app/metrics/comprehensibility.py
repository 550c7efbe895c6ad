"""What a catalog's rules look like, and which kinds of rule cause the recommendations.

`is_popular` goes by the index's item codes. An antecedent is popular when all its items are.
"""

from collections import Counter

import numpy as np

from whyrec.miners.arrays import Bools, Int32s, Int64s
from whyrec.miners.catalog import NO_ITEM
from whyrec.rfer.index import Index

_KINDS = ("L->L", "L->P", "P->L", "P->P")


def _antecedent_facts(index: Index, is_popular: Bools) -> tuple[Int64s, Bools]:
    """Each antecedent's length, and whether it is popular."""
    is_item = index.antecedents != NO_ITEM
    return is_item.sum(axis=1), np.asarray((is_popular[index.antecedents] | ~is_item).all(axis=1))


def rule_shares(index: Index, is_popular: Bools) -> dict[str, float]:
    if not len(index):
        return {"rules": 0}
    lengths, from_popular = _antecedent_facts(index, is_popular)
    rule_counts, to_popular = np.diff(index.rule_starts), is_popular[index.consequents]
    return {
        "rules": len(index),
        "two_condition_rules": float(rule_counts[lengths == 2].sum() / len(index)),
        "popular_consequent_rules": float(to_popular.mean()),
        "long_tail_rules": float((np.repeat(~from_popular, rule_counts) & ~to_popular).mean()),
    }


def flows(index: Index, is_popular: Bools, causes: Int32s, is_relevant: Bools) -> Counter[tuple[str, str]]:
    """The links of the Sankey diagram, from the rule that contributes most to each recommendation."""
    # Attribute rules are numbered after those of the index.
    by_attribute, is_own = np.bincount(is_relevant[causes >= len(index)], minlength=2).tolist(), causes < len(index)
    causes, is_relevant = causes[is_own], is_relevant[is_own]
    lengths, from_popular = _antecedent_facts(index, is_popular)
    rows = np.repeat(np.arange(len(lengths), dtype=np.int32), np.diff(index.rule_starts))[causes]
    shape = (index.antecedents.shape[1] + 1, len(_KINDS), 2)
    kinds = 2 * from_popular[rows] + is_popular[index.consequents[causes]]
    paths = np.bincount(np.ravel_multi_index((lengths[rows], kinds, is_relevant), shape), minlength=np.prod(shape))
    links: Counter[tuple[str, str]] = Counter()
    for (length, kind, relevant), count in zip(np.ndindex(shape), paths.tolist(), strict=True):
        groups = [f"{length} condition{'s' * (length > 1)}", _KINDS[kind]] if length else ["default rules"]
        for link in zip(
            ["recommendations", *groups], [*groups, "relevant" if relevant else "not relevant"], strict=True
        ):
            links[link] += count
    links["recommendations", "attribute rules"] = sum(by_attribute)
    links["attribute rules", "not relevant"], links["attribute rules", "relevant"] = by_attribute
    return +links
