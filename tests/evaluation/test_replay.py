import json
import os
import subprocess
import sys

import pytest

from tests.evaluation.logs import rows, write
from whyrec.evaluation.run import Manifest
from whyrec.methods.registry import METHODS
from whyrec.workflows.evaluations import EvaluateRequest, run_evaluation
from whyrec.workflows.imports import ImportRequest, run_import


@pytest.fixture
def manifest(tmp_path):
    return tmp_path / "manifest.json"


def test_a_replay_gives_identical_figures_under_another_thread_count_and_hash_seed(store, file, manifest, tmp_path):
    """Recorded from a dataset on either database; replayed from that dataset, and from the file in an empty home."""
    run_import(store, ImportRequest(), file)
    requests = [
        EvaluateRequest(method=[*METHODS, "popular"], seed=3, settings={"rudin.min_support": 3}),
        EvaluateRequest(method=["sr", "trending"], protocol="time", grid={"k": [2, 20]}),
        EvaluateRequest(protocol="ratings", settings={"epochs": 2, "filter_users": 100, "filter_threshold": 0.1}),
    ]
    runs = [run for request in requests for run in run_evaluation(store, request).runs]
    manifest.write_text(Manifest(runs=runs).model_dump_json())
    elsewhere = {
        "WHYREC_THREADS": str(store.config.threads + 3),
        "PYTHONHASHSEED": "77",
        "WHYREC_HOME": tmp_path / "empty",
    }
    words = [file]
    if url := store.config.database_url:
        elsewhere["WHYREC_DATABASE_URL"], words = url.get_secret_value(), []
    command = [sys.executable, "-m", "whyrec", "replay", manifest, *words, "--json"]
    done = subprocess.run(command, env=os.environ | elsewhere, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for run, replay in zip(runs, json.loads(done.stdout)["runs"], strict=True):
        assert {figure["name"]: figure["replayed"] for figure in replay["figures"]} == run.metrics
        assert replay["notes"] == []


def test_a_manifest_holds_the_file_options_and_no_user(whyrec, tmp_path, manifest):
    file = write(tmp_path / "log.csv", rows(), "abcd")
    options = ("--session-column", "a", "--item-column", "b", "--order", "none")
    whyrec("evaluate", file, "--method", "ar", *options, "--manifest", manifest)
    assert "figures match." in whyrec("replay", manifest, file).out
    assert "Name it" in whyrec("replay", manifest, code=2).err
    assert "u17" not in manifest.read_text() and str(tmp_path) not in manifest.read_text()


def test_other_data_is_named(whyrec, file, manifest):
    whyrec("evaluate", file, "--method", "ar", "--manifest", manifest)
    out = whyrec("replay", manifest, write(file, rows(100)), code=1).out
    assert "This is other data" in out and "users 100, not 120" in out and "figures differ." in out


def test_other_categories_are_named(whyrec, file, manifest, tmp_path):
    details = write(
        tmp_path / "items.csv", [(f"i{item}", f"c{item // 10}") for item in range(35)], ("item", "category")
    )
    whyrec("evaluate", file, "--method", "ar", "--items", details, "--manifest", manifest)
    whyrec("replay", manifest, file, "--items", details)
    out = whyrec("replay", manifest, file, code=1).out
    assert "other categories" in out
    assert [line.split()[0] for line in out.splitlines() if line.endswith("differs")] == ["calibration"]


def test_another_version_and_a_changed_figure_are_named(whyrec, file, manifest):
    whyrec("evaluate", file, "--method", "ar", "--manifest", manifest)
    document = json.loads(manifest.read_text())
    document["runs"][0]["versions"]["whyrec"] = "0.0.1"
    manifest.write_text(json.dumps(document))
    (replay,) = whyrec("replay", manifest, file, "--json").json["runs"]
    assert replay["matches"] and not replay["same_versions"] and "version of whyrec" in replay["notes"][0]
    document["runs"][0]["metrics"]["recall"] += 1e-9
    manifest.write_text(json.dumps(document))
    assert "1 of 20 figures differ." in whyrec("replay", manifest, file, code=1).out


def test_an_erasure_is_named_as_the_cause(whyrec, file):
    whyrec("import", file)
    id = whyrec("evaluate", "--method", "ar", "--json").json["runs"][0]["id"]
    whyrec("replay", id)
    whyrec("users", "erase", "u5")
    assert "1 user has been erased from default since the run" in whyrec("replay", id, code=1).out


def test_given_lists_are_asked_for_again(whyrec, file, manifest, tmp_path):
    lists, other = tmp_path / "lists.parquet", tmp_path / "other.jsonl"
    whyrec("evaluate", file, "--method", "ar", "--export-lists", lists)
    whyrec("evaluate", file, "--method", "sr", "--export-lists", other)
    whyrec("evaluate", file, "--lists", f"mine={lists}", "--manifest", manifest)
    whyrec("replay", manifest, file, "--lists", f"mine={lists}")
    assert "--lists mine=FILE" in whyrec("replay", manifest, file, code=1).out
    assert "other lists" in whyrec("replay", manifest, file, "--lists", f"mine={other}", code=1).out


@pytest.mark.parametrize("text", ["", "[]", '{"runs": []}', '{"format": 3}'])
def test_what_is_no_manifest_is_refused(whyrec, file, manifest, text):
    manifest.write_text(text)
    assert "is not a manifest" in whyrec("replay", manifest, file, code=2).err
