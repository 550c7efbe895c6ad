import time
from concurrent.futures import ThreadPoolExecutor

from tests.api.shop import GOODS, eventually
from whyrec.workflows.erasures import EraseRequest, run_erasure


def test_the_next_list_lacks_an_item_that_the_user_has_just_taken(shop):
    for replica in (shop.here, shop.there):
        assert replica.listed(user="ada", n=2) == ["saucers", "teapot"]
    shop.here.ok("POST", "/events", {"user": "ada", "item": "saucers"})
    for replica in (shop.here, shop.there):
        assert replica.recommend(user="ada") == replica.recommend("cups", "saucers")


def test_a_users_history_comes_before_the_items_in_the_order_of_time(small_shop):
    api = small_shop.here
    late, early = "2024-05-01T10:30:00Z", "2024-05-01T12:00:00+02:00"
    api.tell({"user": "bo", "item": "saucers", "time": late}, {"user": "bo", "item": "cups", "time": early})
    verdict = api.explain("teapot", "milk", user="bo")
    assert {tuple(rule["antecedent"]): rule["age"] for rule in verdict["other_rules"]} == {
        ("saucers",): 1,
        ("cups",): 2,
    }
    assert api.recommend(user="nobody") == api.recommend()


def test_a_resent_event_counts_once(shop):
    event = {"id": "e1", "user": "bo", "item": "cups"}
    assert shop.here.tell(event, event) == {"dataset": "default", "accepted": 1, "duplicates": 1, "errors": []}
    assert shop.there.tell(event, {"id": "e2", "user": "bo", "item": "teapot"})["accepted"] == 1
    shop.await_version(shop.train())
    (reason,) = shop.here.explain("teapot", "cups")["because"]
    assert (reason["support"], reason["antecedent_support"]) == (7, 13)


def test_bad_events_are_reported_by_row_and_the_others_stored(small_shop):
    api = small_shop.here
    intake = api.tell(
        {"user": "bo"},
        {"user": "bo", "item": "cups", "time": 1_700_000_000_000},
        {"item": "milk"},
        {"user": "bo", "item": "milk", "time": "yesterday"},
        {"user": "bo", "item": "milk", "time": time.time() + 2 * 86_400},
        "milk",
        {"user": "bo", "item": "milk", "price": 3},
        {"session": 5, "item": 7},
    )
    assert intake["accepted"] == 2
    faults = [(fault["index"], fault["field"]) for fault in intake["errors"]]
    assert faults == [(0, "item"), (2, "user"), (3, "time"), (4, "time"), (5, ""), (6, "price")]
    assert api.recommend(user="bo") == api.recommend("cups")
    assert "events.0.item" in api.refused("POST", "/events", {"events": [{"user": "bo"}]})
    assert "needs a user or a session" in api.refused("POST", "/events", {"item": "cups"})
    assert "'other'" in api.refused("POST", "/events", {"dataset": "other", "user": "bo", "item": "cups"}, 404)


def test_concurrent_requests_each_get_their_own_users_history(shop):
    shop.here.tell(*({"user": f"fan-{good}", "item": item} for good in GOODS for item in ("hub", good)))
    with ThreadPoolExecutor(8) as pool:
        lists = list(pool.map(lambda good: shop.there.listed(user=f"fan-{good}", n=39), GOODS))
    assert lists == [[other for other in GOODS if other != good] for good in GOODS]


def test_trending_places_go_to_what_rises_even_if_the_model_has_never_seen_it(shop):
    api, two_hours_ago = shop.here, time.time() - 7200
    assert api.listed("hub", n=4, trending=2) == GOODS[:4]
    api.change({"item": "news", "title": "Breaking"})
    crowds = {"news": 9, "g00": 8, "sugar": 3, "milk": 2, "odd": 1}
    api.tell(*({"user": f"{item}{fan}", "item": item} for item, fans in crowds.items() for fan in range(fans)))
    api.tell(*[{"user": "bot", "item": "spam"}] * 50)
    api.tell(*({"user": f"early{fan}", "item": "stale", "time": two_hours_ago} for fan in range(50)))

    for replica in (api, shop.there):
        eventually(lambda replica=replica: replica.listed("hub", n=4, trending=2) == ["g00", "g01", "news", "sugar"])
    news = {"item": "news", "title": "Breaking", "score": 0.0, "source": "trending", "because": []}
    news["reason"] = "Breaking is trending now."
    assert api.recommend("hub", n=4, trending=2)["recommendations"][2] == news
    assert api.listed("hub", n=4, trending=2, offset=4) == GOODS[2:6]
    assert api.listed("hub", n=4, trending=2, offset=3) == ["sugar", *GOODS[2:5]]
    assert api.listed("hub", "news", n=2, trending=1, exclude=["sugar"]) == ["g00", "milk"]
    assert api.listed(n=5, trending=2, fill=False) == ["news", "g00"]
    for item, expected in {"g01": ("recommended", 2), "sugar": ("recommended", 4), "g02": ("outranked", 5)}.items():
        verdict = api.explain(item, "hub", n=4, trending=2)
        assert (verdict["status"], verdict["rank"]) == expected
    assert api.explain("g01", "hub", n=2, trending=2)["status"] == "outranked"


def test_later_pages_that_exclude_the_first_ones_trending_items_outlast_a_change_of_trend(small_shop):
    api = small_shop.here
    api.tell(*({"user": user, "item": "g05"} for user in "ab"))
    assert api.listed("hub", n=4, trending=1) == [*GOODS[:3], "g05"]
    api.tell(*({"user": user, "item": "g06"} for user in "cdef"))
    eventually(lambda: api.listed("hub", n=4, trending=1)[-1] == "g06")
    assert api.listed("hub", n=4, offset=3, exclude=["g05"]) == ["g03", "g04", "g06", "g07"]


def test_an_item_that_was_left_out_of_training_never_trends(small_shop):
    small_shop.await_version(small_shop.train(exclude_items=["postage"]))
    small_shop.here.tell(*({"user": user, "item": "postage"} for user in "abc"))
    small_shop.here.tell(*({"user": user, "item": "news"} for user in "de"))
    assert small_shop.here.listed(n=1, trending=1) == ["news"]


def test_an_erased_user_is_hidden_at_once_and_the_versions_mined_with_them_retired(shop):
    api = shop.here
    api.tell({"user": "ada", "item": "saucers"})
    receipt = api.recommend(user="ada", receipt=True)["id"]
    assert shop.there.listed(user="ada", n=1) == ["teapot"]

    job = api.ok("POST", "/admin/erasures", {"user": "ada"}, 202)
    assert "ada" not in job["request"].values()
    assert api.recommend(user="ada") == api.recommend()
    assert api.post("/explain", json={"id": receipt, "item": "teapot"}).status_code in (404, 410)
    eventually(lambda: shop.there.recommend(user="ada") == shop.there.recommend())

    run_erasure(shop.store, EraseRequest(**job["request"]))
    shop.await_version(2)
    assert api.explain("teapot", "cups")["because"][0]["antecedent_support"] == 11
    eventually(lambda: api.post("/recommend", json={"version": 1}).status_code == 410)


def test_type_quantity_and_value_are_stored(shop):
    sale = {"user": "ada", "item": "milk", "type": "purchase", "quantity": 2, "value": 19.9}
    bad = [sale | change for change in ({"type": ""}, {"quantity": "many"}, {"value": 1e300}, {"value": "NaN"})]
    answer = shop.here.tell(sale, {"user": "ada", "item": "cups"}, *bad)
    assert [error["field"] for error in answer["errors"]] == ["type", "quantity", "value", "value"]
    stored = shop.store.fetch("SELECT type, quantity, value FROM events ORDER BY number")
    assert stored == [("purchase", 2, 19.9), (None, None, None)]


def test_nothing_trends_through_one_person_or_through_one_who_is_being_erased(shop):
    api = shop.here
    api.tell(*({"user": "bot", "session": str(visit), "item": "spam"} for visit in range(9)))
    api.tell({"user": "bo", "item": "news"}, {"user": "cy", "item": "news"})
    assert api.listed(n=2, trending=2, fill=False) == ["news"]
    api.ok("POST", "/admin/erasures", {"user": "bo"}, 202)
    eventually(lambda: api.listed(n=2, trending=2, fill=False) == [])


def test_a_sessions_events_are_items_in_hand_until_it_is_erased(shop):
    api = shop.there
    api.tell({"session": "visit", "item": "cups"})
    assert api.listed(session="visit", n=3) == api.listed("cups", n=3)
    receipt = api.recommend(session="visit", receipt=True)["id"]
    assert "not both" in api.refused("POST", "/admin/erasures", {"user": "ada", "session": "visit"})
    job = api.ok("POST", "/admin/erasures", {"session": "visit"}, 202)
    assert api.listed(session="visit", n=3) == api.listed(n=3)
    api.refused("POST", "/explain", {"id": receipt, "item": "teapot"}, 404)
    assert run_erasure(shop.store, EraseRequest(**job["request"])).interactions == 1
    assert shop.store.fetch("SELECT id FROM receipts") == []


def test_a_removed_import_leaves_histories_at_once(small_shop):
    api, path = small_shop.here, "/admin/datasets/default/imports"
    [first] = api.ok("GET", path)["items"]
    assert api.ok("DELETE", f"{path}/{first['id']}") == first
    assert api.listed(user="ada") == api.listed()
    api.refused("DELETE", f"{path}/{first['id']}", status=404)
