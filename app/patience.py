"""How long the work in hand waits for a part that has gone silent: the database, a lock or a thread.

The limit belongs to the context, so whoever starts a request or a chore sets it once, and every wait below obeys it.
It bounds silence and not the whole: a large read that keeps arriving is never cut off.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import TIMEOUT_MAX
from typing import Protocol

from whyrec.errors import Unavailable

UNLIMITED = TIMEOUT_MAX

# In seconds. A new thread starts without a limit.
patience: ContextVar[float] = ContextVar("patience", default=UNLIMITED)


class Lock(Protocol):
    def acquire(self, blocking: bool = ..., timeout: float = ...) -> bool: ...
    def release(self) -> None: ...


@contextmanager
def patience_of(seconds: float) -> Iterator[None]:
    token = patience.set(seconds)
    try:
        yield
    finally:
        patience.reset(token)


@contextmanager
def holding(lock: Lock) -> Iterator[None]:
    """`with lock`, for a lock whose holder may be waiting for the database."""
    if not lock.acquire(timeout=patience.get()):
        raise Unavailable("Earlier work is still waiting for the database. Try again.")
    try:
        yield
    finally:
        lock.release()
