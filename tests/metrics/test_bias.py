import random
from itertools import combinations
from math import log, sqrt
from statistics import fmean

from pytest import approx

from tests.metrics.lists import ragged, values
from whyrec.metrics.bias import Popularity, calibration, diversity, item_coverage, popularity_bias
from whyrec.miners.shards import MapShards

# Supports 4, 3, 1, 1, 1 and 0: the first three items cover exactly 80%.
TRAINING = Popularity(ragged([[0, 1, 2], [0, 1, 3], [0, 1], [0, 4]]), item_count=6)


def test_popular_items_are_the_shortest_prefix_that_covers_four_fifths():
    assert TRAINING.is_popular.tolist() == [True, True, True, False, False, False]


def test_popularity_figures_equal_those_worked_by_hand():
    lists = ragged([[0, 3], [], [1, 3, 4, 5]])
    assert values(popularity_bias(lists, TRAINING)) == {
        "aplt": (1 / 2 + 3 / 4) / 2,
        "average_popularity": (5 / 2 + 5 / 4) / 2,
    }
    assert item_coverage(lists, TRAINING) == 4 / 5


def test_diversity_equals_its_definition():
    draw = random.Random(1)
    sessions = [draw.sample(range(200), draw.choice([2, 3, 40])) for _ in range(60)]
    lists = [draw.sample(range(200), draw.randint(0, 6)) for _ in range(50)]
    holders = [{number for number, items in enumerate(sessions) if item in items} for item in range(200)]

    def distance(one, other):
        return 1 - len(holders[one] & holders[other]) / sqrt(len(holders[one]) * len(holders[other]) or 1)

    expected = fmean(fmean(distance(*pair) for pair in combinations(items, 2)) for items in lists if len(items) > 1)
    assert diversity(ragged(lists), Popularity(ragged(sessions), 200), MapShards(2)).estimate().value == approx(
        expected
    )


def test_calibration_goes_by_popularity_where_there_are_no_categories():
    found = calibration(ragged([[0, 3], [0]]), ragged([[1], [1, 2]]), TRAINING, None).estimate().value
    assert found == approx((0.5 * log(0.5 / 0.995) + 0.5 * log(0.5 / 0.005) + 0) / 2)


def test_an_item_shares_its_weight_among_its_categories():
    categories = ragged([[0, 1], [0], [1], [2], [2], [2]])
    found = calibration(ragged([[0], [0]]), ragged([[1, 2], [3]]), TRAINING, categories).estimate().value
    assert found == approx((0 + log(100)) / 2)
