import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.model.browsing.catalogs import ITEMS, TITLES, key_of, measures, named_index, random_rules
from whyrec.errors import InputError
from whyrec.model.browsing.neighbourhood import neighbourhood
from whyrec.model.browsing.pages import page, sample
from whyrec.model.browsing.query import RuleQuery
from whyrec.model.browsing.rows import export

CONDITIONS = {"any": {0, 1, 2}, "none": {0}, "some": {1, 2}, "one": {1}, "several": {2}}
queries = st.fixed_dictionaries(
    {"sort": st.sampled_from(["score", "support", "confidence", "lift"]), "ascending": st.booleans()},
    optional={
        "item": st.sampled_from([None, *ITEMS, "unknown"]),
        "search": st.sampled_from(["", "cup", "CUP red", "éclair", "7", "%"]),
        "side": st.sampled_from(["either", "antecedent", "consequent"]),
        "conditions": st.sampled_from(list(CONDITIONS)),
        "min_support": st.integers(0, 3),
        "min_confidence": st.sampled_from([0, 0.25, 0.5]),
        "min_lift": st.sampled_from([0, 1, 1.5]),
    },
).map(RuleQuery.model_validate)


def selected(rules, query):
    """The keys of the matching rules, in the catalog's order."""

    def passes(key):
        antecedent, consequent = key
        items = {"either": [*antecedent, consequent], "antecedent": antecedent, "consequent": [consequent]}[query.side]
        texts = [f"{TITLES.get(item, '')} {item}".lower() for item in items]
        values = measures(rules, key)
        return (
            query.item in [None, *items]
            and (not query.search or any(all(word in text for word in query.search.lower().split()) for text in texts))
            and len(antecedent) in CONDITIONS[query.conditions]
            and all(values[name] >= getattr(query, f"min_{name}") for name in ("support", "confidence", "lift"))
        )

    return sorted(filter(passes, rules), key=lambda key: (key[0], -measures(rules, key)["score"], -rules[key][0], key))


@settings(max_examples=150)
@given(st.integers(0, 20), queries, st.integers(2, 9))
def test_paging_either_way_gives_every_matching_rule_once_in_order(seed, query, limit):
    rules = random_rules(seed)
    named = named_index(rules)
    sign = 1 if query.ascending else -1
    expected = sorted(selected(rules, query), key=lambda key: sign * measures(rules, key)[query.sort])

    pages = [page(named, query, limit)]
    while not pages[-1].is_last:
        pages.append(page(named, query, limit, pages[-1].numbers[-1]))

    assert [key_of(rule) for one in pages for rule in one.rules] == expected
    assert [(one.offset, one.total) for one in pages] == [(n * limit, len(expected)) for n in range(len(pages))]
    assert [page(named, query, limit, one.numbers[0], backwards=True) for one in pages[1:]] == pages[:-1]


@given(st.integers(0, 20), queries)
def test_an_export_holds_the_matching_rules_with_their_measures(seed, query):
    rules = random_rules(seed)
    table = export(named_index(rules), query).read_all()

    assert table.column_names == [
        "rule",
        "antecedent",
        "consequent",
        "support",
        "confidence",
        "lift",
        "score",
        "kind",
        "event",
        "earlier",
    ]
    assert [(tuple(row["antecedent"]), row["consequent"]) for row in table.to_pylist()] == selected(rules, query)
    for row, key in zip(table.to_pylist(), selected(rules, query), strict=True):
        for name, value in measures(rules, key).items():
            assert row[name] == pytest.approx(float(value))


def test_a_sample_is_drawn_from_all_matching_rules_and_repeats():
    rules, query = random_rules(1), RuleQuery(min_support=2)
    named, expected = named_index(rules), selected(rules, query)

    some = sample(named, query, len(expected), 12)
    places = [expected.index(key_of(rule)) for rule in some]

    assert len(set(places)) == 12 and min(places) < len(expected) / 2 < max(places)
    assert some == sample(named, query, len(expected), 12)
    assert [key_of(rule) for rule in sample(named, query, len(expected), 1000)] == expected


@pytest.mark.parametrize("edge", [-1, 10_000])
def test_an_edge_outside_the_catalog_is_refused(edge):
    with pytest.raises(InputError, match="first page"):
        page(named_index(random_rules(1)), RuleQuery(), 5, edge)


def test_a_neighbourhood_has_each_neighbour_once_by_its_best_rule():
    supports = {(("7",), "x"): 1, (("7", "NA"), "x"): 3, (("é",), "x"): 2, (("x",), "007"): 1, (("NA", "x"), "é"): 2}
    rules = {key: (support, 4, (support / 8, 0)) for key, support in (supports | {(("7",), "NA"): 4}).items()}

    found = neighbourhood(named_index(rules), "x", RuleQuery(sort="lift", ascending=True), size=2)

    assert [(item, rule.support) for item, rule in found.sources.items()] == [("7", 3), ("NA", 3)]
    assert [(item, rule.support) for item, rule in found.targets.items()] == [("é", 2), ("007", 1)]


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("cup", ["NA", "7"]),
        ("7", ["7", "007"]),
        ("éclair", ["é"]),
        ("Tin", ["x", "é"]),
        ("CUP  Red", ["7"]),
        ("saucer", []),
        (".*", []),
    ],
)
def test_items_are_found_by_words_with_an_exact_id_or_title_first_and_then_by_popularity(text, items):
    assert named_index(random_rules(1)).search(text, 5) == items
