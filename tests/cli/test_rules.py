import pytest
from pyarrow import parquet

from tests.api.shop import Shop
from whyrec.items import ItemDetails
from whyrec.store import items, versions


@pytest.fixture
def trained(sqlite_store, tmp_path):
    Shop(sqlite_store, tmp_path).load().train()
    items.merge(sqlite_store, "default", [ItemDetails("teapot", "Brown \x1b[2J Betty")])
    return versions.get(sqlite_store, "default")


def test_an_items_rules_are_shown_with_titles_that_a_terminal_cannot_obey(whyrec, trained):
    asked = ["rules", "--item", "cups", "--side", "antecedent", "--conditions", "one", "--sort", "support"]
    found = whyrec(*asked, "-n", 2, "--json").json
    assert found["total"] == 3
    assert [(rule["consequent"], rule["support"]) for rule in found["rules"]] == [("saucers", 8), ("teapot", 6)]
    assert r"cups -> Brown \x1b[2J Betty [teapot]" in whyrec(*asked).out
    assert whyrec("rules", "--search", "betty", "--side", "consequent", "--json").json["total"] == 3


def test_an_export_holds_every_rule_and_not_one_page(whyrec, trained, tmp_path):
    whyrec("rules", "--output", tmp_path / "rules.parquet")
    rows = parquet.read_table(tmp_path / "rules.parquet").to_pylist()
    assert len({row["rule"] for row in rows}) == trained.rules > 20
    assert [row["support"] for row in rows if row["antecedent"] == ["cups", "saucers"]] == [6]


def test_bad_input_names_its_cause(whyrec, trained, tmp_path):
    assert "no item 'caviar'" in whyrec("rules", "--item", "caviar", code=2).err
    assert "min_confidence" in whyrec("rules", "--min-confidence", 50, code=2).err
    assert ".parquet" in whyrec("rules", "--output", tmp_path / "rules.txt", code=2).err
    assert "no model 'shop'" in whyrec("rules", "--model", "shop", code=2).err
