import csv
import json

import pytest
from pytest import approx

from tests.evaluation.logs import read, rows, write

TWO = ("--method", "ar", "--method", "popular")


def test_evaluate_prints_stores_and_logs_each_account(whyrec, file, home):
    out = whyrec("evaluate", file, *TWO).out
    stored = whyrec("runs", "--json").json["runs"]
    assert [run["method"] for run in stored] == ["popular", "ar"]
    for run in stored:
        account = "\n".join(run["explanations"]) + "\n"
        assert account in out and account in whyrec("runs", run["id"]).out
        assert (home / "logs" / "evaluations" / f"{run['id']}.log").read_text() == account
    assert "ar minus popular, ndcg: +" in out


def test_the_table_comes_as_csv_and_as_markdown(whyrec, file):
    runs = whyrec("evaluate", file, *TWO, "--json").json["runs"]
    table = list(csv.DictReader(whyrec("evaluate", file, *TWO, "--format", "csv").out.splitlines()))
    assert [(row["method"], float(row["ndcg"]), float(row["ndcg_low"])) for row in table] == [
        (run["method"], run["metrics"]["ndcg"], run["intervals"]["ndcg"][0]) for run in runs
    ]
    lines = whyrec("evaluate", file, *TWO, "--format", "markdown").out.splitlines()
    assert lines[0] == "| metric | ar | popular |" and lines[2].startswith(
        f"| ndcg | {runs[0]['metrics']['ndcg']:.4f} ± "
    )


def test_a_report_is_one_page_with_the_runs(whyrec, file, tmp_path):
    (run,) = whyrec("tune", file, "--method", "ar", "--report", tmp_path / "report.html", "--json").json["runs"]
    assert run["data"]["digest"] in (tmp_path / "report.html").read_text()


def test_tune_prints_the_grid_and_the_curve(whyrec, file):
    out = whyrec("tune", file, "--method", "sr", "--grid", "k=1,20", "--grid", "max_gap=1,null").out
    assert "k = 20, max_gap = " in out and "Precision and recall of sr on the validation split" in out


@pytest.mark.parametrize("words", [("--method", "pcc"), ("--protocol", "ratings")])
def test_tuning_a_predictor_asks_for_a_grid(whyrec, file, words):
    assert "--grid" in whyrec("tune", file, *words, code=2).err


def test_what_is_evaluated_is_what_is_served(whyrec, tmp_path):
    """The exported split goes through train and recommend, and their lists come back to be scored."""
    odd_ids = [(f"={user}", f"-{item},é", *rest) for user, item, *rest in rows()]
    file, split, served = write(tmp_path / "log.csv", odd_ids), tmp_path / "split", tmp_path / "served.csv"
    ibcf = ("--method", "ibcf", "--set", "min_antecedent_support=1")
    whyrec("evaluate", file, *ibcf, "--export-split", split, "--export-lists", tmp_path / "evaluated.csv")
    whyrec("train", split / "train.csv", *ibcf)
    whyrec("recommend", "--batch", split / "histories.csv", "-n", 20, "--no-fill", "--output", served)

    hidden = {(row["session"], row["item"]) for row in read(split / "hidden.csv")}
    for ours, theirs in zip(read(tmp_path / "evaluated.csv"), read(served), strict=True):
        assert all(ours[column] == theirs[column] for column in ("session", "rank", "item", "score"))
        assert ours["rule"] == json.loads(theirs["because"])[0]["rule"]
        assert (ours["relevant"] == "true") == ((ours["session"], ours["item"]) in hidden)

    own, given = whyrec("evaluate", file, *ibcf, "--lists", f"mine={served}", "--json").json["runs"]
    assert given["method"] == "mine" and given["split"] == own["split"]
    assert {name: value for name, value in given["metrics"].items() if name != "auroc"}.items() <= own[
        "metrics"
    ].items()


def test_given_lists_lose_places_to_unknown_items_and_repeats_count_once(whyrec, file, tmp_path):
    whyrec("evaluate", file, "--method", "popular", "--export-split", tmp_path / "split")
    hidden = {row["session"]: row["item"] for row in read(tmp_path / "split" / "hidden.csv")}
    half = list(hidden.items())[:12]
    lists = [(user, *place) for user, item in half for place in [(item, 3), ("x", 9), ("x", 8), ("y", 7), (item, 0)]]
    write(tmp_path / "lists.csv", lists, ("session", "item", "score"))
    (run,) = whyrec("evaluate", file, "--lists", f"mine={tmp_path}/lists.csv", "--json").json["runs"]
    assert [run["metrics"][name] for name in ("mrr", "hit_rate", "user_coverage")] == approx([1 / 6, 1 / 2, 1 / 2])


def test_given_predictions_are_scored_fold_by_fold(whyrec, file, tmp_path):
    ratings = ("evaluate", file, "--protocol", "ratings", "--set", "folds=2")
    whyrec(*ratings, "--method", "slopeone", "--export-split", tmp_path / "split")
    guesses = [
        (fold, row["session"], row["item"], float(row["rating"]) + (0.5 if row["rating"] != "5" else -0.5))
        for fold in (1, 2)
        for row in read(tmp_path / "split" / f"fold-{fold}" / "hidden.csv")
    ]
    write(tmp_path / "guesses.csv", guesses, ("fold", "session", "item", "prediction"))
    (run,) = whyrec(*ratings, "--lists", f"mine={tmp_path}/guesses.csv", "--json").json["runs"]
    assert [run["metrics"][name] for name in ("mae", "rmse", "prediction_coverage", "recall")] == [0.5, 0.5, 1, 1]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("session,item\nu1,i1\n", "one of rank, score and prediction"),
        ("session,item,rank\nu1,i1,first\n", "no number as the rank"),
        ("session,item,rank\nu1,i1,1\nu1,,2\n", "no item"),
        ("session,item,rank\nnobody,i1,1\n", "not tested, such as 'nobody'"),
        ("session,item,rank\nu1,nothing,1\n", "no item of this data"),
        ("session,item,rank,fold\nu1,i1,1,2\n", "fold must be"),
        ("method,session,item,rank\nar,u1,i1,1\nsr,u1,i2,1\n", "the lists of 2 methods"),
    ],
)
def test_bad_lists_are_refused_with_the_cause(whyrec, file, tmp_path, text, reason):
    (tmp_path / "lists.csv").write_text(text)
    assert reason in whyrec("evaluate", file, "--lists", f"mine={tmp_path}/lists.csv", code=2).err


def test_bad_commands_are_refused_and_store_nothing(whyrec, file, tmp_path):
    for words, reason in [
        ((file, "--dataset", "shop"), "not both"),
        (("--dataset", "shop"), "no dataset 'shop'"),
        ((file, "--protocol", "random"), "'next-item' or 'ratings'"),
        ((file, "--protocol", "time", "--time-column", "none"), "needs times"),
        ((file, "--lists", "ibcf=lists.csv"), "another name"),
        ((file, "--lists", "lists.csv"), "NAME=FILE"),
        ((file, "--manifest", file), "Cannot write"),
        ((file, "--manifest", tmp_path / "nowhere" / "run.json"), "Cannot write"),
        ((file, "--export-split", tmp_path), "new or empty folder"),
        ((file, "--export-split", file / "split"), "Cannot write the split"),
    ]:
        assert reason in whyrec("evaluate", *words, code=2).err
    assert whyrec("runs", "--json").json == {"runs": []}


def test_a_model_is_evaluated_with_its_own_method_and_settings(whyrec, file):
    whyrec("train", file, "--model", "shop", "--method", "ar", "--set", "k=3", "--exclude-item", "i7")
    run, baseline = whyrec("evaluate", "--model", "shop", "--json").json["runs"]
    assert (run["method"], run["settings"]["k"], run["settings"]["exclude_items"]) == ("ar", 3, ["i7"])
    assert (baseline["method"], run["data"]["kind"]) == ("popular", "dataset")


def test_a_diff_names_the_settings_and_figures_that_differ(whyrec, file, tmp_path):
    def run(*words):
        return whyrec("evaluate", file, "--method", "ar", *words, "--json").json["runs"][0]

    first, second, reseeded = run("--manifest", tmp_path / "first.json"), run("--set", "k=1"), run("--seed", 1)
    diff = whyrec("diff", first["id"], second["id"], "--json").json
    assert diff["settings"] == [{"name": "k", "first": 20, "second": 1}] and not diff["data"] + diff["versions"]
    assert {"name": "rules", "first": first["metrics"]["rules"], "second": 40} in diff["metrics"]
    assert next(test for test in diff["paired_tests"] if test["metric"] == "recall")["p_value"] < 0.05
    assert "The figures are the same." in whyrec("diff", tmp_path / "first.json", first["id"]).out
    assert "different splits" in whyrec("diff", first["id"], reseeded["id"]).out
