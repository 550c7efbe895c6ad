import random
from math import log2, nan
from statistics import fmean

import numpy as np
import pytest
import pytrec_eval
from pytest import approx

from tests.metrics.lists import ragged, values
from whyrec.metrics.accuracy import auroc, ranking_accuracy, rating_errors


def test_figures_equal_those_worked_by_hand():
    # The first user has hits at ranks 2 and 4, and misses one item. The second has a list of two, with a hit at rank 1.
    found = values(ranking_accuracy(ragged([[9, 1, 8, 2], [5, 6]]), ragged([[1, 2, 3], [5]]), n=4))
    assert found == approx(
        {
            "ndcg": ((1 / log2(3) + 1 / log2(5)) / (1 + 1 / log2(3) + 1 / 2) + 1) / 2,
            "recall": (2 / 3 + 1) / 2,
            "precision": (2 / 4 + 1 / 4) / 2,
            "list_precision": 1 / 2,
            "hit_rate": 1,
            "mrr": (1 / 2 + 1) / 2,
            "map": ((1 / 2 + 2 / 4) / 3 + 1) / 2,
            "user_coverage": 1,
        }
    )


@pytest.mark.parametrize("n", [1, 3, 20, 50])
def test_a_perfect_list_longer_than_n_scores_exactly_one(n):
    found = values(ranking_accuracy(ragged([range(60)]), ragged([range(60)]), n))
    assert (found["ndcg"], found["map"], found["precision"]) == (1, 1, 1)


def test_an_empty_list_scores_zero_and_still_counts():
    found = values(ranking_accuracy(ragged([[1], []]), ragged([[1], [2]]), n=5))
    assert (found["recall"], found["user_coverage"], found["ndcg"], found["list_precision"]) == (0.5, 0.5, 0.5, 1)


def test_figures_equal_trec_eval_on_the_same_lists():
    draw, n = random.Random(0), 10
    lists = [draw.sample(range(40), draw.randint(1, n)) for _ in range(300)]
    relevant = [draw.sample(range(40), draw.randint(1, 15)) for _ in lists]
    judge = pytrec_eval.RelevanceEvaluator(
        {str(user): {str(item): 1 for item in items} for user, items in enumerate(relevant)},
        {"ndcg_cut.10", "recall.10", "P.10", "recip_rank", "map_cut.10", "success.10"},
    )
    theirs = judge.evaluate(
        {str(user): {str(item): -rank for rank, item in enumerate(items)} for user, items in enumerate(lists)}
    )
    ours = values(ranking_accuracy(ragged(lists), ragged(relevant), n))
    names = {"ndcg": "ndcg_cut_10", "recall": "recall_10", "precision": "P_10", "mrr": "recip_rank"}
    for name, measure in (names | {"hit_rate": "success_10"}).items():
        assert ours[name] == approx(fmean(user[measure] for user in theirs.values()))
    # trec_eval divides by all relevant items, also when a list of n cannot hold them.
    scales = [len(items) / min(len(items), n) for items in relevant]
    assert ours["map"] == approx(fmean(theirs[str(user)]["map_cut_10"] * scale for user, scale in enumerate(scales)))


def test_auroc_counts_pairs_and_ties_unscored_items_last():
    # The ranking is o h o, and one hidden and two other items have no score: the hidden ones win 3 and 2 halves of 8.
    assert auroc(ragged([[1, -1]]), np.array([3]), np.array([4])).estimate().value == 4 / 8
    assert auroc(ragged([[0, 1]]), np.array([3]), np.array([4])).estimate().value == 1


def test_rating_errors_leave_out_missing_predictions_and_say_how_many():
    ratings, predictions = np.float32([5, 3, 1, 4]), np.array([4, nan, 3, 4])
    found = values(rating_errors(ragged([[0, 1, 2], [0]]), ratings, predictions))
    assert found == approx({"mae": 3 / 3, "mse": 5 / 3, "prediction_coverage": 3 / 4})
