"""A replica whose database or Redis stops answering, or whose own chores fail. No wait here may last for good."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg
import pytest

from tests.api.shop import Shop, eventually
from whyrec.api import gateway
from whyrec.config import Config
from whyrec.store import database
from whyrec.store.database import Store


@pytest.fixture
def api(home, tmp_path, postgres_url, redis_url):
    config = Config(home=home, database_url=postgres_url, redis_url=redis_url)
    with Store.open(config) as store, Shop(store, tmp_path) as shop:
        shop.load().train()
        client = shop.replica()
        client.tell({"user": "ada", "item": "saucers"})
        yield client


def readiness(api):
    return api.ok("GET", "/health/ready")


def every_kind_of_list(api, user):
    """Whether each is marked partial."""
    batch = api.ok("POST", "/recommend/batch", {"requests": [{"user": user}, {"items": ["cups"]}]})["results"]
    lists = [api.recommend(user=user, trending=2), api.recommend(user=user, n=201), api.recommend("cups"), *batch]
    assert all(answer["recommendations"] for answer in lists)
    assert api.explain("teapot", "cups", user=user)["rank"]
    return [answer.get("partial_history", False) for answer in lists]


BY_USER = [True, True, False, True, False]


def test_with_postgres_frozen_lists_are_answered_as_partial_and_readiness_says_so(api, postgres_server, monkeypatch):
    monkeypatch.setattr(database, "_AWAY_SECONDS", 1.0)
    receipt = api.recommend("cups", receipt=True)["id"]
    with postgres_server.frozen():
        assert every_kind_of_list(api, "bo") == BY_USER
        eventually(lambda: readiness(api)["database"] == "away")
        assert every_kind_of_list(api, "cy") == BY_USER
        assert "not answered" in api.refused("POST", "/events", {"user": "bo", "item": "cups"}, 503)
        api.refused("POST", "/recommend", {"model": "unheard-of"}, 503)
        api.refused("POST", "/explain", {"id": receipt, "item": "teapot"}, 503)
        assert "whyrec_database_up 0.0" in api.get("/metrics").text
    eventually(lambda: readiness(api) == {"status": "ready", "database": "reachable", "redis": "reachable"})
    eventually(lambda: not any(every_kind_of_list(api, "bo")))


def test_no_list_waits_for_live_counts_that_wait_for_a_frozen_postgres(api, postgres_server, monkeypatch):
    counter = api.app.state.replica.live
    monkeypatch.setattr(counter, "_briefly", partial(counter._briefly, seconds=3_600))
    api.recommend("cups")
    with ThreadPoolExecutor(1) as pool, counter._counting, postgres_server.frozen():
        counter.outdate("default")
        assert pool.submit(api.listed, "cups", trending=2).result(timeout=30)


def test_with_redis_frozen_lists_stay_whole_and_readiness_says_so(api, redis_server):
    api.recommend(user="ada")
    with redis_server.frozen():
        api.tell({"user": "ada", "item": "teapot"})
        eventually(lambda: readiness(api)["redis"] == "away")
        assert api.listed(user="ada") == api.listed("cups", "saucers", "teapot")
    eventually(lambda: readiness(api)["redis"] == "reachable")
    assert api.listed(user="ada") == api.listed("cups", "saucers", "teapot")


def test_no_read_queues_behind_writes_that_wait_for_a_postgres_lock(api, postgres_url, monkeypatch):
    monkeypatch.setattr(gateway, "_PATIENCE", 600)
    monkeypatch.setattr(gateway, "_PATIENCE_WHILE_AWAY", 600)
    with ThreadPoolExecutor(45) as senders, psycopg.connect(postgres_url) as locker:
        locker.execute("LOCK TABLE events IN EXCLUSIVE MODE")  # it lets reads pass
        sent = [senders.submit(api.tell, {"user": "bo", "item": f"g{number:02}"}) for number in range(45)]
        eventually(lambda: locker.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()[0] >= 10)
        eventually(lambda: not any(every_kind_of_list(api, "cy")))
        assert api.ok("GET", "/models")["items"][0]["name"] == "default"
        assert not any(write.done() for write in sent)
    assert [write.result()["accepted"] for write in sent] == [1] * 45


def test_with_events_locked_in_postgres_lists_are_partial_and_refused_writes_store_nothing(
    api, postgres_url, monkeypatch
):
    monkeypatch.setattr(gateway, "_PATIENCE", 0.3)
    monkeypatch.setattr(database, "_AWAY_SECONDS", 1.0)
    with ThreadPoolExecutor(25) as senders, psycopg.connect(postgres_url) as locker:
        locker.execute("LOCK TABLE events")
        event = {"user": "bo", "item": "cups"}
        refusals = senders.map(lambda _: api.refused("POST", "/events", event, 503), range(25))
        assert every_kind_of_list(api, "cy") == BY_USER
        assert any("Earlier writes" in refusal for refusal in list(refusals))
        eventually(lambda: readiness(api)["database"] == "away")
    assert api.app.state.replica.store.fetch("SELECT count(*) FROM events") == [(1,)]


def test_a_replica_that_cannot_follow_changes_is_not_ready_until_it_can_again(small_shop, monkeypatch):
    api = small_shop.here
    monkeypatch.setattr(api.app.state.replica.store.redis, "wait_for_change", sys.exit)
    eventually(lambda: api.get("/health/ready").status_code == 503)
    assert "revoked keys" in api.refused("GET", "/health/ready", status=503)
    monkeypatch.undo()
    eventually(lambda: api.get("/health/ready").status_code == 200)


def test_any_failing_chore_shows_in_readiness_and_the_metrics(small_shop):
    api = small_shop.here
    api.app.state.follower.repeat("Dividing", lambda: 1 / 0, 0)
    eventually(lambda: readiness(api).get("failing") == ["Dividing"])
    metrics = api.get("/metrics").text
    assert 'whyrec_chore_failing{chore="Dividing"} 1.0' in metrics
    assert 'whyrec_chore_failing{chore="Loading models"} 0.0' in metrics
