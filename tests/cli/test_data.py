import subprocess
import sys

import pytest

from tests.store.shop import BASKETS, write_csv
from whyrec.items import ItemDetails
from whyrec.store import events, items
from whyrec.store.events import Event

AR = ("--method", "ar")


@pytest.fixture
def log(tmp_path):
    return write_csv(tmp_path / "log.csv")


def imported(whyrec):
    return {row["name"]: row["imported"] for row in whyrec("datasets", "--json").json["datasets"]}


def test_import_reports_counts_as_read(whyrec, tmp_path):
    path = write_csv(tmp_path / "log.csv", {"ann": "AAB", "bob": "BC"})
    result = whyrec("import", path, "--order", "file", "--json").json
    expected = {"interactions": 5, "sessions": 2, "users": 2, "items": 3, "ordered": True, "skipped": 0}
    assert {name: result[name] for name in expected} == expected


def test_importing_again_needs_append_or_replace(whyrec, log):
    whyrec("import", log)
    assert "--append" in whyrec("import", log, code=2).err
    assert "not both" in whyrec("import", log, "--append", "--replace", code=2).err
    whyrec("import", write_csv(log.with_name("more.csv"), {"zoe": "AB"}), "--append")
    assert imported(whyrec) == {"default": 21}
    whyrec("import", log, "--replace")
    assert imported(whyrec) == {"default": 19}


def test_appending_another_order_says_which_holds(whyrec, log):
    whyrec("import", log, "--order", "file")
    assert "keeps the order file" in whyrec("import", log, "--append", "--order", "none").out


def test_a_dry_run_stores_nothing(whyrec, log):
    assert "Read 19 interactions" in whyrec("import", log, "--dry-run").out
    assert imported(whyrec) == {}


def test_train_reports_its_version_and_every_setting(whyrec, log):
    result = whyrec("train", log, *AR, "--set", "min_antecedent_support=3", "--json").json
    # A, B, C and E are each in three baskets or more, and occur with 4, 4, 4 and 3 other items.
    assert (result["model"], result["version"], result["method"], result["rules"]) == ("default", 1, "ar", 15)
    assert result["settings"]["min_antecedent_support"] == 3
    assert {"max_rules", "ranking", "window"} <= set(result["settings"])
    assert {"read", "mine", "store"} <= set(result["seconds"])


def test_training_on_a_file_overwrites_no_dataset_and_retraining_finds_it(whyrec, log, tmp_path):
    whyrec("import", log)
    whyrec("train", write_csv(tmp_path / "small.csv", {"ann": "AB", "bob": "AB"}), *AR)
    assert imported(whyrec) == {"default": 19, "default-2": 4}
    again = whyrec("train", "--json").json
    assert (again["version"], again["dataset"], again["method"], again["interactions"]) == (2, "default-2", "ar", 4)


def test_a_training_that_fails_stores_nothing(whyrec, log):
    assert "No rule passes" in whyrec("train", log, *AR, "--set", "min_antecedent_support=50", code=2).err
    assert imported(whyrec) == {}
    assert whyrec("models", "--json").json == {"models": []}


def test_training_on_a_file_does_not_leave_live_events_behind(whyrec, log, sqlite_store):
    whyrec("train", log, *AR)
    events.add(sqlite_store, "default", [Event("A", "ann")])
    refusal = whyrec("train", log, *AR, code=2).err
    assert "live events" in refusal
    assert "whyrec import FILE --dataset default --replace" in refusal


def test_training_on_a_file_does_not_leave_availability_behind(whyrec, log, tmp_path, sqlite_store):
    details = tmp_path / "items.csv"
    details.write_text("item,title,available\nA,Apples,true\nB,Beans,false\n")
    for _ in range(2):
        assert "Apples" in whyrec("train", log, *AR, "--items", details).out
    assert "the availability of 'B'" in whyrec("train", log, *AR, code=2).err
    items.merge(sqlite_store, "default-2", [ItemDetails("C", available=False)])
    assert "the availability of 'C'" in whyrec("train", log, *AR, "--items", details, code=2).err


def test_training_on_a_file_keeps_titles_and_categories_under_the_files_own(whyrec, log, tmp_path, store, monkeypatch):
    if store.config.database_url:
        monkeypatch.setenv("WHYREC_DATABASE_URL", store.config.database_url.get_secret_value())
    whyrec("train", log, *AR)
    items.merge(store, "default", [ItemDetails("A", "Apples", ("fruit",)), ItemDetails("B", "Beans")])
    (tmp_path / "items.csv").write_text("item,title\nA,Apricots\n")
    shown = whyrec("train", log, *AR, "--items", tmp_path / "items.csv").out
    assert "Apricots" in shown and "Beans" in shown
    assert set(items.changed(store, "default-2")) == {
        ItemDetails("A", "Apricots", ("fruit",)),
        ItemDetails("B", "Beans"),
    }


def test_a_postage_line_shows_and_once_excluded_stays_out(whyrec, tmp_path):
    path = write_csv(tmp_path / "log.csv", {user: [*basket, "POST"] for user, basket in BASKETS.items()})

    def favourites(*words):
        return [entry["item"] for entry in whyrec("train", *words, "--json").json["most_recommended"]]

    assert "POST" in favourites(path, *AR)
    assert "POST" not in favourites("--exclude-item", "POST")
    assert "POST" not in favourites()
    assert "POST" not in favourites(path, *AR)
    assert "POST" in favourites("--include-item", "POST")
    assert "The data has no item PSOT" in whyrec("train", "--exclude-item", "PSOT").out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "Nothing has been imported yet"),
        (["absent.csv"], "absent.csv"),
        (["LOG", "--method", "arr"], "Did you mean ar?"),
        (["LOG", *AR, "--set", "max_rulez=5"], "Did you mean max_rules?"),
        (["LOG", "--dataset", "shop"], "not both"),
        (["LOG", "--model", "a/b"], "is not a name"),
        (["--order", "file"], "File options need a file"),
    ],
)
def test_bad_input_to_train_names_its_cause(whyrec, log, words, cause):
    assert cause in whyrec("train", *[log if word == "LOG" else word for word in words], code=2).err


def test_details_are_merged_and_a_spare_dataset_is_deleted(whyrec, log, tmp_path):
    whyrec("import", log, "--dataset", "shop")
    (tmp_path / "items.csv").write_text("item,title\nA,Apples\n")
    assert whyrec("datasets", "items", tmp_path / "items.csv", "--dataset", "shop", "--json").json["items"] == 1
    whyrec("datasets", "delete", "shop")
    assert imported(whyrec) == {}


def test_versions_are_listed_activated_and_rolled_back(whyrec, log):
    whyrec("train", log, *AR, "--model", "shop")
    whyrec("train", "--model", "shop", "--no-activate")
    assert whyrec("models", "activate", 2, "--model", "shop", "--json").json["version"] == 2
    assert "Version 1 of model shop is active" in whyrec("models", "rollback", "--model", "shop").out
    listed = whyrec("models", "versions", "--model", "shop", "--json").json["versions"]
    assert [(row["number"], row["active"]) for row in listed] == [(2, False), (1, True)]
    assert whyrec("models").out.splitlines()[1].split()[:4] == ["shop", "shop", "1", "ar"]
    assert "min_antecedent_support" in whyrec("models", "show", "--model", "shop").out
    whyrec("models", "delete", "shop")
    assert "No model has been trained yet" in whyrec("models", "versions", code=2).err


def test_a_keys_secret_is_alone_on_standard_output_and_never_shown_again(whyrec):
    [secret] = whyrec("keys", "create", "shop", "--scope", "read,write", "--scope", "users").out.split()
    listing = whyrec("keys", "--json")
    [key] = listing.json["keys"]
    assert key["scopes"] == ["users", "read", "write"]
    assert secret not in listing.out
    whyrec("keys", "revoke", key["id"])
    assert "revoked" in whyrec("keys", "list").out


def test_a_user_is_shown_and_erased(whyrec, log):
    whyrec("train", log, *AR)
    assert whyrec("users", "history", "ann", "--json").json["items"] == ["A", "B", "C"]
    assert whyrec("users", "erase", "ann").out.splitlines() == [
        "Removed 3 interactions and 0 receipts.",
        "Retrained model default: version 2 is active.",
    ]
    assert whyrec("users", "history", "ann", "--json").json["items"] == []


def test_listing_loads_no_heavy_library(sqlite_store):
    program = """
import sys
from whyrec.cli.main import program
for command in ("keys", "models", "datasets"):
    program()([command], standalone_mode=False)
print(sorted({"numba", "numpy", "pyarrow", "duckdb", "alembic", "redis"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()[-1] == "[]"


def test_imports_are_listed_and_removed_and_a_feed_withdraws_what_it_lacks(whyrec, sqlite_store, tmp_path):
    whyrec("import", write_csv(tmp_path / "log.csv"))
    assert "counted once: 19 rows" in whyrec("import", tmp_path / "log.csv", "--dry-run").out
    whyrec("import", tmp_path / "log.csv", "--append")
    assert "log.csv" in whyrec("datasets", "imports").out
    whyrec("datasets", "remove-import", 1)
    [left] = whyrec("datasets", "imports", "--json").json["imports"]
    assert (left["id"], left["interactions"], left["known"]) == (2, 19, 0)

    (feed := tmp_path / "feed.csv").write_text("item,title\nA,Apples\nB,Beans\n")
    assert "--force" in whyrec("datasets", "items", feed, "--replace", code=2).err
    assert whyrec("datasets", "items", feed, "--replace", "--force", "--json").json["withdrawn"] == 3
    assert {row.item for row in items.changed(sqlite_store, "default") if row.available is False} == set("CDE")


def test_item_files_take_column_options_and_a_dry_run(whyrec, log, tmp_path):
    whyrec("import", log)
    (path := tmp_path / "items.csv").write_text("ref,left\nA,0\n")
    words = ("datasets", "items", path, "--item-column", "ref", "--available-column", "left", "--json")
    assert whyrec(*words, "--dry-run").json["unavailable"] == 1
    assert whyrec("datasets", "--json").json["datasets"][0]["item_details"] == 0
    assert whyrec(*words).json["items"] == 1


def test_training_points_out_postage_and_its_command_leaves_it_out(whyrec, tmp_path):
    lines = (f"{order},{line}\n" for order in range(4) for line in ("T,Tea", "C,Cup", "POST,POSTAGE"))
    (path := tmp_path / "log.csv").write_text("order,sku,description\n" + "".join(lines))
    command = whyrec("train", path, *AR).out.partition("run: whyrec ")[2].splitlines()[0]
    result = whyrec(*command.split(), "--json").json
    assert (result["items"], result["settings"]["exclude_items"]) == (2, ["POST"])
    assert "postage" not in " ".join(result["notes"])
