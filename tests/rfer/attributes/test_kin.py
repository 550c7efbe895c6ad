from dataclasses import replace

import numpy as np
import pytest

from tests.rfer.attributes.shop import BRANDS, ITEMS, trained, twin_scores
from whyrec.items import ItemDetails
from whyrec.miners.blend.attributes.expansion import BUDGET, MOST_MEMBERS
from whyrec.rfer.attributes.kin import Kin
from whyrec.rfer.attributes.matches import AttributeMatcher
from whyrec.rfer.index import Index
from whyrec.rfer.retrieval import Filters, Histories


@pytest.fixture
def coded():
    """The shop's items by code, with those that never sold after the others."""
    codes = trained().index.codes
    return list(enumerate(sorted(ITEMS, key=lambda details: (details.item not in codes, details.item))))


def additions(kin, history):
    profiles = Histories(np.array([0, len(history)]), np.array(history, np.int32)).profiles(kin.index, 50)
    return AttributeMatcher(kin, Filters(np.ones(len(kin.gains), np.bool_))).additions(profiles)


def test_additions_are_those_of_the_formula(coded):
    kin, random = Kin(Index.from_arrays(trained().index.arrays()), coded), np.random.default_rng(0)
    assert len(coded) > len(kin.index.vocabulary)
    for length in 0, 1, 4, 12, 30:
        # The last code is an item that never sold.
        history = random.permutation(
            [*random.choice(len(coded) - 1, length, replace=False), -1, len(coded) - 1]
        ).tolist()
        _, items, values = additions(kin, history)
        expected = np.zeros(len(kin.gains))
        for item, parts in twin_scores(kin, history).items():
            expected[item] = sum(parts.values())
        assert expected.any()
        assert np.bincount(items, values, len(expected)) == pytest.approx(expected, rel=1e-4)


def test_changes_one_by_one_end_where_a_new_start_does(coded):
    kin, random, details = Kin(trained().index, coded), np.random.default_rng(0), dict(coded)
    crowd = {len(details) + n: ItemDetails(f"n{n}", attributes={"brand": "Regency"}) for n in range(MOST_MEMBERS + 20)}
    kin.update(crowd.items())
    details |= crowd
    for _ in range(400):
        code = min(int(random.integers(len(details) * 1.3)), len(details))
        changed = {"attributes": {"brand": BRANDS[random.integers(3)]}, "available": bool(random.random() < 0.8)}
        details[code] = replace(details.get(code, ItemDetails(f"later{code}", "Red mug")), **changed)
        kin.update([(code, details[code])])
    anew = Kin(kin.index, details.items())
    rows = range(2 * len(kin.rules.values))
    assert [kin.members[row].tolist() for row in rows] == [anew.members[row].tolist() for row in rows]
    assert (kin.gains[: len(details)] == anew.gains[: len(details)]).all()
    listed = {item for row in rows for item in kin.members[row].tolist()}
    assert listed.isdisjoint(code for code, each in details.items() if each.available is False)


def test_a_crowded_value_costs_a_history_no_more_than_the_budget(coded):
    crowd = [replace(ITEMS[number % len(ITEMS)], item=f"n{number}") for number in range(10_000)]
    kin = Kin(trained().index, [*coded, *enumerate(crowd, len(coded))])
    assert BUDGET / 4 < len(additions(kin, list(range(20))).items) <= BUDGET


def test_new_items_with_the_same_values_rank_alike_whatever_their_order(coded):
    def ranked(names):
        twins = [replace(ITEMS[0], item=name) for name in names]
        kin = Kin(trained().index, [*coded, *enumerate(twins, len(coded))])
        scores = np.bincount(*additions(kin, [0])[1:], len(kin.gains))[len(coded) :]
        return [names[place] for place in np.argsort(-scores[: len(names)], kind="stable")]

    names = [f"n{number}" for number in range(8)]
    assert ranked(names) == ranked(names[::-1]) != names
