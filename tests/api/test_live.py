"""Live counts, from events to lists."""

import time

import pytest
from sqlalchemy import insert, update

from tests.api.shop import Shop, eventually
from tests.serving.votes import rebuilt, votes_by_item
from whyrec.serving import live
from whyrec.store import events, recent, tables
from whyrec.store.events import Event


@pytest.fixture
def shop(store, tmp_path, monkeypatch):
    monkeypatch.setattr(live, "_TICK", 100_000)
    monkeypatch.setattr(live, "_COMMITTING", 20_000)
    with Shop(store, tmp_path) as opened:
        opened.load().train("blend", fit_steps=0)
        yield opened.start()


def crowd(item, size, first=0):
    return [{"user": f"fan{number}", "item": item} for number in range(first, first + size)]


def tell(shop, *rows):
    """Returns once every replica has counted them."""
    shop.here.tell(*rows)
    read_token, mark = live.LiveCounter(shop.store).read_token, recent.settled(shop.store)[1]
    for api in shop.here, shop.there:
        eventually(lambda api=api: read_token("default", api.recommend()["as_of"]).mark == mark)


def live_reason(place):
    return next((reason for reason in place["because"] if reason["kind"] == "live"), None)


def test_events_add_to_scores_with_their_counts_on_every_replica_and_after_a_restart(shop):
    api = shop.here
    before = api.recommend("cups", n=60)["recommendations"]
    tell(shop, *crowd("news", 40), *crowd("twin", 40), *crowd("milk", 9, first=35))
    answer = api.recommend("cups", n=60, receipt=False)
    assert answer == shop.there.recommend("cups", n=60) == shop.replica("later").recommend("cups", n=60)
    places = {place["item"]: place for place in answer["recommendations"]}
    assert {"news", "twin"} <= set(api.listed("cups", n=5))
    assert (places["news"]["source"], places["news"]["reason"]) == ("popular", "news is popular right now.")
    assert {item: live_reason(place)["support"] for item, place in places.items() if live_reason(place)} == {
        "news": 40,
        "twin": 40,
        "milk": 9,
    }
    for item in "news", "milk":
        verdict = shop.there.explain(item, "cups", n=60)
        assert sum(reason["contribution"] for reason in verdict["because"]) == pytest.approx(places[item]["score"])
    assert "Of 44 people in the last 7 days, 40 had news." in api.explain("news", "cups")["text"]
    assert api.explain("twin", "cups", n=1)["status"] == "outranked"
    assert api.recommend("cups", n=60, live=False)["recommendations"] == before
    assert api.recommend("news")["unknown_items"] == ["news"]
    for kept_out in {"items": ["news"]}, {"user": "fan1"}, {"fill": False}, {"min_support": 41}, {"exclude": ["news"]}:
        assert "news" not in api.listed(n=60, **kept_out)
    api.change({"item": "news", "available": False})
    assert "news" not in api.listed(n=60)


def test_one_person_moves_nobodys_list(shop):
    tell(shop, *(row | {"time": 1_700_000_000} for row in crowd("news", 20) + crowd("milk", 5)))
    before = shop.here.recommend("cups", n=60)["recommendations"]
    items = ["spam", "g39", *(f"made-up-{number}" for number in range(600))]
    flood = [{"user": "bot", "session": f"s{turn}", "item": item} for turn in range(3) for item in items]
    tell(shop, *flood, {"session": "visit", "item": "spam2"})
    tell(shop, {"user": "bot", "session": "visit", "item": "spam2"})
    assert shop.there.recommend("cups", n=60)["recommendations"] == before
    assert votes_by_item(shop.store).total() == 25 + 500


def test_as_of_and_receipts_outlast_later_events_and_a_retraining(shop):
    api = shop.here
    tell(shop, *crowd("news", 30), *crowd("g30", 12))
    whole, first = api.recommend("hub", n=20, trending=1), api.recommend("hub", n=5, receipt=True)
    verdicts = [api.explain(item, "hub", n=5) for item in ("news", "g30", "g20")]
    tell(shop, *crowd("later", 60), *crowd("g20", 50))
    assert api.listed("hub", n=20, trending=1) != [place["item"] for place in whole["recommendations"]]
    for version in 1, 2:
        for replica in shop.there, shop.replica(f"fresh{version}"):
            assert replica.recommend("hub", n=20, trending=1, as_of=first["as_of"]) == whole
            for verdict in verdicts:
                assert replica.explain(verdict["item"], "hub", n=5, as_of=first["as_of"]) == verdict
                assert replica.ok("POST", "/explain", {"id": first["id"], "item": verdict["item"]}) == verdict
        if version == 1:
            shop.await_version(shop.train("blend", fit_steps=0))
    assert not any(map(live_reason, api.recommend("hub", n=60)["recommendations"]))  # training has seen them
    assert "as_of" in api.refused("POST", "/recommend", {"as_of": "2" + first["as_of"][1:]})


def test_an_old_as_of_gives_way_and_an_erasure_reaches_even_a_new_one(shop):
    api = shop.here
    tell(shop, *crowd("news", 2))
    as_of = api.recommend()["as_of"]
    tell(shop, *crowd("other", 9, first=5))
    assert "news" in api.listed(n=60, as_of=as_of)
    api.ok("POST", "/admin/erasures", {"user": "fan0"}, 202)
    assert "news" not in api.listed(n=60) + api.listed(n=60, as_of=as_of)
    eventually(lambda: "news" not in shop.there.listed(n=60, as_of=as_of))
    with shop.store.write() as connection:
        connection.execute(update(tables.events).values(received=tables.events.c.received - 700 * 10**6))
    assert shop.replica("later").recommend(as_of=as_of) == api.recommend()


def test_counts_follow_a_model_to_another_dataset_and_back(shop):
    tell(shop, *crowd("news", 30))
    shop.await_version(shop.load(dataset="other").train("blend", dataset="other", fit_steps=0))
    assert "news" not in shop.there.listed(n=60)
    tell(shop, *crowd("later", 30))
    shop.here.ok("POST", "/admin/models/default/rollback")
    eventually(lambda: {"news", "later"} <= set(shop.there.listed(n=60)))


def test_no_mark_passes_an_event_that_has_yet_to_commit(store, monkeypatch):
    if not store.config.database_url:
        pytest.skip("SQLite has one writer at a time")
    monkeypatch.setattr(recent, "_WRITERS_SECONDS", 0.05)
    events.add(store, "default", [Event("A", "ann")])
    ballot, row = rebuilt(store), {"dataset": "default", "user_id": "bob", "item": "B", "time": 1}
    with store.write() as slow:
        slow.execute(insert(tables.events).values(**row, received=time.time_ns() // 1000))
        events.add(store, "default", [Event("C", "cy")])
        ballot = ballot.advanced(store, recent.settled(store, ballot.read)[1])
        assert [*ballot.counted.ids] == ["A"]
    assert [*ballot.advanced(store, recent.settled(store, ballot.read)[1]).counted.ids] == ["A", "B", "C"]
