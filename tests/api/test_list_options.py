"""The list options on every route. `tests/model` holds them to their definition."""

import json

import pytest

from tests.api.shop import GOODS

OPTIONS = {
    "where": {"price": {"max": 30}},
    "max_per": {"brand": 2},
    "boosts": [{"where": {"brand": "b2"}, "factor": 2, "name": "House brand"}],
    "pins": [{"item": "gift-card", "rank": 2}],
    "wording": {"pinned": "Unser Tipp: {item}"},
}
# hub leads to each good in one basket fewer than to the one before, and brands take turns.
LISTED = ["g02", "gift-card", "g06", "g00", "g01", "g03", "g04", "g05", "g07"]


@pytest.fixture
def stocked(small_shop):
    goods = [{"item": good, "attributes": {"brand": f"b{at % 4}", "price": at}} for at, good in enumerate(GOODS)]
    small_shop.here.change(*goods, {"item": "gift-card", "title": "Gift card", "attributes": {"price": 10}})
    return small_shop.here


def test_post_get_batch_and_pages_agree(stocked):
    request = {"anchor": "hub", "fields": ["price"], **OPTIONS}
    answer = stocked.ok("POST", "/recommend", request)
    assert [one["item"] for one in answer["recommendations"]] == LISTED
    first, pin = answer["recommendations"][:2]
    assert first["attributes"] == {"price": 2} and "House brand" in [one.get("name") for one in first["because"]]
    assert (pin["source"], pin["reason"]) == ("pinned", "Unser Tipp: Gift card")

    query = {"anchor": "hub", "fields": "price"} | {name: json.dumps(value) for name, value in OPTIONS.items()}
    assert stocked.get("/recommend", params=query).json() == answer
    pages = stocked.ok("POST", "/recommend/batch", {"requests": [request | {"n": 4, "offset": at} for at in (0, 4, 8)]})
    assert [one for page in pages["results"] for one in page["recommendations"]] == answer["recommendations"]
    assert "where" in stocked.get("/recommend", params={"where": "{"}).json()["detail"]


def test_a_receipt_explains_an_arranged_list_after_its_items_have_changed(stocked):
    request, items = {"anchor": "hub", "n": 5, **OPTIONS}, [*LISTED[:5], "g10", "g34"]
    receipt = stocked.ok("POST", "/recommend", request | {"receipt": True})["id"]
    verdicts = [stocked.ok("POST", "/explain", request | {"item": item}) for item in items]
    assert [one["rank"] for one in verdicts[:5]] == [1, 2, 3, 4, 5] and verdicts[5]["filter"] == "max_per"
    assert [stocked.ok("POST", "/explain", {"id": receipt, "item": item}) for item in items] == verdicts
    stocked.change(
        {"item": "g02", "attributes": {"brand": "b0", "price": 99}}, {"item": "gift-card", "available": False}
    )
    assert [stocked.ok("POST", "/explain", {"id": receipt, "item": item}) for item in items[:5]] == verdicts[:5]


def test_a_session_is_in_hand_and_needs_the_scope_users(stocked):
    stocked.tell({"session": "s1", "item": "cups"})
    assert stocked.recommend(session="s1") == stocked.recommend("cups")
    for path, body in ("/recommend", {}), ("/explain", {"item": "milk"}):
        assert stocked.post(path, json=body | {"session": "s1"}, headers=stocked.key("recommend")).status_code == 403


def test_the_gateways_routes_are_documented_and_refuse_other_methods(api):
    document = api.get("/openapi.json").json()
    post, get = document["paths"]["/recommend"]["post"], document["paths"]["/recommend"]["get"]
    assert post["security"] == [{"key": ["recommend"]}] and "422" in get["responses"]
    assert {"item", "n", "where"} <= {parameter["name"] for parameter in get["parameters"]}
    names = {text.split('"')[0] for text in json.dumps(document).split("#/components/schemas/")[1:]}
    assert names <= set(document["components"]["schemas"])
    assert (api.put("/recommend").status_code, api.put("/recommend").headers["allow"]) == (405, "GET, POST")
