"""The first release kept job ids in tables of DBOS, where no erasure looks."""

import psycopg
import pytest

from whyrec.config import Config
from whyrec.store.database import Store


def test_the_second_file_is_deleted(home):
    home.mkdir()
    for name in ("whyrec.queue.db", "whyrec.queue.db-wal"):
        (home / name).write_bytes(b"left")
    with Store.open(Config(home=home)):
        assert list(home.glob("*queue*")) == []


@pytest.mark.parametrize(("queue", "workflow", "stays"), [("jobs", "job", 0), ("mail", "job", 1), ("jobs", "send", 1)])
def test_the_schema_is_dropped_unless_another_program_uses_it(home, postgres_url, queue, workflow, stays):
    with psycopg.connect(postgres_url) as connection:
        connection.execute("CREATE SCHEMA dbos")
        connection.execute(f"CREATE TABLE dbos.queues AS SELECT '{queue}' AS name")
        connection.execute(f"CREATE TABLE dbos.workflow_status AS SELECT '{workflow}' AS name")
    with Store.open(Config(home=home, database_url=postgres_url)) as store:
        assert store.fetch("SELECT count(*) FROM pg_namespace WHERE nspname = 'dbos'") == [(stays,)]
