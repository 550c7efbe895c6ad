import stat
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from tests.store.shop import count, execute
from whyrec.config import Config
from whyrec.errors import InputError, Unavailable
from whyrec.store import events, keys, schema, snapshots, tables
from whyrec.store.database import Store
from whyrec.store.events import Event

START = """
import sys
from whyrec.config import Config
from whyrec.store import keys
from whyrec.store.database import Store
print("ready", flush=True)
sys.stdin.read()
print(keys.create_first(Store.open(Config())))
"""


def test_the_migrations_make_exactly_the_declared_tables(store):
    with store.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.version_table(connection)})
        assert compare_metadata(context, tables.metadata) == []


def test_the_known_head_is_the_newest_migration():
    assert ScriptDirectory(str(schema.migrations_folder())).get_current_head() == schema.HEAD


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_processes_that_start_at_once_migrate_once_and_make_one_first_key(database, request, monkeypatch):
    if database == "postgres":
        monkeypatch.setenv("WHYREC_DATABASE_URL", request.getfixturevalue("postgres_url"))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", START], **pipes) for _ in range(3)]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * 3
    for process in processes:
        process.stdin.close()
    secrets = sorted(process.stdout.read()[:3] for process in processes)
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert secrets == ["Non", "Non", "wr_"]
    with Store.open(Config()) as store:
        assert count(store, tables.state) == 1


def test_a_database_from_a_newer_release_is_refused(store):
    execute(store, text("UPDATE whyrec_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer whyrec"):
        Store.open(store.config)


def test_a_change_raises_the_revision_and_a_failed_one_does_not(store):
    before = snapshots.poll(store)
    keys.create(store, "shop", ["read"])
    with pytest.raises(InputError):
        keys.revoke(store, "absent")
    assert snapshots.poll(store) == snapshots.take(store).revision == before + 1


def test_sqlite_is_durable_and_private(sqlite_store, home):
    assert sqlite_store.fetch("PRAGMA journal_mode") == [("wal",)]
    with sqlite_store.write() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2
    assert stat.S_IMODE(home.stat().st_mode) == 0o700
    assert stat.S_IMODE((home / "whyrec.db").stat().st_mode) == 0o600


def test_a_file_that_is_no_database_is_named_as_such(home):
    home.mkdir()
    (home / "whyrec.db").write_text("not a database" * 100)
    with pytest.raises(Unavailable, match="not a database"):
        Store.open(Config())


@pytest.mark.parametrize("url", ["mysql://root:hunter2@127.0.0.1/shop", "hunter2", "sqlite://"])
def test_an_unusable_url_is_refused_without_its_password(url):
    with pytest.raises(InputError, match="WHYREC_DATABASE_URL") as refusal:
        Store.open(Config(database_url=url))
    assert "hunter2" not in str(refusal.value)


def test_a_postgres_that_is_away_gives_unavailable_and_the_store_recovers_unaided(postgres_server, postgres_url):
    with Store.open(Config(database_url=postgres_url)) as store:
        revision = snapshots.poll(store)
        postgres_server.stop()
        with pytest.raises(Unavailable):
            snapshots.poll(store)
        with pytest.raises(Unavailable):
            keys.create(store, "shop", ["read"])
        postgres_server.start()
        keys.create(store, "shop", ["read"])
        assert snapshots.poll(store) == revision + 1


def test_text_that_the_database_cannot_hold_is_bad_input(store):
    with pytest.raises(InputError, match="cannot hold"):
        events.add(store, "default", [Event("\ud800", "ann")])


def test_an_id_too_long_for_a_postgres_index_is_bad_input(postgres_url):
    user = "".join(chr(0x20000 + number * 7919 % 40_000) for number in range(1000))
    with Store.open(Config(database_url=postgres_url)) as store, pytest.raises(InputError, match="cannot hold"):
        events.add(store, "default", [Event("A", user)])
