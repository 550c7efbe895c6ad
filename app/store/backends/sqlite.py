"""SQLite: one file in write-ahead mode, in which reads never wait and writers take turns."""

import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event
from sqlalchemy.dialects import sqlite

from whyrec.errors import InputError, Unavailable

_WAIT_SECONDS = 60
_RETRY_SECONDS = 0.001
_ROWS_PER_INSERT = 100
_OLDEST = (3, 35)  # the first with RETURNING


class Sqlite:
    error = sqlite3.Error
    event_writers = ""  # with one writer at a time, events commit in the order of their numbers

    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < _OLDEST:
            raise Unavailable(
                f"This Python has SQLite {sqlite3.sqlite_version}, and whyrec needs 3.35 or later. Use a newer Python "
                "build, such as uv's or conda's, or set WHYREC_DATABASE_URL to a Postgres database."
            )
        if not path.exists():
            path.touch(mode=0o600)
        self.url = URL.create("sqlite", database=str(path))
        self._reader = self._engine(_WAIT_SECONDS, max_overflow=-1)
        # One connection, so that a process's writers queue up instead of racing for the lock.
        self._writer = self._engine(0, pool_size=1, max_overflow=0, pool_timeout=_WAIT_SECONDS)
        # A batch of events dirties index pages all over. Without room, each would go to disk many times.
        roomy = "PRAGMA cache_size = -32768; PRAGMA wal_autocheckpoint = 4000"
        event.listen(self._writer, "connect", lambda driver, _: driver.executescript(roomy))
        self._stager = self._engine(0, pool_size=1, max_overflow=0, pool_timeout=_WAIT_SECONDS)
        event.listen(self._stager, "connect", lambda driver, _: driver.execute("PRAGMA synchronous = NORMAL"))
        event.listen(self._stager, "begin", self._begin_immediate)
        event.listen(self._reader, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
        event.listen(self._writer, "begin", self._begin_immediate)

    def _engine(self, busy_timeout: float, **pool: int) -> Engine:
        return create_engine(self.url, creator=lambda: self.connect(busy_timeout), hide_parameters=True, **pool)

    @staticmethod
    def _begin_immediate(connection: Connection) -> None:
        driver: Any = connection.connection.driver_connection
        _when_free(driver.execute, "BEGIN IMMEDIATE")

    def read(self) -> AbstractContextManager[Connection]:
        return self._reader.connect()

    def write(self) -> AbstractContextManager[Connection]:
        return self._writer.begin()

    @contextmanager
    def stage(self) -> Iterator[Connection]:
        with self._stager.begin() as connection:
            yield connection
        time.sleep(2 * _RETRY_SECONDS)

    def close(self) -> None:
        for engine in (self._reader, self._stager, self._writer):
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

    def is_stale(self, error: Exception) -> bool:
        return False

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

    def lock(self, connection: Connection, name: Literal["schema", "events"], *, shared: bool = False) -> None:
        """A write transaction is the only one already."""

    def prepare_migration(self, connection: Connection) -> None:
        """A write transaction is all that it takes."""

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

    def explained(self, error: BaseException, reason: str) -> Exception | None:
        """The project's error for one of the driver's. None stands for a fault of our own."""
        if isinstance(error, sqlite3.DataError):
            return InputError(f"The database cannot hold this value: {reason}")
        if isinstance(error, sqlite3.OperationalError) and reason.endswith("already exists"):
            return InputError(f"Another program's table is in the way: {reason}. Give whyrec a file of its own.")
        # A damaged file is reported with the base class.
        if isinstance(error, sqlite3.OperationalError | sqlite3.InterfaceError) or type(error) is sqlite3.DatabaseError:
            return Unavailable(f"The database is unavailable: {reason}")
        return None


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
