"""Retrieval as its definition reads: slow and obvious."""

from typing import NamedTuple

import numpy as np

from whyrec.miners.catalog import NO_ITEM, Catalog


class Rule(NamedTuple):
    antecedent: tuple
    consequent: str
    strengths: tuple
    support: int = 1


def catalog_of(rules, vocabulary, width=1, age_weights=((1.0,),), item_supports=None):
    code = {item: place for place, item in enumerate(vocabulary)}
    antecedents = [
        [code[item] for item in rule.antecedent] + [NO_ITEM] * (width - len(rule.antecedent)) for rule in rules
    ]
    return Catalog(
        vocabulary=list(vocabulary),
        item_supports=np.array(item_supports or [20] * len(vocabulary), np.uint32),
        session_count=100,
        antecedents=np.array(antecedents, np.int32).reshape(-1, width),
        consequents=np.array([code[rule.consequent] for rule in rules], np.uint32),
        supports=np.array([rule.support for rule in rules], np.uint32),
        antecedent_supports=np.array(
            [10 + len(rule.antecedent) if rule.antecedent else 100 for rule in rules], np.uint32
        ),
        strengths=np.array([rule.strengths for rule in rules], np.float32).reshape(-1, len(age_weights)),
        age_weights=np.array(age_weights, np.float32),
    )


class Entry(NamedTuple):
    item: str
    score: float
    by_rule: bool
    because: list  # of (antecedent, contribution), largest first


def ranking(
    rules,
    age_weights,
    history,
    window,
    strategy,
    allowed=None,
    blocked=(),
    allow_seen=False,
    min_score=None,
    min_support=0,
    fill=(),
):
    """Every item that has a place, in order."""
    latest_first = list(dict.fromkeys(reversed(history)))
    ages = {item: age for age, item in enumerate(latest_first[:window])}

    def is_open(item):
        return (allow_seen or item not in history) and (allowed is None or item in allowed)

    def contribution(rule):
        if not rule.antecedent:
            return sum(rule.strengths)
        age = max(ages[item] for item in rule.antecedent)
        return sum(
            s * weights[min(age, len(weights) - 1)] for s, weights in zip(rule.strengths, age_weights, strict=True)
        )

    def tier(rule):
        return -len(rule.antecedent) if strategy.ranking == "longest" else 0

    eligible = [
        rule
        for rule in rules
        if set(rule.antecedent) <= set(ages)
        and is_open(rule.consequent)
        and rule not in blocked
        and rule.support >= min_support
    ]
    eligible.sort(key=lambda r: (tier(r), -contribution(r), -r.support, len(r.antecedent), sorted(r.antecedent)))

    def entry(item, counted):
        because = sorted(((sorted(r.antecedent), contribution(r)) for r in counted), key=lambda c: (-c[1], c[0]))
        return Entry(item, sum(value for _, value in because), any(rule.antecedent for rule in counted), because)

    scored = []
    for item in {rule.consequent for rule in eligible}:
        conditional = [rule for rule in eligible if rule.consequent == item and rule.antecedent]
        default = [rule for rule in eligible if rule.consequent == item and not rule.antecedent]
        counted = conditional if strategy.ranking == "sum" else conditional[:1]
        counted = counted + (default if strategy.default_rules == "add" else [])
        if counted:
            found, best = entry(item, counted), counted[0]
            ties = () if strategy.ranking == "sum" else (-best.support, len(best.antecedent))
            scored.append(((tier(best), -found.score, *ties, item), found))
    entries = [found for _, found in sorted(scored)]
    if strategy.default_rules == "complete":
        defaults = [rule for rule in eligible if not rule.antecedent]
        defaults.sort(key=lambda rule: (-contribution(rule), -rule.support, rule.consequent))
        entries += [entry(rule.consequent, [rule]) for rule in defaults]
    entries = [found for found in entries if min_score is None or found.score >= min_score]
    entries += [Entry(item, 0, False, []) for item in fill if is_open(item)]
    first_places = {}
    for found in entries:
        first_places.setdefault(found.item, found)
    return list(first_places.values())
