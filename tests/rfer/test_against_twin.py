"""Every strategy and filter, against the definition. Strengths are eighths, so that sums are exact and ties common."""

import random
from itertools import combinations, product
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.rfer import twin
from whyrec.miners.shards import MapShards
from whyrec.rfer import retrieval, rules
from whyrec.rfer.index import build_index
from whyrec.rfer.retrieval import Filters, Histories, Retriever, recommend
from whyrec.rfer.strategy import Strategy

STRATEGIES = [
    Strategy(history=history, ranking=ranking, default_rules=default_rules)
    for history, ranking, default_rules in product(
        ["all", "rule", 1, 3], ["best", "longest", "sum"], ["off", "complete", "add"]
    )
]
seeds = st.integers(0, 2**32)


def case(seed, filtered=True):
    draw = random.Random(seed)
    vocabulary, width = "abcdefghi"[: draw.randint(2, 9)], draw.randint(1, 4)
    weights = draw.choice(
        [[[1]], [[1]], [[1, 0.5, 0.25]], [[1, 0.5], [0.25, 2]], [[1, 0], [0.5, 1], [2, -1], [0, 1]], [[1], [2]] * 3]
    )
    density = draw.choice([0.05, 0.3, 0.9])
    catalog = [
        twin.Rule(
            tuple(draw.sample(antecedent, size)),
            item,
            tuple(draw.randint(-1, 6) / 8 for _ in weights),
            draw.randint(1, 3),
        )
        for size in range(width + 1)
        for antecedent in combinations(vocabulary, size)
        for item in vocabulary
        if item not in antecedent and draw.random() < (density if size else 0.8)
    ]
    draw.shuffle(catalog)
    index = build_index(twin.catalog_of(catalog, vocabulary, width, weights))

    def sometimes(value, otherwise=None):
        return value if filtered and draw.random() < 0.3 else otherwise

    options = {
        "allowed": sometimes({item for item in vocabulary if draw.random() < 0.7}),
        "blocked": sometimes({rule for rule in catalog if draw.random() < 0.3}, ()),
        "allow_seen": sometimes(True, False),
        "min_score": sometimes(draw.randint(0, 6) / 8),
        "min_support": sometimes(2, 0),
        "fill": sometimes(draw.sample(vocabulary, len(vocabulary)), []),
    }
    filters = Filters(
        None if options["allowed"] is None else np.array([item in options["allowed"] for item in vocabulary]),
        np.array(
            sorted(rules.find_rules(index, rule.antecedent, rule.consequent).item() for rule in options["blocked"]),
            np.int64,
        ),
        options["allow_seen"],
        options["min_score"],
        options["min_support"],
    )

    def expected(history, strategy, **changes):
        window = {"all": None, "rule": width}.get(strategy.history, strategy.history)
        return twin.ranking(catalog, weights, history, window, strategy, **options | changes)

    return SimpleNamespace(
        index=index,
        filters=filters,
        fill=np.array([index.codes[item] for item in options["fill"]], np.int32),
        histories=[draw.choices(vocabulary + "XY", k=draw.randint(0, 8)) for _ in range(4)],
        n=draw.randint(1, 6),
        expected=expected,
        strategy=draw.choice(STRATEGIES),
    )


def entries(index, lists, row):
    found = []
    for rank in range(lists.lengths[row]):
        numbers = [number for number in lists.reasons[row, rank] if number >= 0]
        facts = rules.describe(index, numbers)
        assert all(facts.consequents == lists.items[row, rank])
        antecedents = [rules.antecedent_ids(index, codes) for codes in facts.antecedents]
        because = list(zip(antecedents, lists.contributions[row, rank].tolist(), strict=False))
        found.append(
            (index.vocabulary[lists.items[row, rank]], lists.scores[row, rank], lists.by_rule[row, rank], because)
        )
    return found


@pytest.mark.parametrize("threads", [1, 3])
@given(seed=seeds)
def test_lists_and_reasons_equal_the_definition(threads, seed):
    this = case(seed + threads)
    histories = Histories.of(this.index, this.histories)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(retrieval, "_ITEMS_PER_SHARD", 3)
        for strategy in STRATEGIES:
            shards = MapShards(threads) if threads > 1 else None
            lists = recommend(this.index, histories, strategy, this.n, this.filters, this.fill, 3, shards)
            for row, history in enumerate(this.histories):
                expected = [found._replace(because=found.because[:3]) for found in this.expected(history, strategy)]
                assert entries(this.index, lists, row) == expected[: this.n]


@given(seed=seeds)
def test_ranks_are_places_in_the_full_ranking(seed):
    this = case(seed, filtered=False)
    asked = np.arange(-1, len(this.index.vocabulary), dtype=np.int32)
    for strategy, history in product(STRATEGIES, this.histories[:2]):
        places, scored = Retriever(this.index, strategy).ranks(
            Histories.of(this.index, [history]), np.array([0, len(asked)]), asked
        )
        order = [found.item for found in this.expected(history, strategy)]
        assert scored.tolist() == [len(order)]
        assert places.tolist() == [-1] + [order.index(item) if item in order else -1 for item in this.index.vocabulary]


@pytest.mark.parametrize("round_", range(3))
@given(seed=seeds)
def test_an_items_matches_hold_every_rule_that_counted(round_, seed):
    this = case(seed * 3 + round_)
    retriever = Retriever(this.index, this.strategy, this.filters._replace(min_score=None))
    for history in this.histories[:2]:
        for found in this.expected(history, this.strategy, fill=(), min_score=None):
            matches = retriever.matches(Histories.of(this.index, [history]), this.index.codes[found.item])
            counted = [match for match in matches if not match.ignored]
            facts = rules.describe(this.index, [match.rule for match in counted])
            antecedents = [rules.antecedent_ids(this.index, codes) for codes in facts.antecedents]
            contributions = [match.contribution for match in counted]
            assert sorted(zip(antecedents, contributions, strict=True)) == sorted(found.because)
