import io
import json

import pytest
from pyarrow import csv, parquet

from tests.api.shop import BASKETS

RULES = "/models/default/rules"
FROM_CUPS = "item=cups&side=antecedent&conditions=one"


def test_rules_come_with_their_counts_and_the_ids_that_reasons_use(api):
    page = api.ok("GET", f"{RULES}?{FROM_CUPS}&sort=support")
    assert (page["version"], page["total"], page["next_cursor"]) == (1, 3, None)
    counts = [(rule["consequent"], rule["support"], rule["antecedent_support"]) for rule in page["items"]]
    assert counts == [("saucers", 8, 12), ("teapot", 6, 12), ("milk", 3, 12)]
    assert page["items"][1]["rule"] == api.explain("teapot", "cups")["because"][0]["rule"]


def test_a_cursor_keeps_to_its_version_through_a_retraining(small_shop):
    api = small_shop.here
    everything = api.ok("GET", f"{RULES}?limit=1000")["items"]
    pages = [api.ok("GET", f"{RULES}?limit=30")]
    small_shop.await_version(small_shop.train(min_confidence=0.6))
    while cursor := pages[-1]["next_cursor"]:
        pages.append(api.ok("GET", f"{RULES}?limit=30&cursor={cursor}"))
    assert len(pages) > 2 and [rule for page in pages for rule in page["items"]] == everything
    assert "from version 1" in api.refused("GET", f"{RULES}?version=2&cursor={pages[0]['next_cursor']}")


@pytest.mark.parametrize(
    ("extension", "read"),
    [
        ("csv", lambda data: csv.read_csv(io.BytesIO(data)).to_pylist()),
        ("jsonl", lambda data: [json.loads(line) for line in data.splitlines()]),
        ("parquet", lambda data: parquet.read_table(io.BytesIO(data)).to_pylist()),
    ],
)
def test_an_export_is_a_file_of_the_matching_rules(api, extension, read):
    response = api.get(f"{RULES}/export?{FROM_CUPS}&format={extension}")
    assert f"default-v1-rules.{extension}" in response.headers["Content-Disposition"]
    rows = read(response.content)
    assert list(rows[0]) == [
        "rule",
        "antecedent",
        "consequent",
        "support",
        "confidence",
        "lift",
        "score",
        "kind",
        "event",
        "earlier",
    ]
    assert [(row["consequent"], row["confidence"]) for row in rows[1:]] == [("teapot", 0.5), ("milk", 0.25)]


def test_two_versions_differ_by_the_rules_gained_lost_and_changed(small_shop):
    without_sugar = [basket for basket in BASKETS if "sugar" not in basket]
    small_shop.load([*without_sugar, ["jam", "scones"], ["jam", "scones"]], "replace").train()
    found = small_shop.here.ok("GET", "/models/default/versions/1/diff/2")

    def named(rules):
        return {(*rule["antecedent"], rule["consequent"]) for rule in rules}

    assert named(found["gained"]) == {("jam", "scones"), ("scones", "jam")}
    assert named(found["lost"]) == {("saucers", "sugar"), ("sugar", "saucers")}
    assert named(pair["new"] for pair in found["changed"]) == {("saucers", "cups"), ("saucers", "teapot")}


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        (f"{RULES}?sort=age", 422, "sort"),
        (f"{RULES}?min_lift=nan", 422, "min_lift"),
        (f"{RULES}?colour=red", 422, "colour"),
        (f"{RULES}?cursor=v1r999999", 422, "first page"),
        (f"{RULES}/export?format=xml", 422, "format"),
        ("/models/shop/rules", 404, "shop"),
        ("/models/default/versions/1/diff/7", 404, "7"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(api, path, status, cause):
    assert cause in api.refused("GET", path, status=status)
