import re
from collections import Counter, defaultdict
from dataclasses import replace
from math import sqrt
from statistics import fmean

import pytest
from pytest import approx

from tests.evaluation.logs import HOUR, evaluated, parts, rows, split_of
from tests.evaluation.ratings import twin
from whyrec.errors import InputError
from whyrec.evaluation.contenders import CONTENDERS
from whyrec.evaluation.plan import Study
from whyrec.evaluation.settings import PROTOCOLS
from whyrec.methods.registry import METHODS
from whyrec.metrics.definitions import DEFINITIONS

FILTER = {"filter_users": 100, "filter_threshold": 0.1}


def lists_of(table):
    lists = defaultdict(list)
    for row in table.to_pylist():
        lists[row["session"]].append(row["item"])
    return lists


def test_the_baselines_rank_by_all_time_and_by_the_last_horizon(log):
    settings = {"cuts": 1, "horizon": "9h", "steps": 1}
    (fold,) = split_of(log, "time", **settings).folds
    past = [row for row in rows() if row[2] * 10**6 < fold.cut]
    overall = Counter(row[1] for row in past)
    recent = Counter(row[1] for row in past if row[2] >= max(row[2] for row in past) - 9 * HOUR)
    for name, counts in ("popular", overall), ("trending", recent):
        ranked = sorted(overall, key=lambda item: (-counts[item], -overall[item], item))
        _, table = evaluated(log, method=name, protocol="time", n=5, settings=settings)
        expected = {user: [item for item in ranked if item not in seen][:5] for user, seen in parts(fold)[1].items()}
        assert lists_of(table) == expected


@pytest.mark.parametrize(("method", "settings"), [("ar", {"k": 4}), ("popular", {}), ("trending", {})])
def test_auroc_equals_a_count_of_pairs_over_the_full_ranking(log, method, settings):
    _, histories, hidden = parts(split_of(log).folds[0])
    full = lists_of(evaluated(log, method=method, n=40, settings=settings)[1])

    def area(user):
        rank = defaultdict(lambda: 99, {item: place for place, item in enumerate(full[user])})
        others = {f"i{item}" for item in range(40)} - {*histories[user], *hidden[user]}
        return fmean(
            (rank[own] < rank[other]) + (rank[own] == rank[other]) / 2 for own in hidden[user] for other in others
        )

    (run,) = evaluated(log, method=method, n=2, settings=settings)[0].runs
    assert run.metrics["auroc"] == approx(fmean(map(area, hidden)))


def test_the_figures_of_ratings_equal_a_plain_reading_of_the_protocol(log):
    rating = {(user, item): value for user, item, _, value in rows()}
    errors, precisions, recalls = [], [], []
    for fold in split_of(log, "ratings", folds=2).folds:
        training, _, hidden = parts(fold)
        known = [{item: rating[user, item] for owner, item in training if owner == user} for user in hidden]
        for number, (user, items) in enumerate(hidden.items()):
            guesses = {item: guess for item in items if (guess := twin.slopeone(known, number, item)) == guess}
            errors += [min(max(guess, 1), 5) - rating[user, item] for item, guess in guesses.items()]
            listed = sorted(guesses, key=lambda item: (-round(guesses[item], 5), item))[:3]
            liked = {item for item in items if rating[user, item] >= fmean(rating[user, each] for each in items)}
            precisions.append(len(liked.intersection(listed)) / max(len(listed), 1))
            recalls.append(len(liked.intersection(listed)) / len(liked))
    (run,) = evaluated(log, method="slopeone", n=3, settings={"folds": 2})[0].runs
    precision, recall = fmean(precisions), fmean(recalls)
    expected = {
        "mae": fmean(map(abs, errors)),
        "rmse": sqrt(fmean(error**2 for error in errors)),
        "prediction_coverage": len(errors) / len(rating),
        "precision": precision,
        "recall": recall,
        "f1": 2 * precision * recall / (precision + recall),
    }
    assert {name: run.metrics[name] for name in expected} == approx(expected)


def test_lists_from_the_whole_catalog_leave_out_the_history_and_do_not_depend_on_blocks(log, monkeypatch):
    asked = {"method": "slopeone", "settings": {"folds": 1, "candidates": "all", "relevant_rating": 4}}
    _, histories, hidden = parts(split_of(log, "ratings", folds=1).folds[0])
    table = evaluated(log, **asked)[1]
    assert all(len(items) == 10 and not set(items) & set(histories[user]) for user, items in lists_of(table).items())
    liked = {(user, item) for user, item, _, rating in rows() if rating >= 4 and item in hidden[user]}
    assert all(row["relevant"] == ((row["session"], row["item"]) in liked) for row in table.to_pylist())
    monkeypatch.setattr("whyrec.evaluation.lists._PAIRS_PER_BLOCK", 1000)
    assert evaluated(log, **asked)[1].equals(table)


def test_flows_add_up_to_the_recommendations_and_their_hits(log):
    evaluation, table = evaluated(log, method="rudin", settings={"min_support": 4})
    into, out_of = Counter(), Counter()
    for flow in evaluation.runs[0].flows:
        into[flow.target] += flow.count
        out_of[flow.source] += flow.count
    assert out_of["recommendations"] == into["relevant"] + into["not relevant"] == len(table)
    assert into["relevant"] == sum(table["relevant"].to_pylist())
    lengths = Counter(map(len, table["antecedent"].to_pylist()))
    assert [into[node] for node in ("default rules", "1 condition", "2 conditions")] == [lengths[n] for n in range(3)]
    assert all(into[node] == out_of[node] for node in into.keys() & out_of)


def test_a_run_is_paired_with_each_other_run(log):
    ours, baseline = evaluated(log, method=["sr", "popular"], n=5)[0].runs
    test = next(test for test in ours.paired_tests if test.metric == "ndcg")
    assert (test.against, test.difference) == ("popular", ours.metrics["ndcg"] - baseline.metrics["ndcg"])
    assert test.interval[0] > 0 and test.p_value < 0.001


def test_one_refusal_does_not_stop_the_other_methods(log):
    evaluation, _ = evaluated(replace(log, order="none", time=None), method=["sr", "pcc", "trending", "ar"])
    reasons = {refusal.method: refusal.reason for refusal in evaluation.refused}
    assert [run.method for run in evaluation.runs] == ["ar"]
    assert "order" in reasons["sr"] and "protocol ratings" in reasons["pcc"] and "times" in reasons["trending"]
    assert (evaluation.runs[0].settings["history"], evaluation.runs[0].asked_settings) == ("all", {"history": 1})
    with pytest.raises(InputError, match="sr was refused"):
        evaluated(replace(log, order="none"), method="sr")


@pytest.mark.parametrize(
    ("protocol", "methods", "settings"),
    [
        ("paper", [*METHODS, "popular", "trending"], {"rudin.min_support": 3}),
        ("time", ["ar"], FILTER),
        ("ratings", ["funksvd", "slopeone", "pcc", "ar"], {"epochs": 1}),
        ("ratings", ["pcc"], {"folds": 1} | FILTER),
    ],
)
def test_each_setting_and_each_metric_has_a_sentence(log, protocol, methods, settings):
    runs = evaluated(log, method=methods, protocol=protocol, settings=settings)[0].runs
    assert [run.method for run in runs] == methods
    for run in runs:
        text = "\n".join(run.explanations)
        for name, field in [*PROTOCOLS[protocol].model_fields.items(), *CONTENDERS[run.method].model_fields.items()]:
            assert field.description and name in run.settings and re.search(rf"\b{name} = \S", text), name
        assert all(f"The metric {name} is " in text for name in run.metrics) and set(run.metrics) <= set(DEFINITIONS)
        assert all(line.startswith(f"{number}. ") for number, line in enumerate(run.explanations, 1))
        assert run.data.digest in run.explanations[1] and f"{run.metrics['ndcg']:.4f}" in run.explanations[11]
        assert "None" not in text and "ties go to" in text and f"numba {run.versions['numba']}" in text


def test_paper_alone_lets_a_rule_rest_on_one_session_and_a_methods_own_setting_wins():
    def settings(**asked):
        return [entry.contender.settings for entry in Study(method=["ar", "ibcf"], **asked).plan().entries]

    assert [each.min_antecedent_support for each in settings() + settings(protocol="time")] == [1, 1, 2, 2]
    assert [each.k for each in settings(settings={"ibcf.k": 7, "k": 3})] == [3, 7]


@pytest.mark.parametrize(
    ("asked", "reason"),
    [
        ({"method": "slopone"}, "Did you mean slopeone"),
        ({"method": "ar", "settings": {"hidden_shar": 0.1}}, "Did you mean hidden_share"),
        ({"method": "ar", "settings": {"horizon": "1h"}, "protocol": "paper"}, "protocol paper .* 'horizon'"),
        ({"method": "ar", "settings": {"ibcf.k": 5}}, "not among the methods"),
        ({"method": "mob", "settings": {"min_support": 0.01}}, "mob: min_support: .* count"),
        ({"n": 0}, "n: .* greater than or equal to 1"),
        ({"method": "ar", "grid": {"n": [1, 2]}}, "n changes the test"),
        ({"method": "ar", "grid": {"k": [1, 0]}}, "ar: k"),
        ({"method": "ar", "grid": {"k": list(range(1, 50)), "history": list(range(1, 50))}}, "2,401 points"),
        ({"method": "pcc", "grid": {"neighbours": [1]}, "settings": {"folds": 5}}, "folds = 1"),
        ({"metric": "ndgc"}, "Did you mean ndcg"),
    ],
)
def test_a_bad_request_is_refused_before_any_data_is_read(asked, reason):
    with pytest.raises(InputError, match=reason):
        Study(**asked).plan()
