import pickle
import random

import numpy as np
import pytest

from tests.rfer.twin import Rule, catalog_of
from whyrec.miners.shards import MapShards
from whyrec.rfer import index as indexing
from whyrec.rfer import rules
from whyrec.rfer.index import Index, build_index


def listed(index):
    facts = rules.describe(index, np.arange(len(index)))
    return [
        (rules.antecedent_ids(index, antecedent), -score, -int(support), index.vocabulary[consequent])
        for antecedent, score, support, consequent in zip(
            facts.antecedents, facts.scores, facts.supports, facts.consequents, strict=True
        )
    ]


@pytest.mark.parametrize(("width", "item_count"), [(1, 3000), (2, 300), (4, 12)])
def test_a_large_catalog_is_sorted_by_antecedent_then_rank(width, item_count, monkeypatch):
    monkeypatch.setattr(indexing, "_RULES_PER_SHARD", 500)
    draw, vocabulary = random.Random(width), [f"{code:04}" for code in range(item_count)]
    drawn = {}
    for _ in range(12_000):
        later = draw.sample(vocabulary[4:], draw.randint(1, width))
        antecedent = [draw.choice(vocabulary[:4]), *later[1:]] if draw.random() < 0.9 else []
        score = float(np.float32(draw.choice([draw.gauss(0, 100), draw.randint(0, 3)])))
        rule = Rule(tuple(draw.sample(antecedent, len(antecedent))), later[0], (score,), draw.choice([1, 2, 70_000]))
        drawn[frozenset(antecedent), later[0]] = rule
    index = build_index(catalog_of(list(drawn.values()), vocabulary, width), MapShards(3))
    assert listed(index) == sorted(
        (sorted(r.antecedent), -r.strengths[0], -r.support, r.consequent) for r in drawn.values()
    )


RULES = [
    Rule(("a",), "c", (0.5,), 5),
    Rule(("b", "a"), "c", (0.75,), 9),
    Rule(("c",), "a", (0.25,)),
    Rule(("a", "c"), "b", (1,)),
]


def test_an_index_comes_back_whole_from_its_arrays_and_from_a_pickle():
    index = build_index(catalog_of(RULES, "abc", 2))
    for copy in Index.from_arrays(index.arrays()), pickle.loads(pickle.dumps(index)):
        assert (listed(copy), copy.session_count, copy.wording) == (listed(index), 100, index.wording)


def test_confidence_and_lift_come_from_the_counts():
    index = build_index(catalog_of(RULES, "abc", 2, item_supports=[20, 20, 25]))
    facts = rules.describe(index, [rules.find_rules(index, ["a", "b"], "c").item()])
    assert (facts.confidences[0], facts.lifts[0]) == (9 / 12, 3)


def test_a_rule_has_the_same_id_in_any_catalog_and_is_found_by_it():
    one, other = build_index(catalog_of(RULES, "abc", 2)), build_index(catalog_of(RULES[1:], "0abcd", 4))
    digests = rules.describe(one, np.arange(4)).ids
    assert rules.rule_ids(digests).to_pylist() == [rules.rule_id(digest) for digest in digests.tolist()]
    assert len(set(digests)) == 4
    wanted = rules.rule_id(int(digests[rules.find_rules(one, ["b", "a"], "c").item()]))
    assert rules.find_rule_by_id(other, wanted) == rules.find_rules(other, ["a", "b"], "c").item() == 0
    assert rules.find_rule_by_id(other, "0" * 12) is None and not len(rules.find_rules(other, ["a"], "c"))


def test_rules_between_two_items_run_either_way_and_with_other_conditions():
    index = build_index(catalog_of(RULES, "abc", 2))
    expected = sorted(rules.find_rules(index, rule.antecedent, rule.consequent).item() for rule in RULES[:3])
    assert rules.rules_between(index, "a", "c").tolist() == expected
