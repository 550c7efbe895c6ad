"""Experiments: who gets which arm, and what their results count."""

import time
from collections import Counter
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import select

from whyrec.errors import Unavailable
from whyrec.store import participants, receipts, tables, traffic
from whyrec.store.people import client_of
from whyrec.workflows import experiments
from whyrec.workflows.erasures import erase_now

ARMS = [{"name": "a", "n": 1}, {"name": "b", "n": 2}]


def start(client, arms=ARMS, **options):
    client.ok("PUT", "/admin/placements/cart", {"receipt": True, "arms": arms, **options})


def show(client, **who):
    return client.recommend("cups", placement="cart", **who)


def show_all(client, people):
    requests = [{"items": ["cups"], "placement": "cart", **who} for who in people]
    return client.ok("POST", "/recommend/batch", {"requests": requests})["results"]


def results(shop, query=""):
    shop.there.app.state.replica.flush()
    return shop.here.ok("GET", f"/placements/cart/results{query}")


def total(found, *names):
    return tuple(sum(arm[name] for arm in found["arms"]) for name in names)


def stored_ids(store):
    with store.read() as connection:
        return set(connection.scalars(select(tables.participants.c.id)))


def test_a_person_keeps_their_arm_on_every_replica_and_through_signing_in(shop):
    here, there, numbers = shop.here, shop.there, range(16)
    start(here)
    anonymous = [show(here, session=f"s{at}")["arm"] for at in numbers]
    known = [show(there, user=f"k{at}")["arm"] for at in numbers]
    assert set(anonymous) == set(known) == {"a", "b"}
    assert [show(there, session=f"s{at}")["arm"] for at in numbers] == anonymous
    results(shop)

    here.tell(*({"item": "milk", "user": f"new{at}", "session": f"s{at}"} for at in numbers))
    here.tell(*({"item": "milk", "user": f"k{at}", "session": f"t{at}"} for at in numbers))
    for replica in (there, here):
        assert [show(replica, user=f"new{at}")["arm"] for at in numbers] == anonymous
        assert [show(replica, user=f"new{at}", session=f"later{at}")["arm"] for at in numbers] == anonymous
        assert [show(replica, session=f"t{at}")["arm"] for at in numbers] == known
    found = results(shop)
    assert {arm["name"]: arm["people"] for arm in found["arms"]} == Counter(anonymous + known)
    assert total(found, "lists") == (9 * len(numbers),)


def test_a_join_keeps_the_arm_before_anything_is_written(small_shop, monkeypatch):
    def refuse(*arguments):
        raise Unavailable("Not now.")

    here, there = small_shop.here, small_shop.replica()
    start(here)
    with monkeypatch.context() as patch:
        patch.setattr(participants, "add", refuse)
        arms = [show(here, session=f"s{at}")["arm"] for at in range(16)]
        here.tell(*({"item": "milk", "user": f"new{at}", "session": f"s{at}"} for at in range(16)))
        assert [show(there, user=f"new{at}")["arm"] for at in range(16)] == arms
    there.app.state.replica.flush()
    assert total(results(small_shop), "people", "lists") == (16, 32)


def test_results_count_clicks_orders_and_returns_and_outlive_receipts_and_the_end(shop, monkeypatch):
    api = shop.here
    start(api)
    api.tell({"user": "ann", "item": "cups", "type": "purchase", "value": 1000})  # before her first list
    answer, other = show(api, session="s"), show(api, user="ann")
    click = {"session": "s", "type": "click", "receipt": answer["id"]}
    api.tell(click | {"item": "saucers"}, click | {"item": "saucers"})
    api.tell({"user": "ann", "item": "sugar", "type": "click", "receipt": other["id"]})  # it was not listed
    order = {"user": "bob", "session": "s", "type": "purchase"}
    api.tell(order | {"item": "saucers", "quantity": 4, "value": 20}, order | {"item": "milk", "value": 3})
    api.tell({"user": "bob", "item": "teapot", "type": "purchase", "value": 30})
    api.tell(
        {"user": "bob", "item": "saucers", "type": "return", "quantity": 1},
        {"user": "ann", "item": "cups", "type": "return", "value": 1000},
        {"user": "bob", "item": "sugar", "type": "cart", "value": 500},
        {"user": "ann", "item": "sugar", "type": "purchase", "value": 70, "time": "2020-01-01T00:00:00"},
        {"user": "stranger", "item": "milk", "type": "purchase", "value": 9},
    )
    found = results(shop)
    assert total(found, "people", "lists", "clicks", "orders", "revenue") == (2, 2, 1, 2, 48)
    [arm] = [arm for arm in found["arms"] if arm["name"] == answer["arm"]]
    assert (arm["revenue_per_person"], found["goal"], found["settled"]) == (48 / arm["people"], "revenue", False)

    monkeypatch.setattr(shop.store, "config", shop.store.config.model_copy(update={"receipt_retention": "1s"}))
    time.sleep(1)
    receipts.expire(shop.store)
    api.refused("POST", "/explain", {"id": answer["id"], "item": "saucers"}, 404)
    assert results(shop) == found
    assert [(one.placement, one.lists, one.clicks) for one in traffic.summary(shop.store)] == [("cart", 2, 1)]

    start(api, n=5)
    assert results(shop) == found
    start(api, [*ARMS, {"name": "c"}])
    api.tell({"user": "bob", "item": "milk", "type": "purchase", "value": 5})
    assert (results(shop)["experiment"], total(results(shop), "people", "revenue")) == (2, (0, 0))
    api.ok("DELETE", "/admin/placements/cart", status=204)
    ended = results(shop, "?experiment=1")
    assert (ended["arms"], ended["experiments"]) == (found["arms"], [1, 2])
    monkeypatch.setattr(experiments, "SEALED_AFTER", timedelta(0))
    experiments.seal_ended(shop.store)
    assert (results(shop, "?experiment=1"), stored_ids(shop.store)) == (ended, set())


def test_the_lines_of_an_order_are_one_order_even_if_they_come_one_by_one_without_a_session(small_shop):
    api = small_shop.here
    start(api)
    show(api, user="ann")
    for item, at in (("cups", None), ("saucers", None), ("milk", time.time() + 600)):
        api.tell({"user": "ann", "item": item, "type": "purchase", "value": 2, "time": at})
    assert total(results(small_shop), "orders", "revenue") == (2, 6)


def test_a_lift_over_a_holdout_is_told_in_words(small_shop):
    api, people = small_shop.here, [{"user": f"p{at}"} for at in range(400)]
    start(api, [{"name": "none", "holdout": True, "share": 0.4}, {"name": "shown"}], pins=[{"item": "x", "rank": 1}])
    answers = show_all(api, people)
    assert {(answer["arm"], bool(answer["recommendations"])) for answer in answers} == {
        ("none", False),
        ("shown", True),
    }
    held_out = next(who for who, answer in zip(people, answers, strict=True) if answer["arm"] == "none")
    assert api.explain("saucers", "cups", placement="cart", **held_out)["filter"] == "holdout"
    assert (show(api)["arm"], show(api, user="previewer", arm="none")["recommendations"]) == ("shown", [])
    assert "No arm is ahead" in results(small_shop)["text"]

    buyers = [who for at, who in enumerate(people) if at % (2 if answers[at]["arm"] == "shown" else 20) == 0]
    api.tell(*(who | {"item": "milk", "type": "purchase", "value": 10} for who in buyers))
    found = results(small_shop)
    assert total(found, "people", "lists", "revenue") == (400, 400, 10 * len(buyers))
    assert (found["goal"], found["ahead"], found["settled"], found["uneven_split"]) == ("revenue", "shown", True, False)
    assert found["text"].startswith("Arm shown is ahead of none in revenue a person")
    assert "That is settled" in found["text"]

    with small_shop.store.write() as connection:
        connection.execute(tables.participants.delete().filter_by(arm="none").where(tables.participants.c.id < "p36"))
    found = results(small_shop)
    assert (found["uneven_split"], found["settled"], "uneven" in found["text"]) == (True, False, True)


def test_the_sessions_of_one_client_are_one_person_who_clicked(small_shop):
    api = small_shop.here
    start(api, goal="clicks")
    show_all(api, [{"session": f"s{at}"} for at in range(100)])
    crowd = [{"session": f"{client_of('192.0.2.1', 'shop')}{at}"} for at in range(200)]
    clicks = zip(crowd, show_all(api, crowd), strict=True)
    api.tell(*(who | {"item": "saucers", "type": "click", "receipt": answer["id"]} for who, answer in clicks))
    found = results(small_shop)
    assert (total(found, "people", "clickers"), found["settled"], found["uneven_split"]) == ((101, 1), False, False)


@pytest.mark.parametrize(("subject", "id", "left"), [("user", "ann", set()), ("session", "s1", {"ann", "s2"})])
def test_an_erasure_reaches_participants(small_shop, subject, id, left):
    api = small_shop.here
    start(api)
    show_all(api, [{"session": "s1"}, {"session": "s2", "user": "ann"}, {"user": "bob"}])
    api.tell({"user": "ann", "session": "s1", "item": "milk", "type": "purchase", "value": 5})
    assert total(results(small_shop), "people", "revenue") == (2, 5)
    erase_now(small_shop.store, id, subject=subject)
    show(api, **{subject: id})  # it was on its way
    assert total(results(small_shop), "revenue") == (0,)
    assert stored_ids(small_shop.store) == {"bob", *left}


def test_arms_purchases_and_erasures_follow_a_model_from_dataset_to_dataset(shop):
    api, numbers = shop.here, range(12)
    start(api)
    arms = [answer["arm"] for answer in show_all(api, [{"session": f"s{at}"} for at in numbers])]
    api.tell(*({"user": f"p{at}", "session": f"s{at}", "item": "milk", "type": "view"} for at in numbers))
    for dataset in ("monday", "tuesday"):
        shop.await_version(shop.load(dataset=dataset).train(dataset=dataset))
        assert api.tell({"user": "p0", "item": "milk", "type": "purchase", "value": 5})["dataset"] == dataset
    assert total(results(shop), "people", "revenue") == (12, 10)
    assert [show(shop.there, user=f"p{at}")["arm"] for at in numbers] == arms
    assert total(results(shop), "people") == (12,)
    erase_now(shop.store, "s1", "tuesday", subject="session")
    assert "s1" not in stored_ids(shop.store)


def test_list_quality_adds_up_over_processes(small_shop):
    here, there = small_shop.here, small_shop.replica()
    here.ok("PUT", "/admin/placements/cart", {"n": 4})
    here.recommend("cups", "unheard-of", placement="cart")  # three by rules, and then hub
    there.recommend("hub", placement="cart", exclude=["g00"])
    there.recommend("saucers", placement="cart", n=1)
    there.recommend("odd", placement="cart", n=1)
    there.recommend("cups")
    there.app.state.replica.flush()
    scraped = {
        sample.name.removeprefix("whyrec_placement_"): sample.value
        for family in text_string_to_metric_families(here.get("/metrics").text)
        for sample in family.samples
        if sample.labels.get("placement") == "cart"
    }
    assert 0 < scraped.pop("model_age_seconds") < 600
    assert scraped == {"lists": 4, "fill_share": 1 / 10, "unknown_share": 1 / 5, "top_item_share": 1 / 4}
