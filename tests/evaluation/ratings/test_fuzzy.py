import pytest
from pytest import approx

from tests.evaluation.ratings import twin
from whyrec.evaluation.ratings import kernels
from whyrec.evaluation.ratings.fuzzy import FilterSettings, judge_users
from whyrec.miners.shards import MapShards


@pytest.mark.parametrize(("penalty", "degree"), [(1.0, 22), (2.0, 19)])
def test_the_papers_example(penalty, degree):
    ratings = twin.matrix([dict(enumerate([3, 4, 2, 5, 1])), dict(enumerate([3, 2, 2, 5, 2]))])
    assert kernels.matching_degrees(ratings, ratings.transposed(5), 0, 5.0, penalty, False)[1] == degree


@pytest.mark.parametrize(("relativity", "threshold"), [("sum", 0.35), ("avg", 0.5)])
def test_the_kept_users_equal_the_definition(relativity, threshold):
    ratings = twin.drawn(0, users=270)  # two shards
    settings = FilterSettings(filter_penalty=1.6, filter_relativity=relativity, filter_threshold=threshold)
    verdict = judge_users(twin.matrix(ratings), 14, 5.0, settings, MapShards(2))
    highs, low, high = twin.mean_highs(ratings, 5, 1.6, relativity == "avg")
    assert (verdict.low, verdict.high) == approx((low, high))
    assert verdict.is_kept.tolist() == [value >= threshold for value in highs]
    assert 0 < verdict.is_kept.sum() < len(ratings)


def test_all_are_kept_when_all_pairs_agree_alike():
    settings = FilterSettings(filter_penalty=0.1, filter_threshold=1)
    assert judge_users(twin.matrix([{0: 3, 1: 4}] * 7), 2, 4.7, settings, MapShards(1)).is_kept.all()
