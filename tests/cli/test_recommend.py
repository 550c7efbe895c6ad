import csv
import io
import json

import duckdb
import pytest

IDS = ["007", "7", "NA", "kg/s", "é", "1234567890123456789", "=1+1"]


def write(path, sessions):
    with path.open("w", newline="", encoding="utf-8") as file:
        rows = [(name, item) for name, items in sessions.items() for item in items]
        csv.writer(file).writerows([("session", "item"), *rows])
    return path


@pytest.fixture
def trained(whyrec, tmp_path):
    """Of 4 sessions with a, 3 have b and 1 has c. d and e go together."""
    log = write(tmp_path / "log.csv", dict(enumerate(["ab", "ab", "ab", "ac", "de", "de"])))
    whyrec("train", log, "--method", "ar")


def test_a_list_comes_with_its_rules_and_then_the_fill(trained, whyrec):
    answer = whyrec("recommend", "zz", "a", "-n", 3, "--json").json
    assert answer["unknown_items"] == ["zz"]
    assert [(one["item"], one["score"], one["source"]) for one in answer["recommendations"]] == [
        ("b", 0.75, "rule"),
        ("c", 0.25, "rule"),
        ("d", 0, "popular"),
    ]
    assert len(whyrec("recommend", "a", "--no-fill", "--json").json["recommendations"]) == 2
    assert "a (75%)" in whyrec("recommend", "a").out


def test_explain_says_why_and_why_not(trained, whyrec):
    assert "Of 4 sessions with a, 3 also had b." in whyrec("explain", "b", "--history", "a").out
    outranked = whyrec("explain", "c", "--history", "a", "-n", 1, "--json").json
    assert (outranked["status"], outranked["rank"]) == ("outranked", 2)
    assert whyrec("explain", "d", "--history", "a", "--no-fill", "--json").json["status"] == "no_rule"


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_a_batch_gives_each_history_its_list(trained, whyrec, tmp_path, suffix, monkeypatch):
    monkeypatch.setattr("whyrec.model.batches._ROWS_PER_PART", 10)
    # The last item decides, and a repeated one counts at its latest place.
    histories = write(tmp_path / "histories.csv", {"s1": "ada", "s2": "ad", "s3": "z", "s4": "b"})
    output = tmp_path / f"lists.{suffix}"
    whyrec("recommend", "--batch", histories, "--output", output, "--no-fill")
    table = duckdb.sql(f"FROM '{output}'")
    assert table.columns == ["session", "rank", "item", "score", "because"]
    rows = table.fetchall()
    assert [row[:4] for row in rows] == [
        ("s1", 1, "b", 0.75),
        ("s1", 2, "c", 0.25),
        ("s2", 1, "e", 1),
        ("s4", 1, "a", 1),
    ]
    because = json.loads(rows[0][4]) if suffix == "csv" else rows[0][4]
    [reason] = whyrec("recommend", "a", "--json").json["recommendations"][0]["because"]
    assert because == [reason | {"event": None, "earlier": False}]


def test_a_batch_without_any_match_gives_only_the_heading(trained, whyrec, tmp_path):
    histories = write(tmp_path / "histories.csv", {"s1": "yz"})
    result = whyrec("recommend", "--batch", histories, "--output", tmp_path / "lists.csv", "--no-fill")
    assert "does not know 2 of their 2 items" in result.out
    assert (tmp_path / "lists.csv").read_text("utf-8-sig") == "session,rank,item,score,because\n"


def test_ids_stay_distinct_and_unchanged(whyrec, tmp_path):
    whyrec("train", write(tmp_path / "log.csv", {"s1": IDS, "s2": IDS}), "--method", "ibcf")
    for item in IDS:
        listed = whyrec("recommend", item, "--json").json["recommendations"]
        assert {one["item"] for one in listed} == set(IDS) - {item}
    whyrec("recommend", "--batch", write(tmp_path / "h.csv", {"=A1": ["7"]}), "--output", tmp_path / "lists.csv")
    with (tmp_path / "lists.csv").open(encoding="utf-8-sig") as file:
        assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row)


def test_bad_requests_name_their_cause(trained, whyrec, tmp_path):
    histories, output = write(tmp_path / "histories.csv", {"s1": "ab"}), tmp_path / "lists.csv"
    for words, cause in [
        (["--batch", histories], "--output"),
        (["a", "--batch", histories, "--output", output], "either"),
        (["--batch", histories, "--output", histories], "overwrite"),
        (["--batch", histories, "--output", tmp_path / "lists.txt"], ".parquet"),
        (["--batch", tmp_path / "absent.csv", "--output", output], "absent.csv"),
        (["a", "--item-column", "sku"], "--batch"),
        (["a", "-n", 0], "n: "),
        (["a", "--model", "other"], "other"),
    ]:
        assert cause in whyrec("recommend", *words, code=2).err
    assert not output.exists()
    assert histories.read_text().startswith("session,item")


def test_without_a_model_it_says_to_train(whyrec):
    assert "whyrec train" in whyrec("recommend", "a", code=2).err


def test_a_terminal_that_lacks_a_letter_gets_its_escape(whyrec, tmp_path, monkeypatch):
    whyrec("train", write(tmp_path / "log.csv", {"s1": "aé", "s2": "aé"}), "--method", "ibcf")
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr("sys.stdout", terminal)
    whyrec("recommend", "a")
    assert rb"\xe9" in terminal.buffer.getvalue()


def test_list_options_have_flags_and_take_json(trained, whyrec, tmp_path):
    (tmp_path / "items.csv").write_text(
        "item,title,brand,price\nb,Bowl,Oak,3\nc,Cup,Elm,9\nd,Dish,Oak,5\ne,Ewer,Oak,40\n"
    )
    whyrec("datasets", "items", tmp_path / "items.csv")
    flags = ["--where", "price<=10", "--max-per", "brand=1", "--boost", "brand=Elm:4", "--pin", "d=3"]
    as_json = ["--where", '{"price": {"max": 10}}', "--max-per", '{"brand": 1}', "--pins", '[{"item": "d", "rank": 3}]']
    as_json += ["--boosts", '[{"where": {"brand": "Elm"}, "factor": 4}]']
    answer = whyrec("recommend", "a", *flags, "--json").json
    assert [(one["item"], one["score"]) for one in answer["recommendations"]] == [("c", 1), ("d", 0)]
    assert whyrec("recommend", "a", *as_json, "--json").json == answer
    assert "max_per" in whyrec("explain", "b", "--history", "a", *flags).out
    assert "NAME=VALUE" in whyrec("recommend", "a", "--where", "price<3", code=2).err


def test_a_mailing_has_each_users_list_in_words(trained, whyrec, tmp_path):
    (tmp_path / "items.csv").write_text("item,title,price\nb,=Bowl,3\nc,Cup,9\n")
    whyrec("datasets", "items", tmp_path / "items.csv")
    output = tmp_path / "mailing.jsonl"
    count = whyrec("recommend", "--all-users", "--output", output, "-n", 2, "--field", "price", "--json").json
    rows = [json.loads(line) for line in output.read_text().splitlines()]
    users = list(dict.fromkeys(row["user"] for row in rows))
    assert len(users) == count["histories"] > 1
    assert [(row["item"], row["title"], row["reason"], row["price"]) for row in rows] == [
        (one["item"], one["title"], one["reason"], one["attributes"]["price"])
        for user in users
        for one in whyrec("recommend", "--user", user, "-n", 2, "--field", "price", "--json").json["recommendations"]
    ]
