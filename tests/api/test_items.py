import time

from tests.api.shop import GOODS, Shop, eventually


def test_a_hidden_item_leaves_every_list_here_at_once_and_there_soon(shop):
    shop.here.tell(*({"user": user, "item": "teapot"} for user in "abc"))
    shop.here.change({"item": "teapot", "available": False}, {"item": "hub", "available": False})
    assert shop.here.listed("cups", n=3) == ["saucers", "milk", "g00"]
    assert shop.here.listed(n=1, trending=1, version=1) == ["g00"]
    assert shop.here.listed("cups", only=["teapot"]) == []
    assert shop.here.explain("teapot", "cups")["filter"] == "available"
    eventually(lambda: shop.there.listed("cups", n=3) == ["saucers", "milk", "g00"])

    shop.here.change({"item": "teapot", "available": True})
    assert shop.here.listed("cups", n=2) == ["saucers", "teapot"]


def test_a_change_of_category_binds_rules_and_fill(shop):
    shop.here.change({"item": "milk", "categories": ["dairy", "cold"]}, {"item": "g07", "categories": ["dairy"]})
    assert shop.here.listed("cups", categories=["dairy"]) == ["milk", "g07"]
    shop.here.change({"item": "g07", "categories": ["toys"]})
    assert shop.here.listed("cups", categories=["dairy"]) == ["milk"]
    eventually(lambda: shop.there.listed("cups", categories=["toys"]) == ["g07"])


def test_of_one_item_twice_in_a_batch_the_last_wins(shop):
    twice = {"item": "saucers", "title": "Plates", "available": False}, {"item": "saucers", "available": True}
    assert shop.here.change(*twice) == {"dataset": "default", "items": 1}
    assert shop.here.recommend("cups")["recommendations"][0]["title"] == "Plates"


def test_a_field_left_out_stays_and_null_clears_it(small_shop):
    api, title = small_shop.here, 'Blue "saucers" <b>\\ é\n'
    api.change({"item": "saucers", "title": title, "categories": ["china"], "available_until": "2001-01-01"})
    assert api.listed("cups", categories=["china"]) == []
    api.change({"item": "saucers", "available_until": None})
    assert api.recommend("cups", categories=["china"])["recommendations"][0]["title"] == title
    assert api.explain("saucers", "cups")["text"].endswith(f"had {title}.")
    api.change({"item": "saucers", "title": None, "categories": None})
    assert api.recommend("cups")["recommendations"][0]["title"] is None
    assert api.listed("cups", categories=["china"]) == []


def test_an_item_runs_out_at_its_time_without_any_write(small_shop, monkeypatch):
    api, now = small_shop.here, time.time
    api.change({"item": "saucers", "available_until": now() + 3600})
    assert api.listed("cups", n=1) == ["saucers"]
    monkeypatch.setattr(time, "time", lambda: now() + 3601)
    assert api.listed("cups", n=1) == ["teapot"]


def test_the_calendars_ends_mean_long_ago_and_never(small_shop):
    ends = {"saucers": "0001-01-01T00:00:00+05:00", "teapot": "9999-12-31T23:59:59-05:00"}
    small_shop.here.change(*({"item": item, "available_until": end} for item, end in ends.items()))
    assert small_shop.here.listed("cups", n=1) == ["teapot"]


def test_one_bad_item_changes_nothing(small_shop):
    items = [{"item": "g00", "available": False}, {"item": "g01", "available_until": "soon"}]
    assert "items.1.available_until" in small_shop.here.refused("PATCH", "/items", {"items": items})
    assert small_shop.here.listed("hub", n=2) == GOODS[:2]


def test_availability_outlasts_retraining(small_shop):
    small_shop.here.change({"item": "saucers", "available": False})
    small_shop.await_version(small_shop.train())
    assert small_shop.here.listed("cups", n=1) == ["teapot"]


def test_without_a_default_model_or_dataset_live_data_must_name_its_dataset(sqlite_store, tmp_path):
    with Shop(sqlite_store, tmp_path) as shop:
        shop.load(dataset="shop").train(model="shop", dataset="shop")
        api, hiding = shop.start().here, {"items": [{"item": "saucers", "available": False}]}
        assert "The datasets are: shop" in api.refused("PATCH", "/items", hiding, 404)
        assert "The datasets are: shop" in api.refused("POST", "/events", {"user": "bo", "item": "cups"}, 404)
        api.ok("PATCH", "/items", hiding | {"dataset": "shop"})
        assert api.listed("cups", model="shop", n=1) == ["teapot"]


def test_details_can_be_read_back(small_shop):
    api, attributes = small_shop.here, {"brand": "Regency", "price": 12.5, "new": True, "sizes": [1, "XL"]}
    api.change({"item": "teapot", "title": "Betty", "attributes": attributes | {"old": 1}}, {"item": "007"})
    api.change({"item": "teapot", "attributes": {"old": None}}, {"item": "teapot", "attributes": {}})
    assert api.ok("GET", "/items?item=teapot&item=absent")["items"] == [
        {
            "item": "teapot",
            "title": "Betty",
            "categories": [],
            "available": True,
            "available_until": None,
            "attributes": attributes,
        }
    ]
    api.change({"item": "teapot", "attributes": None})
    first = api.ok("GET", "/items?limit=1")
    second = api.ok("GET", f"/items?limit=1&cursor={first['next_cursor']}")
    assert [(row["item"], row["attributes"]) for row in first["items"] + second["items"]] == [
        ("007", {}),
        ("teapot", {}),
    ]
    assert "no dataset 'shpo'" in api.refused("GET", "/items?dataset=shpo", status=404)


def test_an_attribute_that_cannot_be_kept_is_refused_by_name(small_shop):
    for value in ({"nested": 1}, [[1]], [None], "x" * 2001, "\0", [1] * 101):
        body = {"items": [{"item": "teapot", "attributes": {"brand": value}}]}
        assert "attributes.brand" in small_shop.here.refused("PATCH", "/items", body)
    assert small_shop.here.ok("GET", "/items")["items"] == []
