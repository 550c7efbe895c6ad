"""All that differs between SQLite and Postgres."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError

from whyrec.errors import InputError, Unavailable

_WAIT_SECONDS = 60
_RETRY_SECONDS = 0.001
_ROWS_PER_INSERT = 100

Lock = Literal["schema", "events"]


class Sqlite:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            path.touch(mode=0o600)
        self.url = URL.create("sqlite", database=str(path))
        self.reader = self._engine(_WAIT_SECONDS, max_overflow=-1)
        # One connection, so that a process's writers queue up instead of racing for the lock.
        self.writer = self._engine(0, pool_size=1, max_overflow=0, pool_timeout=_WAIT_SECONDS)
        # A batch of events dirties index pages all over. Without room, each would go to disk many times.
        roomy = "PRAGMA cache_size = -32768; PRAGMA wal_autocheckpoint = 4000"
        event.listen(self.writer, "connect", lambda driver, _: driver.executescript(roomy))
        self._stager = self._engine(0, pool_size=1, max_overflow=0, pool_timeout=_WAIT_SECONDS)
        event.listen(self._stager, "connect", lambda driver, _: driver.execute("PRAGMA synchronous = NORMAL"))
        event.listen(self._stager, "begin", self._begin_immediate)
        event.listen(self.reader, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
        event.listen(self.writer, "begin", self._begin_immediate)

    def _engine(self, busy_timeout: float, **pool: int) -> Engine:
        return create_engine(self.url, creator=lambda: self.connect(busy_timeout), hide_parameters=True, **pool)

    @staticmethod
    def _begin_immediate(connection: Connection) -> None:
        driver: Any = connection.connection.driver_connection
        _when_free(driver.execute, "BEGIN IMMEDIATE")

    @contextmanager
    def stage(self) -> Iterator[Connection]:
        with self._stager.begin() as connection:
            yield connection
        time.sleep(2 * _RETRY_SECONDS)

    def close(self) -> None:
        for engine in (self.reader, self._stager, self.writer):
            engine.dispose()

    def connect(self, busy_timeout: float = _WAIT_SECONDS) -> sqlite3.Connection:
        """A driver connection outside any transaction."""
        driver = sqlite3.connect(str(self.url.database), busy_timeout, isolation_level=None, check_same_thread=False)
        for pragma in (
            "page_size = 8192",
            "journal_mode = WAL",
            "synchronous = FULL",
            "foreign_keys = ON",
            "secure_delete = OFF",  # an erasure rewrites the file instead, which also reaches stale index pages
            "journal_size_limit = 67108864",
        ):
            _when_free(driver.execute, f"PRAGMA {pragma}")
        return driver

    def fetch(self, driver: Any, sql: str, parameters: Sequence[Sequence[Any]]) -> list[list[Any]]:
        return [driver.execute(sql, values).fetchall() for values in parameters]

    def insert(self, table: Table) -> sqlite.Insert:
        return sqlite.insert(table)

    def insert_rows(
        self, connection: Connection, table: Table, names: Sequence[str], rows: list[Any], on_conflict: str = ""
    ) -> int:
        """Insert tuples of the driver's values, and count them. By default, repeats of a unique key are skipped."""
        # Many rows a statement: executemany would give up the GIL, and wait to have it back, for each row.
        marks, added = f"({', '.join('?' * len(names))})", 0
        for start in range(0, len(rows), _ROWS_PER_INSERT):
            some = rows[start : start + _ROWS_PER_INSERT]
            values = ", ".join([marks] * len(some))
            # Without OR IGNORE, SQLite would keep a journal of every page that the statement touches.
            sql = f"INSERT OR IGNORE INTO {table.name} ({', '.join(names)}) VALUES {values} {on_conflict}"
            added += connection.exec_driver_sql(sql, tuple(chain.from_iterable(some))).rowcount
        return added

    def lock(self, connection: Connection, name: Lock, *, shared: bool = False) -> None:
        """A write transaction is the only one already."""

    def scrub(self) -> None:
        """Leave no deleted byte in the file or its write-ahead log."""
        driver = self.connect()
        try:
            driver.execute("VACUUM")
            driver.execute("PRAGMA busy_timeout = 50")  # a checkpoint that waits for a reader holds up every writer
            deadline = time.monotonic() + _WAIT_SECONDS
            while driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise Unavailable("A long read keeps the database's log from being cleared. Try again.")
                time.sleep(0.05)
        finally:
            driver.close()


def _when_free(execute: Callable[[str], object], sql: str) -> None:
    """Wait for the write lock. SQLite's own wait backs off to 100 ms, and misses the gaps between staged chunks."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            execute(sql)
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
        time.sleep(_RETRY_SECONDS)


class Postgres:
    def __init__(self, url: URL) -> None:
        self.url = url.set(drivername="postgresql+psycopg")
        timeouts = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "10"}
        self.writer = create_engine(
            self.url.set(query={**timeouts, **url.query}), pool_pre_ping=True, pool_timeout=10, hide_parameters=True
        )
        self.reader = self.writer.execution_options(isolation_level="REPEATABLE READ")

    def stage(self) -> AbstractContextManager[Connection]:
        return self.writer.begin()

    def close(self) -> None:
        self.writer.dispose()

    def connect(self) -> Any:
        """A driver connection outside any transaction."""
        arguments, options = self.writer.dialect.create_connect_args(self.writer.url)
        return self.writer.dialect.connect(*arguments, **options, autocommit=True)

    def fetch(self, driver: Any, sql: str, parameters: Sequence[Sequence[Any]]) -> list[list[Any]]:
        sql = sql.replace("?", "%s")
        # As text, a chunk would travel in hexadecimal.
        with driver.cursor(binary=True) as cursor:
            if len(parameters) == 1:
                return [cursor.execute(sql, parameters[0]).fetchall()]
            cursor.executemany(sql, parameters, returning=True)
            return [cursor.fetchall() for _ in cursor.results()]

    def insert(self, table: Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def insert_rows(
        self, connection: Connection, table: Table, names: Sequence[str], rows: list[Any], on_conflict: str = ""
    ) -> int:
        arrays = ", ".join(f"%b::{table.c[name].type.compile(connection.dialect)}[]" for name in names)
        sql = f"INSERT INTO {table.name} ({', '.join(names)}) SELECT * FROM unnest({arrays}) "
        sql += on_conflict or "ON CONFLICT DO NOTHING"
        return connection.exec_driver_sql(sql, tuple(map(list, zip(*rows, strict=True)))).rowcount

    def lock(self, connection: Connection, name: Lock, *, shared: bool = False) -> None:
        """Held until the transaction ends."""
        key = int.from_bytes(f"why{name}".encode()[:7])
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock{'_shared' * shared}({key})")

    def scrub(self) -> None:
        """Free the deleted rows, and renew the planner's statistics, which quote common values."""
        with self.connect() as driver:
            driver.execute("VACUUM (ANALYZE) events, receipts, erasures, chunks, uploads, jobs")


def backend_for(database_url: str | None, home: Path) -> Sqlite | Postgres:
    if database_url is None:
        return Sqlite(home / "whyrec.db")
    try:
        url = make_url(database_url)
    except (ArgumentError, ValueError):
        raise InputError("WHYREC_DATABASE_URL is not a URL. Write postgresql://user:password@host/database.") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return Postgres(url)
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return Sqlite(Path(str(url.database)))
    raise InputError("WHYREC_DATABASE_URL must start with postgresql://, or with sqlite:/// and a file's path.")
