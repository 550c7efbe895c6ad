"""Random catalogs, with each rule also as a plain record to check against."""

import random
from fractions import Fraction
from itertools import combinations

import numpy as np

from whyrec.miners.catalog import Catalog
from whyrec.model.browsing.names import NamedIndex
from whyrec.rfer.index import build_index

SESSIONS = 40
AGE_WEIGHTS = [[1.0, 0.5], [0.5, 0.25]]
TITLES = {"007": "Red Teapot", "7": "red cup", "NA": "Blue Cup", "x": "tin", "é": "ÉCLAIR tin"}
ITEMS = ["007", "7", "NA", "kg/s", "x", "é"]


def item_support(item):
    return 10 + 2 * ITEMS.index(item)


def random_rules(seed, items=ITEMS, width=2):
    """(antecedent, consequent) -> (support, antecedent support, strengths). Few distinct values, so many ties."""
    chance, rules = random.Random(seed), {}
    for antecedent in (found for size in range(width + 1) for found in combinations(items, size)):
        antecedent_support = chance.choice([4, 8]) if antecedent else SESSIONS
        for consequent in items:
            if consequent not in antecedent and chance.random() < 0.7:
                strengths = chance.choice([0.25, 0.5]), chance.choice([0.0, 1.0])
                rules[antecedent, consequent] = chance.randint(1, 3), antecedent_support, strengths
    return rules


def named_index(rules, items=ITEMS, width=2):
    antecedents = [[*map(items.index, antecedent), *[-1] * width][:width] for antecedent, _ in rules]
    supports, antecedent_supports, strengths = zip(*rules.values(), strict=True)
    catalog = Catalog(
        vocabulary=items,
        item_supports=np.array([item_support(item) for item in items], np.uint32),
        session_count=SESSIONS,
        antecedents=np.array(antecedents, np.int32),
        consequents=np.array([items.index(consequent) for _, consequent in rules], np.uint32),
        supports=np.array(supports, np.uint32),
        antecedent_supports=np.array(antecedent_supports, np.uint32),
        strengths=np.array(strengths, np.float32),
        age_weights=np.array(AGE_WEIGHTS, np.float32),
    )
    return NamedIndex(build_index(catalog), TITLES)


def measures(rules, key):
    (antecedent, consequent), (support, antecedent_support, (first, second)) = key, rules[key]
    return {
        "support": support,
        "confidence": Fraction(support, antecedent_support),
        "lift": Fraction(support * SESSIONS, antecedent_support * item_support(consequent)),
        "score": first + second * (0.5 if antecedent else 1),
    }


def key_of(rule):
    return tuple(rule.antecedent), rule.consequent
