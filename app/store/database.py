"""The handle that every query takes: transactions, and the revision counter that replicas follow."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import inf
from typing import Any, Self

from sqlalchemy import URL, Connection, exc, select, update

from whyrec.config import Config
from whyrec.errors import InputError, Unavailable
from whyrec.patience import patience_of
from whyrec.store import tables
from whyrec.store.backends import backend_for
from whyrec.store.backends.sqlite import Sqlite
from whyrec.store.redis_link import RedisLink
from whyrec.store.schema import migrate

_BRIEF_SECONDS = 0.4
_REST_SECONDS = 1.0
_AWAY_SECONDS = 3.0
_GLANCE_SECONDS = 0.05
_NO_ANSWER = "The database is unavailable: it has stopped answering."

__all__ = ["Connection", "Store", "current_revision"]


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
        self._away_from = inf  # on the monotonic clock; never, in a process that does not probe
        self._rests_until = -inf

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

    @property
    def away(self) -> bool:
        """Whether the last probe failed, or the last good one is some seconds old."""
        return time.monotonic() > self._away_from

    def probe(self) -> None:
        """A serving process repeats this, to learn whether it could read live events now."""
        try:
            with patience_of(_AWAY_SECONDS):
                self.fetch("SELECT max(number) FROM events")
        except Unavailable:
            self._away_from = -inf
            raise
        if self.away:
            self._rests_until = -inf
        # No reader of SQLite waits for anyone. A late probe then only shows a busy process, as while it compiles.
        self._away_from = inf if isinstance(self.backend, Sqlite) else time.monotonic() + _AWAY_SECONDS

    @contextmanager
    def briefly(self) -> Iterator[None]:
        """Around reads that a list can do without. They raise `Unavailable` after a moment of silence, and at once
        while the database is away or has just failed such a read, so that one list never waits twice."""
        if self.away or time.monotonic() < self._rests_until:
            raise Unavailable(_NO_ANSWER)
        try:
            with patience_of(_BRIEF_SECONDS):
                yield
        except Unavailable as error:
            if isinstance(error.__cause__, self.backend.error | exc.DBAPIError):
                self._rests_until = time.monotonic() + _REST_SECONDS
            raise

    @contextmanager
    def holding(self, lock: "threading.Lock | threading.RLock") -> Iterator[None]:
        """`with lock`, where its holder may be using the database. The wait ends when the database is away."""
        while not lock.acquire(timeout=_GLANCE_SECONDS):
            if self.away:
                raise Unavailable(_NO_ANSWER)
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A transaction that sees one moment of the database."""
        with self.failures_explained(), self.backend.read() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is durable when the block ends."""
        with self.failures_explained(), self.backend.write() as connection:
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
        except Exception as error:
            driver.close()
            if not fresh and self.backend.is_stale(error):
                return self.fetch_each(sql, parameters)
            with self.failures_explained():
                raise
        self._idle_drivers.append(driver)
        return rows

    @contextmanager
    def failures_explained(self) -> Iterator[None]:
        """Turn the driver's errors into the project's."""
        try:
            yield
        except exc.TimeoutError as error:
            raise Unavailable("The database is unavailable: all its connections are busy.") from error
        except (exc.StatementError, self.backend.error, UnicodeEncodeError, OverflowError) as error:
            cause = getattr(error, "orig", error)
            reason = str(cause).partition("\n")[0]
            if isinstance(cause, UnicodeEncodeError | OverflowError):
                raise InputError(f"The database cannot hold this value: {reason}") from error
            if explained := self.backend.explained(cause, reason):
                raise explained from error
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
