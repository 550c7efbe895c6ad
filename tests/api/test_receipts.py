import time

import pytest

from tests.api.shop import BASKETS, eventually
from whyrec.store import receipt_ids, receipts


def why(api, receipt, item):
    return api.ok("POST", "/explain", {"id": receipt, "item": item})


def test_a_receipt_explains_its_answer_on_any_replica_whatever_has_changed(shop):
    api = shop.here
    api.change({"item": "g01", "available": False}, {"item": "g30", "available": False})
    api.tell({"user": "ada", "item": "hub"}, {"user": "bo", "item": "news"}, {"user": "cy", "item": "news"})
    block = api.ok("POST", "/admin/models/default/blocks", {"between": ["milk", "cups"], "note": "Sour"}, 201)
    request = {"user": "ada", "n": 6, "trending": 1, "exclude": ["g00"]}
    eventually(lambda: "news" in api.listed(**request))
    answer = api.recommend(**request, receipt=True)
    assert [place["item"] for place in answer["recommendations"]] == ["saucers", "teapot", "g02", "g03", "g04", "news"]
    items = ["saucers", "teapot", "g00", "g01", "g02", "g04", "g05", "g30", "milk", "news", "cups", "sugar"]
    verdicts = [api.explain(item, **request) for item in items]
    assert [why(shop.there, answer["id"], item) for item in items] == verdicts

    api.change(
        {"item": "saucers", "available": False},
        {"item": "g01", "available": True},
        {"item": "g05", "available": False},
    )
    api.tell({"user": "ada", "item": "teapot"})
    api.ok("DELETE", f"/admin/models/default/blocks/{block['id']}", status=204)
    api.ok("POST", "/admin/models/default/blocks", {"between": ["hub", "g02"]}, 201)
    shop.load(BASKETS[3:], "replace")
    shop.await_version(shop.train())
    assert [why(shop.there, answer["id"], item) for item in items] == verdicts


def test_a_receipt_outlasts_a_change_of_category(small_shop):
    api = small_shop.here
    api.change({"item": "teapot", "categories": ["tea"]}, {"item": "g09", "categories": ["tea"]})
    receipt = api.recommend("cups", categories=["tea"], receipt=True)["id"]
    api.change({"item": "teapot", "categories": ["pots"]}, {"item": "saucers", "title": "Saucers"})
    assert [why(api, receipt, item)["rank"] for item in ("teapot", "g09")] == [1, 2]
    assert why(api, receipt, "saucers")["filter"] == "categories"


def test_a_receipt_outlasts_its_models_move_to_another_dataset(small_shop):
    api = small_shop.here
    api.change({"item": "saucers", "available": False})
    receipt = api.recommend("cups", n=2, receipt=True)["id"]
    api.change({"item": "saucers", "available": True})
    small_shop.await_version(small_shop.load(BASKETS[3:], dataset="next").train(dataset="next"))
    assert [why(api, receipt, item)["rank"] for item in ("teapot", "milk", "saucers")] == [1, 2, None]


def test_an_expired_receipt_gives_410_and_an_unknown_one_404(small_shop, monkeypatch):
    api, now, now_ns = small_shop.here, time.time, time.time_ns
    receipt = api.recommend("cups", receipt=True)["id"]
    api.refused("POST", "/explain", {"id": receipt_ids.new_id(), "item": "milk"}, 404)
    assert "cannot go with n" in api.refused("POST", "/explain", {"id": receipt, "item": "milk", "n": 3})
    monkeypatch.setattr(time, "time", lambda: now() + 8 * 86_400)
    monkeypatch.setattr(time, "time_ns", lambda: now_ns() + 8 * 86_400 * 10**9)
    api.refused("POST", "/explain", {"id": receipt, "item": "milk"}, 410)


def test_receipts_that_wait_at_shutdown_are_written(small_shop):
    with type(small_shop)(small_shop.store, small_shop.folder) as other:
        receipt = other.replica().recommend("cups", receipt=True)["id"]
    assert receipts.get(small_shop.store, receipt).version == 1


def test_click_through_is_reported_per_version(shop):
    api = shop.here
    first = [api.recommend("cups", receipt=True)["id"] for _ in range(4)]
    shop.await_version(shop.train())
    second = api.ok("POST", "/recommend/batch", {"requests": [{"items": ["cups"], "receipt": True}] * 2})["results"][0][
        "id"
    ]
    shop.there.tell(*({"user": "bo", "item": "milk", "receipt": receipt} for receipt in (first[0], first[0], second)))
    paged = api.recommend("cups", receipt=True, n=1, offset=1)["id"]
    no_clicks = [("unlisted", None, first[1]), ("milk", "impression", first[2]), ("saucers", None, paged)]
    api.tell(*({"user": "bo", "item": item, "type": kind, "receipt": receipt} for item, kind, receipt in no_clicks))
    rows = api.ok("GET", "/models/default/click-through")["items"]
    assert {row["version"]: (row["receipts"], row["clicked"], row["rate"]) for row in rows} == {
        1: (4, 1, pytest.approx(0.25)),
        2: (3, 1, pytest.approx(1 / 3)),
    }
