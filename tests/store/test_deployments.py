"""Databases and Redis servers as operators set them up, and as they hang."""

import fcntl
import resource
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import psycopg
import pytest
from sqlalchemy import text

from tests.services import PgBouncer, free_port
from tests.stack.processes import eventually
from tests.store.shop import count, execute, history
from whyrec.config import Config
from whyrec.errors import InputError, Unavailable
from whyrec.patience import patience_of
from whyrec.store import bundles, cache, events, keys, redis_link, snapshots, tables, workers
from whyrec.store.backends import postgres
from whyrec.store.database import Store
from whyrec.store.events import Event


def sql(url, statements):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statements)
        return cursor.fetchall() if cursor.description else None


def name_of(url):
    return url.rpartition("/")[2]


def works(**urls):
    """Text, times and JSON come back as they were stored, at a first start and at a second."""
    with Store.open(Config(**urls)) as store:
        key = keys.create(store, "café 日本", ["read"])
        events.add(store, "default", [Event("é", "zoë"), Event("茶", "zoë")])
    with Store.open(Config(**urls)) as store:
        assert keys.revoke(store, key.id).model_dump(exclude={"revoked_at"}) == key.model_dump(
            exclude={"revoked_at", "key", "signing_secret"}
        )
        assert history(store, "zoë") == "é茶"


@pytest.fixture(scope="module")
def pgbouncer(postgres_server):
    postgres_server.start()
    with PgBouncer(postgres_server) as pooler:
        yield pooler


@pytest.fixture(params=["postgres", "postgres through pgbouncer"])
def url(request, postgres_url):
    return postgres_url if request.param == "postgres" else request.getfixturevalue("pgbouncer").before(postgres_url)


def test_many_writers_and_readers_share_a_postgres_pooler_and_leave_nothing_in_its_sessions(pgbouncer, postgres_url):
    url = pgbouncer.before(postgres_url)
    with Store.open(Config(database_url=url)) as store, ThreadPoolExecutor(6) as threads:

        def visit(number):
            assert events.add(store, "default", [Event("A", f"user{number}")]) == 1
            return store.fetch_each("SELECT item FROM events WHERE user_id = ?", [[f"user{number}"], ["nobody"]])

        assert list(threads.map(visit, range(60))) == [[[("A",)], []]] * 60
    left = "SELECT current_setting('lock_timeout'), (SELECT count(*) FROM pg_prepared_statements)"
    assert [sql(url, left) for _ in range(3)] == [[("0", 0)]] * 3


def test_a_process_frozen_in_a_transaction_is_cut_off_and_other_writes_go_on(url, monkeypatch):
    with Store.open(Config(database_url=url)) as frozen, Store.open(frozen.config) as other:
        before = snapshots.poll(other)
        with pytest.raises(Unavailable), ExitStack() as stuck:
            with monkeypatch.context() as patch:
                patch.setattr(postgres, "_IDLE_WRITER_SECONDS", 0.5)
                stuck.enter_context(frozen.change())
            keys.create(other, "shop", ["read"])
        assert snapshots.poll(frozen) == before + 1


def test_a_worker_frozen_inside_its_heartbeat_in_postgres_can_be_given_up(postgres_url, monkeypatch):
    with Store.open(Config(database_url=postgres_url)) as store:
        workers.beat(store, "frozen")
        with pytest.raises(Unavailable), ExitStack() as stuck:
            with monkeypatch.context() as patch:
                patch.setattr(postgres, "_IDLE_WRITER_SECONDS", 0.5)
                stuck.enter_context(store.write()).execute(text("UPDATE workers SET beat_at = now()"))
            workers.forget(store, "frozen")
        assert list(workers.beat(store, "other")) == ["other"]


def test_the_server_ends_a_wait_for_a_lock(url, postgres_url, monkeypatch):
    with Store.open(Config(database_url=url)) as store, psycopg.connect(postgres_url) as locker:
        monkeypatch.setattr(postgres, "_LOCK_SECONDS", 0.1)
        locker.execute("LOCK TABLE keys")
        with pytest.raises(Unavailable, match="lock timeout"):
            keys.create(store, "shop", ["read"])


def test_a_read_that_gives_up_on_a_lock_leaves_no_query_behind(url, postgres_url, monkeypatch):
    monkeypatch.setattr(postgres, "_CANCEL_SECONDS", 60)
    with Store.open(Config(database_url=url)) as store, psycopg.connect(postgres_url) as locker:
        locker.execute("LOCK TABLE events")
        for users in (["ann"], ["ann", "bob"]):
            snapshots.poll(store)
            with pytest.raises(Unavailable, match="not answered"), patience_of(0.2):
                store.fetch_each("SELECT item FROM events WHERE user_id = ?", [[user] for user in users])
        eventually(lambda: sql(postgres_url, "SELECT count(*) FROM pg_locks WHERE NOT granted") == [(0,)])


def test_every_wait_for_a_frozen_postgres_ends_and_the_store_recovers(postgres_server, postgres_url):
    with Store.open(Config(database_url=postgres_url)) as store:
        calls = [
            lambda: snapshots.poll(store),
            lambda: snapshots.take(store),
            lambda: keys.create(store, "k", ["read"]),
        ]
        for call in calls:
            call()
        with postgres_server.frozen(), patience_of(0.1):
            for call in calls * 2:  # on an open connection, and then on a new one
                with pytest.raises(Unavailable, match="not answered"):
                    call()
        for call in calls:
            call()
        assert count(store, tables.keys) == 2


def test_patience_bounds_the_silence_of_postgres_and_not_a_read_that_keeps_arriving(postgres_url):
    with Store.open(Config(database_url=postgres_url)) as store:
        snapshots.poll(store)
        began = time.monotonic()
        with patience_of(1):
            rows = store.fetch("SELECT repeat('x', 20000), pg_sleep(0.05) IS NULL FROM generate_series(1, 25)")
        assert len(rows) == 25 and time.monotonic() - began > 1


def test_a_postgres_user_with_only_the_database_s_grants_gets_a_schema_of_its_own(postgres_url):
    user = f"user_{name_of(postgres_url)}"
    sql(postgres_url, f"CREATE USER {user}")
    url = postgres_url.replace("whyrec@", f"{user}@")
    with pytest.raises(Unavailable, match="GRANT CREATE"):
        Store.open(Config(database_url=url))
    sql(postgres_url, f"GRANT ALL ON DATABASE {name_of(postgres_url)} TO {user}")
    works(database_url=url)


def test_a_postgres_that_turns_read_only_is_named_and_still_read(postgres_server, postgres_url):
    setting = f"ALTER DATABASE {name_of(postgres_url)} SET default_transaction_read_only ="
    Store.open(Config(database_url=postgres_url)).close()
    sql(postgres_server.url(), f"{setting} on")
    with Store.open(Config(database_url=postgres_url)) as store:
        with pytest.raises(Unavailable, match="is read-only"):
            keys.create(store, "shop", ["read"])
        assert snapshots.take(store).keys == {}
        sql(postgres_server.url(), f"{setting} off")
        keys.create(store, "shop", ["read"])


def test_postgres_in_sql_ascii_holds_any_text(postgres_server):
    postgres_server.start()
    works(database_url=postgres_server.new_database("ENCODING 'SQL_ASCII' TEMPLATE template0"))


def test_a_database_s_own_defaults_do_not_matter(url, postgres_url):
    for setting in ("DateStyle = 'SQL, DMY'", "TimeZone = 'Asia/Kolkata'", "bytea_output = escape"):
        sql(postgres_url, f"ALTER DATABASE {name_of(postgres_url)} SET {setting}")
    works(database_url=url)


def test_of_two_postgres_hosts_the_one_that_answers_is_used(postgres_url):
    works(database_url=postgres_url.replace("@", f"@127.0.0.1:{free_port()},"))


def test_an_unknown_option_in_a_postgres_url_is_named():
    with pytest.raises(InputError, match='"pgbouncer"') as refusal:
        Store(Config(database_url=f"postgresql://shop:hunter2@127.0.0.1:{free_port()}/shop?pgbouncer=true"))
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("theirs", ["0001", "ae1027a6acf"])
def test_another_program_s_alembic_table_in_postgres_is_left_alone(postgres_url, theirs):
    sql(postgres_url, f"CREATE TABLE alembic_version AS SELECT '{theirs}' AS version_num")
    works(database_url=postgres_url)
    assert sql(postgres_url, "SELECT * FROM alembic_version") == [(theirs,)]


def test_another_program_s_table_with_one_of_our_names_is_named_and_postgres_is_left_as_it_was(postgres_url):
    sql(postgres_url, "CREATE TABLE state (name text)")
    with pytest.raises(InputError, match=r'"state".*database of its own'):
        Store.open(Config(database_url=postgres_url))
    assert sql(postgres_url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("state",)]


def test_a_database_that_keeps_its_version_under_alembic_s_name_opens(store):
    keys.create(store, "shop", ["read"])
    execute(store, text("ALTER TABLE whyrec_version RENAME TO alembic_version"))
    with Store.open(store.config) as again:
        assert count(again, tables.keys) == 1


def test_an_old_sqlite_is_named(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Unavailable, match=r"needs 3\.35 or later"):
        Store.open(Config())


@pytest.mark.parametrize(
    ("url", "fault"),
    [
        ("redis://:hunter2@127.0.0.1:{}?ssl_cert_reqs=none", "'ssl_cert_reqs'.*rediss://"),
        ("rediss://:hunter2@127.0.0.1:{}?ssl_cert_reqs=perhaps", "not a Redis URL"),
        ("http://:hunter2@127.0.0.1:{}", "not a Redis URL"),
    ],
)
def test_a_bad_redis_url_fails_at_the_start(url, fault):
    with pytest.raises(InputError, match=fault) as refusal:
        Store(Config(redis_url=url.format(free_port())))
    assert "hunter2" not in str(refusal.value)


def test_a_login_that_redis_turns_down_is_refused_and_a_redis_that_is_away_is_not(redis_url):
    with pytest.raises(InputError, match="turns down"):
        redis_link.RedisLink(redis_url.replace("//", "//nobody:wrong@")).check_access()
    redis_link.RedisLink(f"rediss://127.0.0.1:{free_port()}?ssl_cert_reqs=none").check_access()


@pytest.mark.parametrize("login", ["{}?decode_responses=True", "{}?protocol=3", "limited:secret@{}"])
def test_redis_caches_and_is_not_believed_after_a_restart(redis_server, redis_url, login, monkeypatch):
    monkeypatch.setattr(redis_link, "_REST_SECONDS", 0)
    monkeypatch.setattr(redis_link, "_TIMEOUT_SECONDS", 30)
    without_info = "ACL SETUSER limited on >secret ~* &* +@all -info"
    redis_server.client.execute_command(without_info)
    with Store.open(Config(redis_url="redis://" + login.format(redis_url.removeprefix("redis://")))) as store:
        events.add(store, "default", [Event("A", "ann")])
        assert history(store, "ann") == "A"
        with monkeypatch.context() as patch:
            patch.setattr(redis_link, "_TRUST_SECONDS", 600)
            snapshots.poll(store)
            execute(store, text("UPDATE events SET item = 'B'"))
            assert history(store, "ann") == "A"
        redis_server.client.save()
        redis_server.restart()
        redis_server.client.execute_command(without_info)
        assert history(store, "ann") == "B"


@pytest.fixture
def bundle(sqlite_store):
    with (
        bundles.staged(sqlite_store, "catalog", {"numbers": np.arange(500_000)}) as staged,
        sqlite_store.write() as one,
    ):
        bundles.publish(one, staged)
    return staged


def test_without_room_for_a_cache_file_memory_serves_and_no_part_of_the_file_stays(sqlite_store, bundle):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, limits[1]))
    try:
        numbers = cache.mapped(sqlite_store, bundle)["numbers"]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert numbers.tolist() == list(range(500_000)) and not numbers.flags.writeable
    assert list(sqlite_store.cache_folder.glob("*.arrays")) == []


def test_a_process_that_froze_while_filling_the_cache_holds_up_no_other(sqlite_store, bundle, monkeypatch):
    monkeypatch.setattr(cache, "_TURN_SECONDS", 0.05)
    with (sqlite_store.cache_folder / f"{bundle}.lock").open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert cache.mapped(sqlite_store, bundle)["numbers"][-1] == 499_999
