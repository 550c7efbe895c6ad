"""Placements: saved options, and what keeps them working."""

from datetime import timedelta

import pytest

from tests.api.shop import GOODS, eventually
from whyrec.errors import Conflict
from whyrec.store import models, placements, versions
from whyrec.workflows.erasures import erase_now


def put(client, name, **body):
    return client.ok("PUT", f"/admin/placements/{name}", body)


def test_a_placement_answers_like_its_options_on_every_route_and_replica(shop):
    shop.here.change(*({"item": good, "attributes": {"brand": "ab"[at % 2]}} for at, good in enumerate(GOODS)))
    options = {"n": 3, "max_per": {"brand": 1}, "pins": [{"item": "milk", "rank": 2}], "fields": ["brand"]}
    saved = put(shop.here, "cart", **options, wording={"with": "Passt zu {antecedent}."})
    there = shop.there

    answer = there.recommend("hub", placement="cart")
    assert [one["item"] for one in answer["recommendations"]] == ["g00", "milk", "g01"]
    assert answer["recommendations"][0]["reason"] == "Passt zu hub."
    assert "arm" not in answer
    assert there.ok("GET", "/recommend?item=hub&placement=cart") == answer
    batch = there.ok("POST", "/recommend/batch", {"requests": [{"items": ["hub"], "placement": "cart"}]})
    assert batch["results"] == [answer]
    assert there.explain("g02", "hub", placement="cart")["filter"] == "max_per"
    assert there.listed("hub", placement="cart", n=4, max_per=None) == ["g00", "milk", "g01", "g02"]

    assert there.ok("GET", "/admin/placements/cart") == saved
    assert put(there, "cart", **{key: saved[key] for key in saved if key != "name"})["pins"] == options["pins"]
    assert [one["name"] for one in there.ok("GET", "/admin/placements")["items"]] == ["cart"]
    shop.here.ok("DELETE", "/admin/placements/cart", status=204)
    eventually(lambda: there.post("/recommend", json={"placement": "cart"}).status_code == 404)
    assert "no placement 'cart'" in there.refused("DELETE", "/admin/placements/cart", status=404)


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({"user": "ada"}, 422, "user"),
        ({"n": 0}, 422, "n"),
        ({"model": "absent"}, 404, "no model 'absent'"),
        ({"arms": [{"name": "a"}, {"name": "b", "version": 9}]}, 404, "no version 9"),
        ({"arms": [{"name": "a"}]}, 422, "two arms"),
        ({"arms": [{"name": "a"}, {"name": "a"}]}, 422, "different names"),
        ({"arms": [{"name": "a", "share": 0.5}, {"name": "b", "share": 0.2}]}, 422, "add up to 1"),
        ({"arms": [{"name": "a"}, {"name": "b", "holdout": True}], "goal": "clicks"}, 422, "holdout"),
    ],
)
def test_a_placement_that_could_not_serve_is_refused(api, body, status, words):
    assert words in api.refused("PUT", "/admin/placements/bad", body, status)
    api.refused("GET", "/admin/placements/bad", status=404)


def test_a_request_must_complete_its_placement_and_stay_within_limits(api):
    put(api, "page", where={"group": {"differs_from": "anchor"}}, n=1000)
    assert api.listed(placement="page", anchor="cups", n=1) == ["saucers"]
    assert "needs an `anchor`" in api.refused("POST", "/recommend", {"placement": "page"})
    batch = {"requests": [{"placement": "page", "anchor": "cups"}] * 101}
    assert "100,000" in api.refused("POST", "/recommend/batch", batch)


def test_buy_again_lists_purchases_alone(small_shop):
    api = small_shop.here
    put(api, "again", template="buy-again")
    api.tell(
        *({"user": "ada", "item": item, "type": "purchase"} for item in ("milk", "sugar")),
        {"user": "ada", "item": "teapot", "type": "view"},
        {"user": "ada", "item": "sugar", "type": "return"},
    )
    answer = api.recommend(user="ada", placement="again")
    assert sorted(one["reason"] for one in answer["recommendations"]) == [
        "You bought cups before.",
        "You bought milk before.",
    ]
    assert api.listed("milk", user="ada", placement="again") == ["cups"]
    assert api.listed(user="nobody", placement="again") == []
    assert api.explain("saucers", user="ada", placement="again")["filter"] == "bought"
    assert api.ok("POST", "/explain", {"id": answer["id"], "item": "saucers"})["filter"] == "bought"


def test_ready_placements_tell_kinds_by_group_or_else_by_title(small_shop):
    api = small_shop.here
    kinds = {good: "Jumbo bag" if at < 4 else f"Thing{'abcdefghij'[at // 4]} box" for at, good in enumerate(GOODS)}
    api.change(*({"item": good, "title": f"{kind} {good}"} for good, kind in kinds.items()))
    put(api, "product", template="product", n=3)
    put(api, "alternatives", template="alternatives")
    assert api.listed(placement="product", anchor="hub") == ["g00", "g01", "g04"]
    assert api.listed(placement="alternatives", anchor="g00") == ["g01", "g02", "g03"]

    api.change(*({"item": good, "attributes": {"group": at // 8}} for at, good in enumerate(GOODS)))
    api.change({"item": "hub", "attributes": {"group": 0}})
    put(api, "product", template="product", n=3)
    put(api, "alternatives", template="alternatives")
    assert api.listed(placement="product", anchor="hub") == ["g08", "g09", "g10"]
    assert api.listed(placement="alternatives", anchor="hub") == GOODS[:8]


def test_a_named_version_is_kept_until_an_erasure_retires_it(small_shop, monkeypatch):
    monkeypatch.setattr(versions, "KEPT_VERSIONS", 1)
    monkeypatch.setattr(versions, "GRACE", timedelta(0))
    api, store = small_shop.here, small_shop.store
    put(api, "old", version=1, arms=[{"name": "a"}, {"name": "b", "n": 1}])
    for _ in range(3):
        small_shop.train()
    versions.drop_unused(store)
    assert [version.status for version in versions.listed(store, "default")] == ["ready", "ready", "pruned", "ready"]
    assert api.recommend("cups", placement="old")["version"] == 1
    api.refused("PUT", "/admin/placements/gone", {"version": 2}, 410)
    with pytest.raises(Conflict, match="placements: old"):
        models.delete(store, "default")

    erase_now(store, "ada")
    assert (placements.get(store, "old").options, placements.get(store, "old").arms) == ({}, [])
    eventually(lambda: api.post("/recommend", json={"placement": "old"}).json().get("version") == 5)
    assert api.ok("GET", "/placements/old/results")["ended_at"]
