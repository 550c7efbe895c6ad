import numpy as np
import pytest
from pytest import approx

from tests.evaluation.ratings import twin
from tests.metrics.lists import ragged
from whyrec.errors import InputError
from whyrec.evaluation.ratings import kernels
from whyrec.evaluation.ratings.predictors import PREDICTORS


def predictions(name, ratings, items=15, seed=0, **settings):
    """For each pair that has no rating. The last item has none at all."""
    asked = [[item for item in range(items) if item not in own] for own in ratings]
    predictor = PREDICTORS[name]
    predict = predictor.fit(twin.matrix(ratings), items, predictor.settings(**settings), seed)
    pairs = [(user, item) for user, wanted in enumerate(asked) for item in wanted]
    return dict(zip(pairs, predict(ragged(asked)), strict=True))


def test_slopeone_weights_each_deviation_by_its_users():
    ratings = [{0: 5, 1: 3, 2: 2}, {0: 3, 1: 4}, {1: 2, 2: 5}]
    assert predictions("slopeone", ratings, items=3)[2, 0] == approx((2 * (2 + 0.5) + 1 * (5 + 3)) / 3)


@pytest.mark.parametrize("items", [14, 300])
def test_slopeone_equals_its_definition(items):
    ratings = twin.drawn(0, items=items)
    found = predictions("slopeone", ratings, items + 1)
    assert found == approx({pair: twin.slopeone(ratings, *pair) for pair in found}, nan_ok=True)


@pytest.mark.parametrize(
    ("seed", "neighbours", "min_overlap"), [(0, 100, 3), (1, 2, 3), (2, 1, 1), (3, 4, 2), (9, 3, 1)]
)
def test_pcc_equals_its_definition(seed, neighbours, min_overlap):
    ratings = twin.drawn(seed, items=14 + 10 * seed)
    found = predictions("pcc", ratings, 15 + 10 * seed, neighbours=neighbours, min_overlap=min_overlap)
    assert found == approx({pair: twin.pcc(ratings, *pair, neighbours, min_overlap) for pair in found}, nan_ok=True)
    assert not np.isnan(list(found.values())).all()


def test_an_epoch_of_funksvd_equals_plain_gradient_descent():
    triples = [(user, item, rating) for user, own in enumerate(twin.drawn(0)) for item, rating in own.items()]
    users, items, ratings = map(np.int32, zip(*triples, strict=True))
    draw = np.random.default_rng(0)
    ours = draw.random((3, 25)), draw.random((3, 14))
    theirs = [factors.copy() for factors in ours]
    residuals = ratings - kernels.dot_products(*ours, users, items)
    for _ in range(2):
        kernels.funksvd_epoch(*ours, users, items, residuals, 0.01, 0.02)
        twin.funksvd_epoch(*theirs, triples, 0.01, 0.02)
    assert np.hstack(ours) == approx(np.hstack(theirs))


def test_funksvd_recovers_a_product_and_knows_nothing_of_an_unrated_item():
    truth = np.outer(np.linspace(1, 2, 20), np.linspace(1, 2.5, 14))
    ratings = [{item: row[item] for item in range(14) if (user + item) % 5} for user, row in enumerate(truth)]
    found = predictions("funksvd", ratings, factors=2, epochs=300, regularization=0)
    assert found == approx(
        {(user, item): truth[user, item] if item < 14 else np.nan for user, item in found}, abs=0.1, nan_ok=True
    )


def test_funksvd_refuses_a_rate_at_which_it_diverges():
    with pytest.raises(InputError, match="lower learning_rate"):
        predictions("funksvd", twin.drawn(0), learning_rate=1)
