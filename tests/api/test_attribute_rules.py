import csv
import io

import pytest

import whyrec
from tests.api.shop import Shop
from tests.rfer.attributes.shop import ITEMS, rows, trained
from whyrec.config import Config
from whyrec.model.inventory import Stock
from whyrec.model.model import Model
from whyrec.store import items
from whyrec.store.database import Store

REGENCY = {each.item for each in ITEMS if each.attributes["brand"] == "Regency"}
SESSIONS = {}
for _, session, item in rows():
    SESSIONS.setdefault(session, []).append(item)
BEST_SELLER = max(sorted(REGENCY), key=lambda item: sum(item in basket for basket in SESSIONS.values()))
NEW = {"item": "new", "title": "Gilded teapot", "attributes": {"brand": "Regency", "price": 12}}
BLOCKS = "/admin/models/default/blocks"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """With one item that was added after the training."""
    folder = tmp_path_factory.mktemp("shop")
    with Store.open(Config(home=folder / "home")) as store, Shop(store, folder) as shop:
        shop.load(list(SESSIONS.values()))
        items.merge(store, "default", ITEMS)
        shop.train("blend", fit_steps=60)
        assert shop.start().here.recommend("new")["unknown_items"] == ["new"]
        shop.here.change(NEW)
        yield shop.here


def attribute_reasons(verdict, field="because"):
    return [reason for reason in verdict[field] if reason["kind"] == "attribute"]


def test_a_new_item_gets_a_page_of_its_kin(api):
    answer = api.recommend("new", n=5, fill=False)
    assert answer["unknown_items"] == []
    assert len(REGENCY.intersection(place["item"] for place in answer["recommendations"])) == 5
    first = answer["recommendations"][0]
    assert (first["source"], first["reason"]) == ("rule", f"{first['title']} goes with Gilded teapot.")
    assert {"kind": "attribute", "attribute": "brand", "value": "Regency", "antecedent": ["new"]}.items() <= first[
        "because"
    ][0].items()


def test_a_new_item_is_listed_beside_its_kin_and_follows_its_details(api):
    assert "new" in api.listed(BEST_SELLER, n=len(REGENCY))
    assert "new" not in api.listed(BEST_SELLER, "new", n=100)
    api.change({"item": "new", "attributes": {"brand": "Orchard"}})
    assert "new" not in api.listed(BEST_SELLER, n=len(REGENCY))
    api.change(NEW)


def test_a_reason_shows_the_counts_of_the_log(api):
    counts = [len(REGENCY.intersection(basket)) for basket in SESSIONS.values()]
    among, support = sum(count > 0 for count in counts), sum(count > 1 for count in counts)
    reasons = attribute_reasons(api.explain("new", BEST_SELLER))
    (same,) = (reason for reason in reasons if (reason["value"], reason["side"]) == ("Regency", "both"))
    assert (same["antecedent_support"], same["support"], same["age"]) == (among, support, 0)
    assert f" with the brand Regency, {support} had another of that brand. " in same["text"]
    assert same["text"].startswith(f"Of {among} ")


@pytest.mark.parametrize("options", [{}, {"min_support": 20}])
@pytest.mark.parametrize("history", [["new"], ["i001", "unheard of", "new", BEST_SELLER], ["i002", "i010", "i018"]])
def test_contributions_add_up_and_a_list_shows_the_largest(api, history, options):
    for place in api.recommend(*history, n=12, **options)["recommendations"]:
        because = api.explain(place["item"], *history, n=12, **options)["because"]
        assert sum(reason["contribution"] for reason in because) == pytest.approx(place["score"], rel=1e-5)
        assert all(reason["support"] >= options.get("min_support", 0) for reason in because)
        assert all(shown.items() <= full.items() for shown, full in zip(place["because"], because, strict=False))


def test_a_blocked_rule_stops_counting(api):
    before = api.explain("new", BEST_SELLER, n=100)
    lead = attribute_reasons(before)[0]
    block = api.ok("POST", BLOCKS, {"rule": lead["rule"]}, 201)
    after = api.explain("new", BEST_SELLER, n=100)
    api.ok("DELETE", f"{BLOCKS}/{block['id']}", status=204)
    assert after["score"] == pytest.approx(before["score"] - lead["contribution"], rel=1e-4)
    (stopped,) = attribute_reasons(after, "other_rules")
    assert (stopped["rule"], stopped["ignored"], stopped["block"]["id"]) == (lead["rule"], "blocked", block["id"])


def test_a_between_block_stops_only_what_passes_between_its_two_items(api):
    other = min(REGENCY - {BEST_SELLER})
    before = api.explain("new", other, BEST_SELLER, n=100)
    block = api.ok("POST", BLOCKS, {"between": ["new", BEST_SELLER]}, 201)
    alone, after = api.explain("new", BEST_SELLER, n=20, fill=False), api.explain("new", other, BEST_SELLER, n=100)
    (place,) = api.recommend(other, BEST_SELLER, only=["new"])["recommendations"]
    backwards = api.listed("new", n=100, fill=False)
    api.ok("DELETE", f"{BLOCKS}/{block['id']}", status=204)
    assert (alone["status"], alone["filter"]) == ("filtered", "blocked")
    assert BEST_SELLER not in backwards
    assert other in backwards
    assert 0 < after["score"] < before["score"]
    assert sum(reason["contribution"] for reason in after["because"]) == pytest.approx(after["score"], rel=1e-5)
    assert {reason["antecedent"][0] for reason in place["because"] + after["because"]} == {other}


def test_attribute_rules_can_be_searched_paged_and_exported(api):
    path, found, cursor = "/models/default/rules?search=regency&limit=7", [], ""
    while cursor is not None:
        page = api.ok("GET", path + (cursor and f"&cursor={cursor}"))
        found, cursor = found + page["items"], page["next_cursor"]
    assert len({rule["rule"] for rule in found}) == page["total"]
    assert (found[0]["kind"], found[0]["antecedent"], found[0]["consequent"]) == (
        "attribute",
        ["brand=Regency"],
        "brand=Regency",
    )
    exported = list(csv.DictReader(io.StringIO(api.get("/models/default/rules/export").text.lstrip("\ufeff"))))
    assert {rule["rule"] for rule in found} == {row["rule"] for row in exported if "Regency" in str(row)}
    total = api.ok("GET", "/models/default/rules?kind=attribute")["total"]
    assert total == sum(row["kind"] == "attribute" for row in exported) < len(exported)


def test_a_saved_model_gives_the_same_reasons_one_by_one_and_in_a_batch(tmp_path):
    new = next(each.item for each in ITEMS if each.item not in trained().index.codes)
    Model(trained().index, trained().settings, Stock(ITEMS)).save(tmp_path / "model")
    model = whyrec.load(tmp_path / "model")
    histories = [[model.index.vocabulary[model.index.fill[-1]]], ["i002", "i010", "i018"], [new]]
    batch = model.recommend_many(histories, n=20).to_pylist()
    single = [place for history in histories for place in model.recommend(history, n=20).recommendations]
    fields = "rule", "kind", "antecedent", "attribute", "value", "side"
    assert any("goes with" in place.reason for place in single)
    for row, place in zip(batch, single, strict=True):
        assert (row["item"], row["reason"]) == (place.item, place.reason)
        assert [[one[name] for name in fields] for one in row["because"]] == [
            [getattr(one, name) for name in fields] for one in place.because
        ]
