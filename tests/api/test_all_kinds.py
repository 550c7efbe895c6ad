"""Every kind of reason at once, in a shop with returning customers, event types, attributes and live events."""

import csv
import re
import time
import zipfile
from io import BytesIO

import numpy as np
import pytest

import whyrec
from tests.api.shop import Shop, eventually
from tests.miners.blend.logs import shop_rows
from whyrec.cli.recommend import _in_brief
from whyrec.config import Config
from whyrec.model.answers import Reason
from whyrec.model.browsing.comparison import compare
from whyrec.store.database import Store
from whyrec.workflows.imports import ImportRequest, run_import

BRANDED = [{"item": f"i{number:02}", "attributes": {"brand": f"B{number % 5}"}} for number in range(30)]
BOOSTS = [{"where": {"brand": "B1"}, "factor": 1.5}, {"where": {"brand": ["B1", "B2"]}, "factor": 0.7}]


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """Version 1 knows no attributes, version 2 does, and the active version 3 knows other ones."""
    folder, start = tmp_path_factory.mktemp("kinds"), time.time() - 100 * 86_400
    rows = [(*row[:3], int(start + row[3] * 86_400), row[4]) for row in shop_rows(typed=True, people=55)]
    with (folder / "log.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("user", "session", "item", "time", "event"), *rows])
    with Store.open(Config(home=folder / "home")) as store, Shop(store, folder) as shop:
        run_import(store, ImportRequest(dataset="default", mode="new"), folder / "log.csv")
        client = shop.start().here
        for details in [], [*BRANDED[:20], {"item": "i20", "attributes": {"brand": "Gone"}}], BRANDED:
            client.change({"item": "new", "attributes": {"brand": "B1"}}, *details)
            version = shop.train("blend", fit_steps=10)
        client.ok("POST", "/admin/models/default/blocks", {"between": ["i01", "i06"]}, 201)
        crowds = {"news": 30, "new": 20, "i11": 12}
        client.tell(*({"user": f"fan{fan}", "item": item} for item, size in crowds.items() for fan in range(size)))
        eventually(lambda: client.recommend()["version"] == version and "news" in client.listed(n=40))
        yield client


def model_of(api, version=None):
    return api.app.state.replica.model("default", version)


@pytest.mark.parametrize("options", [{}, {"anchor": "i01", "max_per": {"brand": 3}, "allow_seen": True}])
def test_explanations_and_receipts_equal_the_list(api, options):
    request, kinds = {"user": "u3", "items": ["i01"], "boosts": BOOSTS, "n": 32} | options, set()
    answer = api.recommend(**request, receipt=True)
    for rank, place in enumerate(answer["recommendations"], 1):
        verdict = api.explain(place["item"], **request, as_of=answer["as_of"])
        assert verdict == api.ok("POST", "/explain", {"item": place["item"], "id": answer["id"]})
        assert (verdict["rank"], verdict["score"]) == (rank, place["score"])
        added = {reason["rule"]: reason["contribution"] for reason in verdict["because"]}
        assert sum(added.values()) == pytest.approx(place["score"], rel=1e-4)
        for reason in place["because"]:
            assert added[reason["rule"]] == pytest.approx(reason["contribution"], rel=1e-4)
        kinds |= {reason["kind"] for reason in verdict["because"]}
    assert kinds == {"with", "again", "attribute", "popular", "live", "boost"}


def test_the_command_line_tells_the_kinds_apart(api):
    forms = {
        "with": r"i\d\d \((view, |cart, |purchase, |earlier, )?\d+%\)",
        "again": r"again( \((earlier|earlier, \d+%|\d+%)\))?",
        "attribute": r"(brand=B\d of i\d\d|i\d\d -> brand=B\d) \(\d+%\)",
        "live": r"live \(12 people\)",
        "boost": r"boost brand B1.*",
    }
    because = api.explain("i11", "i11", "i01", user="u3", allow_seen=True, boosts=BOOSTS, n=40)["because"]
    because += api.explain("i11", "i01", n=40)["because"]
    assert {reason["kind"] for reason in because} == {*forms, "popular"}
    for reason in (Reason(**fields) for fields in because if fields["kind"] != "popular"):
        assert re.fullmatch(forms[reason.kind], brief := _in_brief(reason, model_of(api)))
        assert ("earlier" in brief) == reason.earlier and (reason.event or "") in brief


@pytest.mark.parametrize(
    "change",
    [
        {"item": "i11", "available": False},
        {"item": "i11", "attributes": {"brand": "B3"}},
        {"item": "i01", "attributes": {"brand": "B3"}},
    ],
)
def test_a_receipt_keeps_its_attribute_rules_when_an_item_changes(api, change):
    then = api.explain("i11", "i01", n=40, live=False)["because"]
    assert "attribute" in {reason["kind"] for reason in then}
    receipt = api.recommend("i01", n=40, live=False, receipt=True)["id"]
    api.change(change)
    try:
        now = api.explain("i11", "i01", n=40, live=False)
        assert now["because"] != then
        assert api.ok("POST", "/explain", {"item": "i11", "id": receipt})["because"] == then
        assert api.explain("i11", "i01", n=40, live=False) == now
    finally:
        api.change(*(item | {"available": True} for item in BRANDED))


@pytest.mark.parametrize("versions", [(1, 2), (2, 1), (2, 3), (3, 3)])
def test_versions_compare_their_attribute_rules_too(api, versions):
    old, new = (model_of(api, version) for version in versions)
    before, after = ({rule["rule"]: rule for rule in model.rules().to_pylist()} for model in (old, new))
    found = compare(old.index, new.index, 10_000)
    changed = {
        id
        for id in before.keys() & after
        if any(before[id][name] != after[id][name] for name in ("support", "confidence", "score"))
    }
    assert {rule.rule for rule in found.gained} == after.keys() - before
    assert {rule.rule for rule in found.lost} == before.keys() - after
    assert {(pair.old.rule, pair.new.rule) for pair in found.changed} == {(id, id) for id in changed}
    assert found.counts.unchanged == len(before.keys() & after) - len(changed)


def test_a_saved_model_keeps_every_kind_and_its_blocks(api, tmp_path):
    model_of(api).save(tmp_path / "model")
    loaded = whyrec.load(tmp_path / "model")
    assert loaded.rules() == model_of(api).rules()
    options = {"n": 40, "allow_seen": True, "live": False}
    served = api.recommend("i01", "i02", **options)["recommendations"]
    assert loaded.recommend(["i01", "i02"], **options).model_dump(exclude_none=True)["recommendations"] == [
        {name: value for name, value in place.items() if value is not None} for place in served
    ]


def test_a_saved_model_with_any_array_cut_short_or_spoilt_is_refused(api, tmp_path):
    model_of(api).save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    arrays = {name: np.load(BytesIO(data)) for name, data in members.items() if name.endswith(".npy")}
    assert {"index/again1.inner.npy", "index/attributes.inner.npy", "index/trust.shares.npy"} <= arrays.keys()
    for of_any_length in "fill", "trust.scales", "attributes.age_weights":
        del arrays[f"index/{of_any_length}.npy"]
    for name, array in arrays.items():
        for damaged in [array[:-1], *([array * np.nan] if array.dtype.kind == "f" else [])]:
            np.save(data := BytesIO(), damaged)
            with zipfile.ZipFile(tmp_path / "damaged", "w") as archive:
                for member, content in (members | {name: data.getvalue()}).items():
                    archive.writestr(member, content)
            with pytest.raises(whyrec.InputError, match="damaged"):
                pytest.fail(f"{name} gave {whyrec.load(tmp_path / 'damaged')}")
