import numpy as np

from whyrec.metrics.comprehensibility import flows, rule_shares
from whyrec.miners.catalog import Catalog
from whyrec.rfer.index import build_index
from whyrec.rfer.rules import find_rules

# P and Q are popular, a and b long-tail.
ITEMS, IS_POPULAR = "PQab", np.array([True, True, False, False])
RULES = [("P", "Q"), ("a", "b"), ("Pa", "b"), ("PQ", "a"), ("", "P")]


def index():
    ones = np.ones(len(RULES), np.uint32)
    antecedents = np.int32([[*map(ITEMS.index, items), -1, -1][:2] for items, _ in RULES])
    consequents = np.uint32([ITEMS.index(item) for _, item in RULES])
    strengths = np.ones((len(RULES), 1), np.float32)
    return build_index(Catalog(list(ITEMS), ones[:4], 1, antecedents, consequents, ones, ones, strengths))


def test_shares_of_rules_equal_those_counted_by_hand():
    assert rule_shares(index(), IS_POPULAR) == {
        "rules": 5,
        "two_condition_rules": 2 / 5,
        "popular_consequent_rules": 2 / 5,
        "long_tail_rules": 2 / 5,
    }


def test_flows_follow_each_recommendation_to_its_relevance():
    built = index()
    causes = np.int32([find_rules(built, *rule).item() for rule in [RULES[0], *RULES]])
    assert flows(built, IS_POPULAR, causes, np.array([True, False, True, False, False, True])) == {
        ("recommendations", "1 condition"): 3,
        ("recommendations", "2 conditions"): 2,
        ("recommendations", "default rules"): 1,
        ("1 condition", "P->P"): 2,
        ("1 condition", "L->L"): 1,
        ("2 conditions", "L->L"): 1,
        ("2 conditions", "P->L"): 1,
        ("P->P", "relevant"): 1,
        ("P->P", "not relevant"): 1,
        ("L->L", "relevant"): 1,
        ("L->L", "not relevant"): 1,
        ("P->L", "not relevant"): 1,
        ("default rules", "relevant"): 1,
    }
