import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import update

from tests.api.shop import BASKETS, GOODS, eventually
from tests.store.shop import baskets, put, train
from whyrec.store import models, tables, versions

ACTIVATE = "/admin/models/default/activate"


def damage(shop, number):
    catalog = versions.get(shop.store, "default", number).catalog
    with shop.store.write() as connection:
        connection.execute(update(tables.chunks).where(tables.chunks.c.bundle == catalog).values(data=b"rot"))
    for path in shop.store.cache_folder.glob(f"*{catalog}*"):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def test_activation_and_rollback_hold_here_at_once_and_reach_every_replica(shop):
    api = shop.here
    shop.train(activate=False, min_confidence=0.6)
    assert api.listed("cups", fill=False) == ["saucers", "teapot", "milk"]
    assert api.ok("POST", ACTIVATE, {"version": 2})["number"] == 2
    assert api.listed("cups", fill=False) == ["saucers"]
    shop.await_version(2)
    assert api.ok("POST", "/admin/models/default/rollback")["number"] == 1
    assert api.recommend()["version"] == 1
    shop.await_version(1)
    api.refused("POST", ACTIVATE, {"version": 3}, 404)


def test_a_rollback_that_names_its_version_is_safe_to_repeat_and_pauses_retraining(shop):
    api, seen = shop.here, {"version": 1, "replacing": 2}
    shop.train()
    assert [api.ok("POST", "/admin/models/default/rollback", seen)["number"] for _ in range(2)] == [1, 1]
    assert api.ok("GET", "/models/default")["auto_retrain"] == "paused"
    assert "rollback" in api.ok("GET", "/models/default/auto-retrain")["waiting"]
    assert api.ok("PUT", "/admin/models/default/auto-retrain", {"enabled": False})["auto_retrain"] == "off"
    shop.train()
    api.refused("POST", "/admin/models/default/rollback", seen, 409)
    api.refused("POST", ACTIVATE, seen, 409)


def test_a_rollback_from_another_dataset_brings_back_titles_and_keeps_stock_and_events(shop):
    api = shop.here
    api.ok("PATCH", "/items", {"items": [{"item": "teapot", "title": "Teapot"}]})
    put(shop.store, baskets(), dataset="wrong")
    train(shop.store, dataset="wrong", force=True)
    api.ok("PATCH", "/items", {"items": [{"item": "saucers", "available": False}]})
    api.ok("POST", "/events", {"user": "zoe", "item": "cups"})
    api.ok("POST", "/admin/models/default/rollback")
    listed = api.recommend(user="zoe")["recommendations"]
    assert [(row["item"], row["title"]) for row in listed[:2]] == [("teapot", "Teapot"), ("milk", None)]


def test_versions_are_listed_in_pages(small_shop):
    api = small_shop.here
    small_shop.train()
    assert [(model["name"], model["active_version"]) for model in api.ok("GET", "/models")["items"]] == [("default", 2)]
    first = api.ok("GET", "/models/default/versions?limit=1")
    second = api.ok("GET", f"/models/default/versions?limit=1&cursor={first['next_cursor']}")
    assert [version["number"] for version in first["items"] + second["items"]] == [2, 1]
    assert second["next_cursor"] is None
    assert api.ok("GET", "/models/default/versions/1") == second["items"][0]
    assert api.ok("GET", "/models/default")["dataset"] == api.ok("GET", "/admin/datasets")["items"][0]["name"]
    api.refused("GET", "/models/other/versions", status=404)


def test_pages_with_a_version_hold_distinct_items_across_a_retrain(shop):
    first = shop.here.recommend("hub")
    shop.load([["hub", good] for number, good in enumerate(GOODS) for _ in range(2 + number)], "replace")
    shop.await_version(shop.train())
    assert shop.here.listed("hub", n=1) == ["g39"]
    later = [shop.there.listed("hub", offset=offset, version=first["version"]) for offset in (10, 20)]
    assert [place["item"] for place in first["recommendations"]] + later[0] + later[1] == GOODS[:30]


def test_no_request_fails_or_mixes_versions_during_swaps(shop):
    shop.train(min_confidence=0.6)
    expected, stop = {1: ["saucers", "teapot", "milk"], 2: ["saucers"]}, threading.Event()

    def ask(replica):
        seen = set()
        while not stop.wait(0.005):
            answer = replica.recommend("cups", fill=False)
            assert [place["item"] for place in answer["recommendations"]] == expected[answer["version"]]
            seen.add(answer["version"])
        return seen

    with ThreadPoolExecutor() as pool:
        asking = [pool.submit(ask, replica) for replica in (shop.here, shop.there)]
        try:
            for version in (1, 2) * 5:
                shop.here.ok("POST", ACTIVATE, {"version": version})
                shop.await_version(version)
        finally:
            stop.set()
    assert all(future.result() for future in asking)


def test_a_damaged_catalog_cannot_be_activated(shop):
    damage(shop, shop.train(activate=False))
    shop.here.refused("POST", ACTIVATE, {"version": 2}, 409)
    shop.here.refused("POST", "/recommend", {"version": 2}, 409)
    assert shop.here.ok("GET", "/models/default")["active_version"] == shop.here.recommend()["version"] == 1


def test_when_the_active_catalog_turns_out_damaged_the_version_before_serves(shop, caplog):
    damage(shop, shop.train(activate=False))
    with shop.store.change() as connection:
        connection.execute(update(tables.models).values(active_version=2, previous_version=1))
    eventually(lambda: "Version 2 of model 'default' cannot be loaded" in caplog.text)
    shop.here.change({"item": "saucers", "available": False})
    for replica in (shop.here, shop.replica("newcomer")):
        answer = replica.recommend("cups")
        assert (answer["version"], answer["recommendations"][0]["item"]) == (1, "teapot")
    shop.await_version(shop.train())


def test_a_model_that_is_deleted_and_trained_again_serves_its_new_rules(small_shop):
    models.delete(small_shop.store, "default")
    small_shop.load(BASKETS[6:], "replace").train()
    eventually(
        lambda: small_shop.here.get("/recommend?item=cups").json().get("recommendations", [{}])[0].get("item") == "milk"
    )
