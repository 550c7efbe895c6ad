import gc
import tracemalloc

import numpy as np
import pytest

from tests.api.shop import Shop, eventually
from whyrec.config import Config
from whyrec.serving.recommending import batch_json
from whyrec.serving.requests import RecommendRequest
from whyrec.store.database import Store


@pytest.fixture
def stack(home, tmp_path, postgres_url, redis_url):
    config = Config(home=home, database_url=postgres_url, redis_url=redis_url)
    with Store.open(config) as store, Shop(store, tmp_path) as shop:
        shop.load().train()
        yield shop.start()


def test_while_the_database_is_away_lists_come_from_the_snapshot(stack, postgres_server):
    api, key = stack.here, stack.here.key("recommend")
    api.change({"item": "saucers", "available": False})
    before = api.recommend("cups")

    postgres_server.stop()
    eventually(lambda: api.ok("GET", "/health/ready")["database"] == "away")
    assert api.post("/recommend", json={"items": ["cups"]}, headers=key).json() == before
    assert api.recommend("cups", trending=2) == before
    assert api.recommend("cups", user="bo") == before | {"partial_history": True}
    assert api.explain("teapot", "cups")["rank"] == 1
    receipt = api.recommend("cups", receipt=True)["id"]
    api.refused("POST", "/events", {"user": "bo", "item": "cups"}, 503)
    api.refused("GET", "/models", status=503)

    postgres_server.start()
    eventually(lambda: api.ok("GET", "/health/ready")["database"] == "reachable")
    assert api.tell({"user": "bo", "item": "cups"})["accepted"] == 1
    assert api.recommend(user="bo") == before
    eventually(lambda: stack.there.post("/explain", json={"id": receipt, "item": "teapot"}).json().get("rank") == 1)


def test_histories_are_whole_after_a_redis_flush_or_outage_and_every_key_expires(stack, redis_server):
    history = ["cups"]

    def take(item):
        stack.here.tell({"user": "ada", "item": item})
        history.append(item)
        assert stack.there.recommend(user="ada", n=50) == stack.there.recommend(*history, n=50)

    take("g00")
    redis_server.flush()
    take("g01")
    redis_server.client.save()
    redis_server.stop()
    take("g02")
    redis_server.start()
    take("g03")
    assert all(redis_server.client.ttl(key) != -1 for key in redis_server.client.scan_iter())


def test_memory_levels_off_under_distinct_requests(shop):
    replica = shop.here.app.state.replica

    def memory_after(start):
        distinct = [
            RecommendRequest(user=f"visitor{at}", items=[f"i{at}"], categories=[f"c{at}"], min_support=at)
            for at in range(start, start + 500)
        ]
        batch_json(replica, distinct)
        replica.flush()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        sizes = [memory_after(start) for start in range(0, 3_000, 500)]
    finally:
        tracemalloc.stop()
    # A leak shows in every step, and a background loop that fills a cache in one or two.
    assert np.median(np.diff(sizes)) < 500 * 60  # less than any one id of each request would take
