"""Changing only what is hidden changes no list, no score and no tuned setting."""

import random

import pytest

from tests.evaluation.logs import evaluated, log_of, parts, rows, split_of
from whyrec.methods.registry import METHODS

GRID = {"ibcf.k": [1, 3, 200], "ar.min_confidence": [0, 0.3]}


def assert_same_lists(before, after, **asked):
    (first, first_lists), (second, second_lists) = (evaluated(log_of(each), **asked) for each in (before, after))
    assert not first.refused and len(first_lists)
    assert first_lists.drop_columns("relevant").equals(second_lists.drop_columns("relevant"))
    assert [(run.tuning, run.curve) for run in first.runs] == [(run.tuning, run.curve) for run in second.runs]
    assert any(run.tuning for run in first.runs)
    assert all(one.metrics["ndcg"] != other.metrics["ndcg"] for one, other in zip(first.runs, second.runs, strict=True))


@pytest.mark.parametrize(("protocol", "settings"), [("paper", {}), ("time", {"cuts": 1, "steps": 1})])
def test_hidden_items_reach_neither_training_nor_tuning(protocol, settings):
    _, histories, hidden = parts(split_of(log_of(rows()), protocol, **settings).folds[0])
    draw, others = random.Random(0), {}
    for user, items in hidden.items():
        unused = [f"i{item}" for item in range(40) if f"i{item}" not in histories[user] + items]
        others |= dict(zip([(user, item) for item in items], draw.sample(unused, len(items)), strict=True))
    changed = [(user, others.get((user, item), item), time, rating) for user, item, time, rating in rows()]
    settings = settings | {"rudin.min_support": 3}
    assert_same_lists(
        rows(), changed, method=[*METHODS, "popular", "trending"], protocol=protocol, settings=settings, grid=GRID
    )


@pytest.mark.parametrize("candidates", ["test", "all"])
def test_hidden_ratings_reach_neither_training_nor_tuning(candidates):
    _, _, hidden = parts(split_of(log_of(rows()), "ratings", folds=1).folds[0])
    changed = [
        (user, item, time, 6 - rating if item in hidden[user] else rating) for user, item, time, rating in rows()
    ]
    assert_same_lists(
        rows(),
        changed,
        method=["funksvd", "slopeone", "pcc", "ibcf"],
        protocol="ratings",
        settings={"candidates": candidates, "factors": 3},
        grid={"neighbours": [2, 50], "epochs": [1, 20]},
    )
