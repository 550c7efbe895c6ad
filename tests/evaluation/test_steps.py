"""The protocol `time` replays a horizon's events, and no list sees those of its own step."""

from collections import Counter

import numpy as np

from tests.evaluation.logs import evaluated, parts, split_of
from tests.evaluation.test_experiment import lists_of
from tests.rfer.live.logs import log_of, rows

ROWS = rows(20, lifetime=1_800)
SETTINGS = {"cuts": 1, "horizon": "3h", "steps": 6}


def test_trending_counts_up_to_the_step_of_each_users_first_hidden_item():
    (fold,) = split_of(log_of(ROWS), "time", **SETTINGS).folds
    cut, (_, histories, hidden), expected = fold.cut // 10**6, parts(fold), {}
    supports = Counter(item for _, item in {row[:2] for row in ROWS if row[2] < cut})
    for user, items in hidden.items():
        first = min(time for who, item, time in ROWS if who == user and item in items)
        known = [row for row in ROWS if row[2] < cut + (first - cut) // 1_800 * 1_800]
        counts = Counter(item for _, item in {row[:2] for row in known if row[2] >= known[-1][2] - 3 * 3_600})
        ranked = sorted({*supports, *counts} - {*histories[user]}, key=lambda one: (-counts[one], -supports[one], one))
        expected[user] = ranked[:5]
    assert lists_of(evaluated(log_of(ROWS), method="trending", protocol="time", n=5, settings=SETTINGS)[1]) == expected


def test_blend_lists_newer_items_but_none_that_came_within_or_after_a_users_step():
    asked = {"method": "blend", "protocol": "time", "n": 5}
    settings = SETTINGS | {"fit_steps": 0}
    (stale, _), (live, table) = (evaluated(log_of(ROWS), **asked, settings=settings | {"steps": n}) for n in (1, 6))
    assert stale.runs[0].metrics["new_item_recall"] == 0
    assert live.runs[0].metrics["ndcg"] > 2 * stale.runs[0].metrics["ndcg"]
    assert table["rule"].null_count
    (fold,) = split_of(log_of(ROWS), "time", **SETTINGS).folds
    firsts = np.minimum.reduceat(fold.log.time[fold.hidden_rows.values], fold.hidden_rows.starts[:-1])
    due = dict(zip(fold.log.session.ids.take(fold.users).to_pylist(), firsts // 10**6, strict=True))
    born = {item: time for _, item, time in reversed(ROWS)}
    assert all(born[item] < due[user] for user, items in lists_of(table).items() for item in items)
