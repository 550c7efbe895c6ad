"""Postgres, directly or through a pooler in transaction mode, where nothing may be left in the session."""

import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Literal

import psycopg
from psycopg.conninfo import make_conninfo
from sqlalchemy import URL, Connection, Engine, Table, create_engine
from sqlalchemy.dialects import postgresql
from sqlalchemy.exc import DBAPIError

from whyrec.errors import InputError, Unavailable
from whyrec.patience import UNLIMITED, patience, patience_of
from whyrec.store.errors import Deadlock

# The server ends the transaction of a frozen process before those who wait for its locks give up.
_IDLE_WRITER_SECONDS = 15
_LOCK_SECONDS = 20
_IDLE_READER_SECONDS = 300  # it holds up only migrations and vacuuming
_MOST_READERS = _MOST_WRITERS = 12
_TICK_SECONDS = 0.1
_CANCEL_SECONDS = 0.15
_DEFAULTS = {"connect_timeout": "3", "tcp_user_timeout": "10000", "keepalives_idle": "10", "application_name": "whyrec"}
_SCRUBBED = ["events", "receipts", "erasures", "chunks", "uploads", "jobs"]
_STALE_STATISTICS = """
SELECT relname, columns.attname, format_type(atttypid, NULL)
FROM pg_class JOIN pg_attribute columns ON attrelid = pg_class.oid
JOIN pg_stats ON (schemaname, tablename, pg_stats.attname) = (current_schema(), relname, columns.attname)
WHERE pg_class.oid = ANY (%s::text[]::regclass[]) AND reltuples = 0 AND atttypid IN ('text'::regtype, 'bytea'::regtype)
"""


class Silence(psycopg.OperationalError):
    """The server has said nothing for as long as the caller's patience lasts."""

    def __init__(self) -> None:
        super().__init__(f"it has not answered for {patience.get():g} seconds.")


class _Driver(psycopg.Connection[Any]):
    """A frozen server still acknowledges packets, so no timeout of TCP or of its own would ever end a wait."""

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return super().wait(_until_silent(gen), _TICK_SECONDS)
        except Silence:
            # A query that waits for a lock would not notice that we have left, and would keep its connection.
            with suppress(psycopg.Error):
                self.cancel_safe(timeout=_CANCEL_SECONDS)
            self.close()
            raise


def _until_silent(exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """Counts the ticks in which the socket was not ready, so that a busy process is not taken for a silent server."""
    ticks, most = 0, patience.get() / _TICK_SECONDS
    try:
        wanted = next(exchange)
        while ticks < most:
            ready = yield wanted
            ticks = 0 if ready else ticks + 1
            wanted = exchange.send(ready)
    except StopIteration as end:
        return end.value
    raise Silence


class Postgres:
    error = psycopg.Error
    # The open transactions that may hold event numbers. A statement takes this lock before it draws one.
    event_writers = (
        "SELECT virtualtransaction FROM pg_locks WHERE relation = 'events'::regclass AND mode = 'RowExclusiveLock' "
        "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    )

    def __init__(self, url: URL) -> None:
        self.url = url.set(drivername="postgresql+psycopg")
        # Two pools, so that writes that wait for a lock take no connection from reads.
        self._reader = self._engine(pool_size=2, max_overflow=-1)
        self._writer = self._engine(pool_size=4, max_overflow=-1)
        self._readers, self._writers = threading.Semaphore(_MOST_READERS), threading.Semaphore(_MOST_WRITERS)
        given = self._writer.dialect.create_connect_args(self.url)[1]
        primary = {"target_session_attrs": "read-write"} if "," in given.get("host", "") else {}
        options: dict[str, Any] = {**_DEFAULTS, **primary, **given, "client_encoding": "utf8"}
        options.pop("context", None)
        try:
            self._conninfo = make_conninfo(**options)
        except psycopg.ProgrammingError as error:
            raise InputError(f"WHYREC_DATABASE_URL cannot be used: {str(error).strip()}.") from None

    def _engine(self, **pool: int) -> Engine:
        return create_engine(self.url, creator=self.connect, use_native_hstore=False, hide_parameters=True, **pool)

    def connect(self) -> Any:
        """A driver connection outside any transaction."""
        made: Future[_Driver] = Future()

        def make() -> None:
            try:
                made.set_result(_Driver.connect(self._conninfo, autocommit=True))
            except Exception as error:
                made.set_exception(error)

        # Neither the look-up of a name nor libpq's own timeout, of at least 2 seconds a host, can be cut short.
        threading.Thread(target=make, daemon=True).start()
        try:
            driver = made.result(patience.get())
        except TimeoutError:
            made.add_done_callback(lambda late: None if late.exception() else late.result().close())
            raise Silence from None
        # A pooler makes up the process id. Behind one, the next transaction would not find a prepared statement.
        if driver.execute("SELECT pg_backend_pid()").fetchone() != (driver.info.backend_pid,):
            driver.prepare_threshold = None
        return driver

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with _one_of(self._readers), _begun(self._reader, "REPEATABLE READ", _IDLE_READER_SECONDS) as connection:
            yield connection
            connection.commit()  # a rollback would make the driver forget its prepared statements

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with _one_of(self._writers), _begun(self._writer, "READ COMMITTED", _IDLE_WRITER_SECONDS) as connection:
            yield connection
            connection.commit()

    def stage(self) -> AbstractContextManager[Connection]:
        return self.write()

    def close(self) -> None:
        self._reader.dispose()
        self._writer.dispose()

    def fetch(self, driver: Any, sql: str, parameters: Sequence[Sequence[Any]]) -> list[list[Any]]:
        sql = sql.replace("?", "%s")
        # As text, a chunk would travel in hexadecimal.
        with driver.cursor(binary=True) as cursor:
            if len(parameters) == 1:
                return [cursor.execute(sql, parameters[0]).fetchall()]
            cursor.executemany(sql, parameters, returning=True)
            return [cursor.fetchall() for _ in cursor.results()]

    def is_stale(self, error: Exception) -> bool:
        """Whether an idle connection's failure may only mean that it dates from before a restart."""
        return not isinstance(error, Silence)

    def insert(self, table: Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def insert_rows(
        self, connection: Connection, table: Table, names: Sequence[str], rows: list[Any], on_conflict: str = ""
    ) -> int:
        arrays = ", ".join(f"%b::{table.c[name].type.compile(connection.dialect)}[]" for name in names)
        sql = f"INSERT INTO {table.name} ({', '.join(names)}) SELECT * FROM unnest({arrays}) "
        sql += on_conflict or "ON CONFLICT DO NOTHING"
        return connection.exec_driver_sql(sql, tuple(map(list, zip(*rows, strict=True)))).rowcount

    def lock(self, connection: Connection, name: Literal["schema", "events"], *, shared: bool = False) -> None:
        """Held until the transaction ends."""
        key = int.from_bytes(f"why{name}".encode()[:7])
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock{'_shared' * shared}({key})")

    def prepare_migration(self, connection: Connection) -> None:
        """Wait for any other process's migration, however long, and see to it that tables can be made."""
        connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
        self.lock(connection, "schema")
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'")
        # Since Postgres 15, a database's grants do not reach `public`. The default search path begins with this schema.
        lacks_a_schema = (
            "SELECT NOT coalesce(has_schema_privilege(current_schema(), 'CREATE'), false) "
            "AND strpos(current_setting('search_path'), '$user') > 0 AND to_regclass('bundles') IS NULL"
        )
        if connection.exec_driver_sql(lacks_a_schema).scalar():
            connection.exec_driver_sql("CREATE SCHEMA IF NOT EXISTS AUTHORIZATION CURRENT_USER")

    def scrub(self) -> None:
        """Free the deleted rows, and renew the planner's statistics, which quote common values."""
        with patience_of(UNLIMITED), self.connect() as driver:
            driver.execute(f"VACUUM (ANALYZE) {', '.join(_SCRUBBED)}")
        # ANALYZE leaves the old statistics of an empty table. Giving a column its own type again drops them.
        with self.write() as connection:
            for table, column, kind in connection.exec_driver_sql(_STALE_STATISTICS, (_SCRUBBED,)).all():
                connection.exec_driver_sql(f'ALTER TABLE {table} ALTER "{column}" TYPE {kind}')

    def explained(self, error: BaseException, reason: str) -> Exception | None:
        """The project's error for one of the driver's. None stands for a fault of our own."""
        match error:
            case psycopg.errors.DeadlockDetected():
                return Deadlock("Two writes got in each other's way. Try again.")
            case psycopg.errors.ProgramLimitExceeded() | psycopg.DataError():
                return InputError(f"The database cannot hold this value: {reason}")
            case psycopg.errors.ReadOnlySqlTransaction():
                self._writer.dispose()  # new connections may find a new primary
                return Unavailable(
                    "The database is read-only. It may be a standby, be out of space, or have "
                    "default_transaction_read_only on. Writes work again once it takes them."
                )
            case psycopg.errors.InsufficientPrivilege() | psycopg.errors.InvalidSchemaName():
                return Unavailable(
                    f"The database user lacks a right: {reason}. It must own whyrec's tables, and be able to make "
                    "them: GRANT CREATE ON SCHEMA public TO that user."
                )
            case psycopg.errors.DuplicateTable():
                return InputError(
                    f"Another program's table is in the way: {reason}. Give whyrec a database of its own, or a user "
                    "with a schema of its own: CREATE SCHEMA AUTHORIZATION that user."
                )
            # 25P03 ends an idle transaction. Behind a pooler, that reaches the driver as an answer out of turn.
            case psycopg.OperationalError() | psycopg.InterfaceError() | psycopg.InternalError(sqlstate="25P03" | None):
                return Unavailable(f"The database is unavailable: {reason}")
        return None


@contextmanager
def _one_of(connections: threading.Semaphore) -> Iterator[None]:
    """A pool's own timeout is fixed, and would not follow the caller's patience."""
    if not connections.acquire(timeout=patience.get()):
        raise Unavailable("The database is unavailable: all its connections are busy.")
    try:
        yield
    finally:
        connections.release()


def _begun(engine: Engine, isolation: str, idle_seconds: float) -> Connection:
    """One round trip begins the transaction, sets its limits, and shows whether the connection outlived a restart."""
    begin = (
        f"BEGIN ISOLATION LEVEL {isolation}; SET LOCAL DateStyle = ISO; SET LOCAL lock_timeout = '{_LOCK_SECONDS}s'; "
        f"SET LOCAL idle_in_transaction_session_timeout = '{idle_seconds}s'"
    )

    def attempt() -> Connection:
        connection = engine.connect()
        try:
            connection.exec_driver_sql(begin)
        except BaseException:
            connection.close()
            raise
        return connection

    try:
        return attempt()
    except DBAPIError as error:
        if not error.connection_invalidated or isinstance(error.orig, Silence):
            raise
    return attempt()
