"""`import whyrec`, as a notebook uses it."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import whyrec as library
from tests.api.shop import Shop
from whyrec.config import Config
from whyrec.store.database import Store

KITCHEN = ["cups", "saucers", "teapot", "milk", "sugar", "spoons", "tray", "kettle", "jam", "scones", "cosy", "urn"]
ITEMS = {
    "sku": [*KITCHEN, "novelty"],
    "title": [item.title() for item in [*KITCHEN, "novelty"]],
    "brand": ["Regency", "Plain", "Oak"] * 4 + ["Oak"],
    "price": [float(price) for price in range(1, 14)],
}
OPTIONS = [
    {},
    {"n": 3, "offset": 2, "fields": ["price"]},
    {"anchor": "teapot", "where": {"brand": {"differs_from": "anchor"}}, "fill": False, "allow_seen": False},
    {
        "max_per": {"brand": 2},
        "boosts": [{"where": {"brand": "Oak"}, "factor": 3}],
        "pins": [{"item": "urn", "rank": 2}],
    },
]


def orders():
    draw = np.random.default_rng(0)
    rows = [
        (
            f"o{order:03}",
            f"u{order % 150}",
            KITCHEN[(first + step) % len(KITCHEN)],
            1_700_000_000 + 9_000 * order + step,
        )
        for order, first in enumerate(draw.zipf(1.5, 300).tolist())
        for step in sorted(draw.choice(5, draw.integers(2, 5), replace=False).tolist())
    ]
    table = pa.table(list(zip(*rows, strict=True)), ["order_id", "customer_id", "sku", "time"])
    return table.set_column(3, "time", table["time"].cast(pa.timestamp("s")))


@pytest.fixture(scope="module")
def model():
    return library.fit(pl.from_arrow(orders()), pd.DataFrame(ITEMS))


def test_a_frame_gives_the_lists_that_the_service_gives(model, whyrec, home, tmp_path):
    pl.from_arrow(orders()).write_parquet(tmp_path / "orders.parquet")
    pd.DataFrame(ITEMS).to_csv(tmp_path / "items.csv", index=False)
    whyrec("train", tmp_path / "orders.parquet", "--items", tmp_path / "items.csv")
    model.save(tmp_path / "shop.whyrec", histories=True)
    loaded = library.load(tmp_path / "shop.whyrec")
    with Store.open(Config(home=home)) as store, Shop(store, tmp_path) as shop:
        api = shop.replica()
        for options in OPTIONS:
            for history in {"items": ["cups", "jam"]}, {"user": "u7"}, {"user": "u9", "items": ["tray"]}:
                served = api.ok("POST", "/recommend", history | options)
                assert served["recommendations"] and served.pop("as_of")
                for one in model, loaded:
                    assert one.recommend(**history | options).model_dump(mode="json", exclude_unset=True) == served
                verdict = api.ok("POST", "/explain", history | options | {"item": "milk"})
                del verdict["as_of"]
                assert loaded.explain("milk", **history | options).model_dump(mode="json") == verdict


@pytest.mark.parametrize("method", ["ar", "lin"])
@pytest.mark.parametrize(
    "options", [*OPTIONS, {"n": 6}, {"n": 6, "wording": {"with": "{item}: {antecedent}", "popular": "{}"}}]
)
def test_many_lists_are_the_single_ones(method, options):
    # Retrieval alone makes the plain lists that are too short to reach the item that is newer than the log.
    model = library.fit(orders(), pa.table(ITEMS), method)
    histories = {"a": ["cups"], "b": [], "c": ["jam", "nothing", "milk", "cups"], "d": ["novelty"]}
    table = model.recommend_many(histories, **options).to_pylist()
    expected = [
        (name, rank, one.item, one.title, one.source, one.reason, np.float32(one.score), one.attributes or {})
        for name, items in histories.items()
        for rank, one in enumerate(model.recommend(items, **options).recommendations, options.get("offset", 0) + 1)
    ]
    columns = ["session", "rank", "item", "title", "source", "reason", "score"]
    fields = options.get("fields", ())
    assert [(*map(row.get, columns), {name: row[name] for name in fields}) for row in table] == expected


def test_a_batch_without_rows_has_its_columns(model):
    schema = model.recommend_many([["cups"]], n=2).schema
    for table in model.recommend_many([]), model.recommend_many([["cups"]], only=[], fill=False):
        assert (len(table), table.schema) == (0, schema)


def test_many_lists_come_for_users_and_for_a_frame(model):
    by_user = model.recommend_many(users=["u7"], n=3)
    assert by_user["item"].to_pylist() == [one.item for one in model.recommend(user="u7", n=3).recommendations]
    by_frame = model.recommend_many(
        pd.DataFrame({"cart": [5, 5], "what": ["cups", "jam"]}), n=3, session_column="cart", item_column="what"
    )
    assert by_frame["item"].to_pylist() == [one.item for one in model.recommend(["cups", "jam"], n=3).recommendations]


def test_rules_carry_the_counts_of_the_log(model):
    baskets = pl.from_arrow(orders()).group_by("order_id").agg("sku")["sku"].to_list()
    rules = library.fit(orders(), method="ar").rules("cups", side="antecedent").to_pylist()
    assert len(rules) > 3 and [rule["support"] for rule in rules] == sorted(
        (rule["support"] for rule in rules), reverse=True
    )
    for rule in rules:
        assert rule["support"] == sum({"cups", rule["consequent"]} <= set(basket) for basket in baskets)
    assert len(model.rules(limit=5)) == 5


def test_answers_read_well(model):
    assert "blend" in repr(model) and "12 items" in repr(model)
    answer = model.recommend("cups", n=2)
    assert [line.split()[:2] for line in repr(answer).splitlines()] == [
        [str(rank), one.item] for rank, one in enumerate(answer.recommendations, 1)
    ]
    assert repr(model.explain("cups", "cups")) == "cups: seen\nCups is already in the history."


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: library.fit(orders(), min_suport=3, method="mob"), "Did you mean min_support"),
        (lambda model: library.fit(orders(), item_column="nothing"), "nothing"),
        (lambda model: library.fit(pa.table({"a": [1], "b": [2], "c": [3]})), "_column="),
        (lambda model: model.recommend(["cups"], m=3), "There is no option 'm'"),
        (lambda model: model.recommend([1.5]), "not float"),
        (lambda model: model.rules("nothing"), "knows no item"),
        (lambda model: library.load(__file__), "not a saved model"),
    ],
)
def test_bad_input_names_its_cause(model, call, message):
    with pytest.raises(library.InputError, match=message):
        call(model)


def test_a_saved_model_holds_no_history_unless_asked(model, tmp_path):
    model.save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert {name.split("/")[0] for name in archive.namelist()} == {"model.json", "index"}
    assert b"u39" not in (tmp_path / "model").read_bytes()
    with pytest.raises(library.InputError, match="histories=True"):
        library.load(tmp_path / "model").recommend(user="u7")


def test_a_damaged_or_later_file_is_refused(model, tmp_path):
    model.save(tmp_path / "model")

    def changed(name, change):
        with zipfile.ZipFile(tmp_path / "model") as old, zipfile.ZipFile(tmp_path / "changed", "w") as new:
            for member in old.namelist():
                new.writestr(member, change(old.read(member)) if member == name else old.read(member))
        return tmp_path / "changed"

    with pytest.raises(library.InputError, match="format 2"):
        library.load(changed("model.json", lambda text: json.dumps(json.loads(text) | {"format": 2})))
    with pytest.raises(library.InputError, match="damaged"):
        library.load(changed("index/consequents.npy", lambda data: data[:-4] + b"\xff\xff\xff\x00"))
    whole = bytearray((tmp_path / "model").read_bytes())
    whole[whole.index(b"Regency")] ^= 1
    (tmp_path / "model").write_bytes(whole)
    with pytest.raises(library.InputError, match="damaged"):
        library.load(tmp_path / "model")


def test_a_model_moves_into_an_installation_and_out_again(model, whyrec, tmp_path):
    def listed():
        return [one["item"] for one in whyrec("recommend", "cups", "--json").json["recommendations"]]

    model.save(tmp_path / "model")
    assert whyrec("models", "import", tmp_path / "model", "--json").json["origin"] == "import"
    before = listed()
    assert before == [one.item for one in model.recommend("cups").recommendations]

    (tmp_path / "stock.csv").write_text(f"item,available\n{before[0]},false\n")
    whyrec("datasets", "items", tmp_path / "stock.csv")
    assert whyrec("models", "import", tmp_path / "model", "--json").json["version"] == 2
    assert listed()[:5] == before[1:6]

    whyrec("models", "export", tmp_path / "exported")
    assert [one.item for one in library.load(tmp_path / "exported").recommend("cups").recommendations] == listed()


def test_the_manuals_examples_run_in_a_project_with_its_own_app(tmp_path):
    pl.from_arrow(orders()).write_parquet(tmp_path / "orders.parquet")
    pd.DataFrame(ITEMS).to_csv(tmp_path / "items.csv", index=False)
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "__init__.py").write_text("raise RuntimeError")
    page = (Path(__file__).parents[1] / "docs" / "python.md").read_text()
    first, *others = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(first.splitlines()) < 10
    program = "\n".join([first, 'model = whyrec.fit("orders.parquet", "items.csv")', *others])
    assert "teapot: recommended" in subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)


def test_the_library_leaves_its_host_alone(tmp_path, home):
    program = """
import logging, sys, whyrec
whyrec.Client
assert not {"numba", "numpy", "fastapi", "sqlalchemy"} & set(sys.modules)
import pyarrow as pa
whyrec.fit(pa.table({"session": [1, 1, 2, 2], "item": list("abab")}), method="ar").save("model")
print(whyrec.load("model").recommend("a").recommendations[0].item)
assert not {"fastapi", "sqlalchemy", "typer"} & set(sys.modules) and not logging.root.handlers
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "b\n"
    assert not home.exists()
