from hypothesis import given
from hypothesis import strategies as st

from tests.model.browsing.catalogs import ITEMS, key_of, measures, named_index, random_rules
from whyrec.model.browsing.comparison import compare

versions = st.tuples(st.integers(0, 3), st.sets(st.sampled_from(ITEMS), min_size=4).map(sorted), st.integers(1, 3))


@given(versions, versions)
def test_rules_are_matched_by_their_items_whatever_the_vocabularies_and_sizes(first, second):
    old, new = random_rules(*first), random_rules(*second)
    indexes = named_index(old, *first[1:]).index, named_index(new, *second[1:]).index
    both = old.keys() & new.keys()
    changed = {
        key
        for key in both
        if old[key][:2] != new[key][:2] or measures(old, key)["score"] != measures(new, key)["score"]
    }

    found = compare(*indexes, limit=1000)

    assert {key_of(rule) for rule in found.gained} == new.keys() - both
    assert {key_of(rule) for rule in found.lost} == old.keys() - both
    assert {key_of(pair.new): (pair.old.support, pair.new.support) for pair in found.changed} == {
        key: (old[key][0], new[key][0]) for key in changed
    }
    assert all(pair.old.rule == pair.new.rule for pair in found.changed)
    assert found.counts.model_dump() == {
        "gained": len(new) - len(both),
        "lost": len(old) - len(both),
        "changed": len(changed),
        "unchanged": len(both) - len(changed),
    }
    best_supports = sorted((old[key][0] for key in old.keys() - both), reverse=True)[:3]
    assert [rule.support for rule in compare(*indexes, limit=3).lost] == best_supports
