"""Two replicas on one database and one Redis. Whatever befalls Redis, the reader sees each acknowledged event."""

import threading

import pytest

from tests.store.shop import histories, history
from whyrec.config import Config
from whyrec.store import events, live_cache, redis_link
from whyrec.store.database import Store
from whyrec.store.events import Event


@pytest.fixture
def reader(redis_url, monkeypatch):
    monkeypatch.setattr(redis_link, "_REST_SECONDS", 0)
    monkeypatch.setattr(redis_link, "_TRUST_SECONDS", 600)
    monkeypatch.setattr(redis_link, "_TIMEOUT_SECONDS", 30)
    with Store.open(Config(redis_url=redis_url)) as store:
        events.add(store, "default", [Event("A", "ann")])
        assert history(store, "ann") == "A"
        yield store


@pytest.fixture
def writer(reader):
    with Store.open(reader.config) as store:
        yield store


def test_a_second_read_comes_from_redis_under_a_key_that_expires_and_names_nobody(reader, redis_server, monkeypatch):
    seen = histories(reader)
    monkeypatch.setattr(reader, "fetch_each", None)
    assert seen.of(["ann"]) == [["A"]]
    [key] = redis_server.client.keys()
    assert 0 < redis_server.client.ttl(key) <= live_cache.LIFE_SECONDS
    assert b"ann" not in key + redis_server.client.get(key)


def test_another_replicas_event_shows_without_a_poll(reader, writer):
    seen = histories(reader)
    events.add(writer, "default", [Event("B", "ann")])
    assert seen.of(["bob", "ann"]) == [[], ["A", "B"]]


def test_a_flush_loses_nothing(reader, redis_server):
    redis_server.flush()
    assert history(reader, "ann") == "A"


def test_a_list_that_was_read_before_a_write_is_not_cached_after_it(reader, writer, redis_server, monkeypatch):
    seen, fetch_each = histories(reader), reader.fetch_each
    redis_server.flush()

    def overtaken(*arguments):
        rows = fetch_each(*arguments)
        events.add(writer, "default", [Event("B", "ann")])
        return rows

    with monkeypatch.context() as patch:
        patch.setattr(reader, "fetch_each", overtaken)
        assert seen.of(["ann"]) == [["A"]]
    assert seen.of(["ann"]) == [["A", "B"]]


def test_events_go_on_during_an_outage_and_are_there_after_it(reader, writer, redis_server):
    redis_server.client.save()
    redis_server.stop()
    events.add(writer, "default", [Event("B", "ann")])
    assert history(reader, "ann") == "AB"
    redis_server.start()
    assert history(reader, "ann") == "AB"


def test_a_redis_that_restarts_from_an_old_snapshot_is_not_believed(reader, writer, redis_server):
    redis_server.client.save()
    events.add(writer, "default", [Event("B", "ann")])
    redis_server.restart()
    assert redis_server.client.dbsize() == 1
    assert history(reader, "ann") == "AB"


def test_a_writer_that_cannot_reach_redis_voids_the_cache(reader, redis_server):
    with Store.open(Config(redis_url=redis_server.url)) as cut_off:
        cut_off.redis.attempt = lambda commands: None
        events.add(cut_off, "default", [Event("B", "ann")])
    assert history(reader, "ann") == "AB"


def test_a_change_wakes_a_waiting_replica(reader, writer):
    reader.redis.wait_for_change(60)  # it returns as soon as Redis confirms the subscription
    waiting = threading.Thread(target=reader.redis.wait_for_change, args=[3600], daemon=True)
    waiting.start()
    waiting.join(0.2)
    assert waiting.is_alive()
    with writer.change():
        pass
    waiting.join(60)
    assert not waiting.is_alive()
