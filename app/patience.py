"""How long the work in hand waits for a database that has gone silent, or for a free thread or connection.

The limit belongs to the context, so whoever starts a request or a chore sets it once, and every wait below obeys it.
It bounds silence and not the whole: a large read that keeps arriving is never cut off.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import TIMEOUT_MAX

UNLIMITED = TIMEOUT_MAX

# In seconds. A new thread starts without a limit.
patience: ContextVar[float] = ContextVar("patience", default=UNLIMITED)


@contextmanager
def patience_of(seconds: float) -> Iterator[None]:
    token = patience.set(seconds)
    try:
        yield
    finally:
        patience.reset(token)
