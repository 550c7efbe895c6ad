"""Runs are compared only where they took the same test, and each with its own data."""

import json
import time

import numpy as np
import pytest
from numba.core.compiler_lock import global_compiler_lock

from tests.evaluation.logs import evaluated, rows, write
from whyrec.dashboard.comparison import side_by_side
from whyrec.dashboard.report import write_report
from whyrec.evaluation import clock
from whyrec.evaluation.bench import Bench
from whyrec.evaluation.conclusion import conclusion
from whyrec.evaluation.diff import RunResult, diff
from whyrec.evaluation.plan import Study
from whyrec.evaluation.source import Data
from whyrec.methods import training
from whyrec.miners.shards import MapShards


def results_of(log, **asked):
    return Bench(Data.of(log, "file", "log"), Study(**asked).plan(), MapShards(1)).evaluate().results


def page(results, tmp_path):
    write_report(results, tmp_path / "report.html")
    return (tmp_path / "report.html").read_text()


def test_a_page_shows_the_test_between_its_own_runs_and_no_other(log, tmp_path):
    ar, popular = results_of(log, method=["ar", "popular"], n=5)
    _, reseeded = results_of(log, method=["ar", "popular"], n=5, seed=1)
    assert "Paired by user" in page([ar, popular], tmp_path) and "<h2>Use ar " in page([ar, popular], tmp_path)
    assert "Paired by user" not in page([ar, reseeded], tmp_path)


@pytest.mark.parametrize("other", [{"n": 3}, {"candidates": "all"}, {"relevant_rating": 4}])
def test_runs_that_were_scored_differently_get_no_winner_and_no_test(log, other):
    first, second = (results_of(log, method="slopeone", settings={"folds": 1} | extra)[0] for extra in ({}, other))
    found, shown = diff(first, second), side_by_side([first, second])
    assert found.same_split and next(iter(other)) in found.obstacle and not found.paired_tests
    assert shown["conclusion"] is None and not any(cell.is_best for row in shown["rows"] for cell in row.cells)


def test_a_diff_of_manifests_compares_every_run_with_that_of_its_method(whyrec, file, tmp_path):
    first, second = tmp_path / "first.json", tmp_path / "second.json"
    whyrec("evaluate", file, "--method", "popular", "--method", "ar", "--method", "sr", "--manifest", first)
    whyrec("evaluate", file, "--method", "ar", "--method", "popular", "--set", "k=1", "--manifest", second)
    assert whyrec("diff", first, second, "--json").json["settings"] == [
        {"name": "method", "first": "sr", "second": None},
        {"name": "ar.k", "first": 20, "second": 1},
    ]
    assert "The settings are the same." not in whyrec("diff", first, second).out
    assert "The settings are the same." in whyrec("diff", first, first).out


def test_each_run_of_a_manifest_is_replayed_on_its_own_data(whyrec, file, tmp_path):
    other, manifest = write(tmp_path / "other.csv", rows(80, seed=1)), tmp_path / "manifest.json"
    whyrec("import", file, "--dataset", "one")
    whyrec("import", other, "--dataset", "two")

    def record(*sources):
        runs = [whyrec("evaluate", *source, "--method", "ar", "--json").json["runs"][0] for source in sources]
        manifest.write_text(json.dumps({"runs": runs}))

    record(["--dataset", "one"], ["--dataset", "two"])
    whyrec("replay", manifest)
    record([file], [other], ["--dataset", "two"])
    whyrec("replay", manifest, other, file)
    replays = json.loads(whyrec("replay", manifest, file, "--json", code=1).out)["runs"]
    assert [replay["matches"] for replay in replays] == [True, False, True] and "other.csv" in replays[1]["notes"][0]


def test_a_methods_time_leaves_out_compiling(log, monkeypatch):
    hours, train = [], training.train

    def compile_for_an_hour(*arguments, **options):
        with global_compiler_lock:
            hours.append(3600)
        return train(*arguments, **options)

    def now():
        return time.perf_counter() + sum(hours)

    monkeypatch.setattr(clock, "perf_counter", now)
    monkeypatch.setattr("numba.core.event.timer", now)
    monkeypatch.setattr(training, "train", compile_for_an_hour)
    (run,) = evaluated(log, method="ar")[0].runs
    assert hours and 0 < run.seconds["train"] < 3600


def test_the_conclusion_names_the_best_and_says_whether_its_lead_is_real(log):
    popular, sr = results_of(log, method=["popular", "sr"], n=5)
    clear = conclusion([popular, sr])
    assert (clear.best, clear.second, clear.use, clear.is_real) == ("sr", "popular", "sr", True)
    assert clear.text.startswith("Use sr.") and "is real" in clear.text

    # A baseline that wins by a hair, with each user's figure far from that of sr.
    lucky = popular.run.model_copy(update={"metrics": sr.run.metrics | {"ndcg": sr.run.metrics["ndcg"] + 0.001}})
    narrow = conclusion([sr, RunResult(lucky, {"ndcg": np.flip(sr.deviations["ndcg"])})])
    assert (narrow.best, narrow.use, narrow.is_real) == ("popular", "sr", False)
    assert "may be chance" in narrow.text and "cannot be served" in narrow.text
    assert conclusion([RunResult(run, {}) for run, _ in (popular, sr)]).is_real is None and conclusion([sr]) is None


def test_evaluate_leads_with_the_conclusion(whyrec, file):
    assert whyrec("evaluate", file, "--method", "popular", "--method", "sr").out.startswith("Use sr. Its ndcg is ")
