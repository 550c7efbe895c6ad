from contextlib import suppress

import pytest
from distributed import LocalCluster, get_worker

from tests.evaluation.logs import evaluated, parts, split_of
from whyrec.evaluation import tuning
from whyrec.evaluation.protocols import validation_split
from whyrec.methods import training
from whyrec.miners.shards import MapShards


def test_each_trial_equals_an_evaluation_of_the_training_data_and_the_best_is_tested(log):
    grid = {"k": [1, 5], "min_confidence": [0.4, 0]}
    (run,) = evaluated(log, method="ibcf", grid=grid)[0].runs
    inner, no_minimum = split_of(log).folds[0].training(), {"min_item_interactions": 1}
    for trial in run.tuning.trials:
        (alone,) = evaluated(inner, method="ibcf", settings=trial.settings | no_minimum)[0].runs
        assert trial.metrics.items() <= alone.metrics.items()
    assert len(run.tuning.trials) == 4
    assert run.tuning.best == max(run.tuning.trials, key=lambda trial: trial.metrics["ndcg"]).settings
    assert run.metrics == evaluated(log, method="ibcf", settings=run.tuning.best)[0].runs[0].metrics


def test_a_metric_that_is_better_low_is_minimised(log):
    (run,) = evaluated(log, method="ar", grid={"k": [3, 1, 2]}, metric="rules")[0].runs
    assert run.tuning.best == {"k": 1}


def test_a_refused_point_does_not_stop_the_grid(log):
    (run,) = evaluated(log, method="rudin", settings={"max_rules": 500}, grid={"min_support": [1, 10]})[0].runs
    assert "min_support" in run.tuning.trials[0].refused and run.tuning.best == {"min_support": 10}


@pytest.mark.parametrize("protocol", ["paper", "time", "ratings"])
def test_validation_reads_only_training_rows(log, protocol):
    split = split_of(log, protocol, **({"folds": 1} if protocol == "ratings" else {}))
    inner = validation_split(split).log
    used = set(zip(inner.session.decode().to_pylist(), inner.item.decode().to_pylist(), strict=True))
    assert all(used <= set(parts(fold)[0]) for fold in split.folds)


@pytest.mark.parametrize(
    ("method", "settings", "mines_once"),
    [
        ("ar", {}, True),
        ("sr", {}, True),
        ("ibcf", {}, True),
        ("mob", {}, True),
        ("rudin", {"min_support": 3}, True),
        ("lin", {}, False),
        ("ibcf", {"default_rules": "complete"}, False),
    ],
)
def test_a_curve_equals_separate_runs_and_mines_once_where_it_can(log, monkeypatch, method, settings, mines_once):
    calls, mine = [], training.mine
    monkeypatch.setattr(training, "mine", lambda *arguments: calls.append(1) or mine(*arguments))
    (run,) = evaluated(log, method=method, settings=settings, curve=True)[0].runs
    assert len(calls) == 1 + (1 if mines_once else len(run.curve))
    point = next(point for point in run.curve if point.min_confidence == 0.3)
    (alone,) = evaluated(log, method=method, settings=settings | {"min_confidence": 0.3})[0].runs
    assert point.model_dump(exclude={"min_confidence"}).items() <= alone.metrics.items()
    assert run.curve[0].rules != point.rules


def test_a_grid_runs_on_a_cluster_with_the_same_figures(log, monkeypatch):
    asked = {"method": "ar", "grid": {"k": [1, 2, 3], "min_confidence": [0, 0.2]}}
    (local,), workers, answers = evaluated(log, **asked)[0].runs, [], tuning._answers

    def noting_the_worker(*arguments):
        with suppress(ValueError):
            workers.append(get_worker().name)
        return answers(*arguments)

    monkeypatch.setattr(tuning, "_answers", noting_the_worker)
    options = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **options) as cluster:
        (sent,) = evaluated(log, MapShards(2, cluster.scheduler_address), **asked)[0].runs
    assert len(workers) == 3 and (sent.tuning, sent.metrics) == (local.tuning, local.metrics)
