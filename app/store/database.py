"""The handle that every query takes: transactions, and the revision counter that replicas follow."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

from sqlalchemy import URL, Connection, exc, select, update

from whyrec.config import Config
from whyrec.errors import InputError, Unavailable
from whyrec.store import tables
from whyrec.store.backends import Sqlite, backend_for
from whyrec.store.errors import Deadlock
from whyrec.store.redis_link import RedisLink
from whyrec.store.schema import migrate

# Postgres's error codes
_DEADLOCK = "40P01"
_KEY_TOO_LONG = "54000"


class Store:
    """Safe to share between threads. Never open a transaction inside a write transaction."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.cache_folder = config.home / "cache"
        try:
            config.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.cache_folder.mkdir(mode=0o700, exist_ok=True)
            url = config.database_url.get_secret_value() if config.database_url else None
            self.backend = backend_for(url, config.home)
        except OSError as error:
            raise InputError(f"Cannot use {error.filename}: {error.strerror}. Check WHYREC_HOME.") from error
        self.redis = RedisLink(config.redis_url.get_secret_value() if config.redis_url else None)
        self._idle_drivers: list[Any] = []

    @classmethod
    def open(cls, config: Config) -> Self:
        """Connect, and bring the tables up to date."""
        store = cls(config)
        with store.failures_explained():
            migrate(store.backend)
        with store.read() as connection:
            store.redis.installation = connection.execute(select(tables.state.c.installation)).scalar_one()
        return store

    @property
    def url(self) -> URL:
        return self.backend.url

    @property
    def embedded(self) -> bool:
        """Whether reads stay in this process, and so never wait."""
        return isinstance(self.backend, Sqlite) and not self.redis.configured

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees one moment of the database."""
        with self.failures_explained(), self.backend.reader.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is durable when the block ends."""
        with self.failures_explained(), self.backend.writer.begin() as connection:
            yield connection

    @contextmanager
    def stage(self) -> Iterator[Connection]:
        """One of many writes that need be durable only once a later `write` has ended. Others get a turn after it."""
        with self.failures_explained(), self.backend.stage() as connection:
            yield connection

    @contextmanager
    def change(self) -> Iterator[Connection]:
        """A write to what replicas hold in memory. Changes run one at a time, as each locks the counter first."""
        with self.write() as connection:
            connection.execute(update(tables.state).values(revision=tables.state.c.revision + 1))
            yield connection
        self.redis.wake_replicas()

    def fetch(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """One SELECT with ? marks, straight on the driver, where SQLAlchemy would cost more than the query."""
        return self.fetch_each(sql, [parameters])[0]

    def fetch_each(self, sql: str, parameters: Sequence[Sequence[Any]]) -> list[list[Any]]:
        """`fetch` for several sets of parameters, in one round trip."""
        try:
            driver, fresh = self._idle_drivers.pop(), False
        except IndexError:
            with self.failures_explained():
                driver, fresh = self.backend.connect(), True
        try:
            rows = self.backend.fetch(driver, sql, parameters)
        except Exception:
            driver.close()
            if not fresh:  # it may date from before a restart of the database
                return self.fetch_each(sql, parameters)
            with self.failures_explained():
                raise
        self._idle_drivers.append(driver)
        return rows

    @contextmanager
    def failures_explained(self) -> Iterator[None]:
        """Turn the driver's errors into the project's."""
        driver = self.backend.writer.dialect.loaded_dbapi
        try:
            yield
        except exc.TimeoutError as error:
            raise Unavailable("The database is unavailable: all its connections are busy.") from error
        except (exc.StatementError, driver.Error, UnicodeEncodeError, OverflowError) as error:
            cause = getattr(error, "orig", error)
            reason = str(cause).partition("\n")[0]
            state = getattr(cause, "sqlstate", None)
            if state == _DEADLOCK:
                raise Deadlock("Two writes got in each other's way. Try again.") from error
            if state == _KEY_TOO_LONG or isinstance(cause, driver.DataError | UnicodeEncodeError | OverflowError):
                raise InputError(f"The database cannot hold this value: {reason}") from error
            # SQLite reports a damaged file with the base class.
            if (
                isinstance(cause, driver.OperationalError | driver.InterfaceError)
                or type(cause) is driver.DatabaseError
            ):
                raise Unavailable(f"The database is unavailable: {reason}") from error
            raise

    def close(self) -> None:
        while self._idle_drivers:
            self._idle_drivers.pop().close()
        self.backend.close()
        self.redis.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def current_revision(connection: Connection) -> int:
    return int(connection.execute(select(tables.state.c.revision)).scalar_one())
