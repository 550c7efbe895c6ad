"""Users' live events, cached in Redis in such a way that no failure leaves an old copy in use.

- A writer deletes the user's key after it commits. If it cannot, it voids the whole cache through the database.
- A reader that misses leaves a lease before it reads the database, and fills the key only if the lease is still
  there. So a list that was read before a write cannot be cached after it.
- A value begins with the cache's epoch and Redis's run id, and counts only while both are current.
"""

import secrets
from collections.abc import Callable, Collection, Sequence
from hashlib import blake2b
from typing import Any

import orjson
from sqlalchemy import Connection, update

from whyrec.store.database import Store
from whyrec.store.tables import state

Rows = list[Any]  # as `events.of_each` gives them

LIFE_SECONDS = 300
_FORMAT = 2  # of the rows; releases that share a Redis must not read each other's
_LEASE_SECONDS = 10
_FILL = """
for place, key in ipairs(KEYS) do
    if redis.call('GET', key) == ARGV[1] then redis.call('SET', key, ARGV[place + 2], 'EX', ARGV[2]) end
end
"""


def _key(store: Store, dataset: str, user: str) -> str:
    return store.redis.key(blake2b(f"{_FORMAT}/{dataset}/{user}".encode(), digest_size=16).hexdigest())


def read(
    store: Store, dataset: str, created: int, users: Sequence[str], query: Callable[[Sequence[str]], list[Rows]]
) -> list[Rows]:
    """`query` reads the database for those who are not cached. `created` tells apart datasets that had one name."""
    link = store.redis
    if not link.trusted:
        return query(users)
    keys = [_key(store, dataset, user) for user in users]
    values = link.attempt(lambda client: client.mget(keys))
    if values is None:
        return query(users)
    stamp = b"%d.%b" % (created, link.stamp)
    found = [orjson.loads(value[len(stamp) :]) if value and value.startswith(stamp) else None for value in values]
    if missed := [place for place, rows in enumerate(found) if rows is None]:
        leased, lease = [keys[place] for place in missed], secrets.token_hex(8)
        link.attempt(lambda client: _lease(client, leased, lease))
        fresh = query([users[place] for place in missed])
        filling = [stamp + orjson.dumps(rows) for rows in fresh]
        link.attempt(lambda client: client.eval(_FILL, len(leased), *leased, lease, LIFE_SECONDS, *filling))
        for place, rows in zip(missed, fresh, strict=True):
            found[place] = rows
    return [rows or [] for rows in found]


def _lease(client: Any, keys: list[str], lease: str) -> None:
    client.eval(
        "for _, key in ipairs(KEYS) do redis.call('SET', key, ARGV[1], 'EX', ARGV[2]) end",
        len(keys),
        *keys,
        lease,
        _LEASE_SECONDS,
    )


def forget(store: Store, dataset: str, users: Collection[str]) -> None:
    """Call after committing a change to these users' events."""
    if not store.redis.configured or not users:
        return
    keys = [_key(store, dataset, user) for user in users]
    if store.redis.attempt(lambda client: client.delete(*keys)) is None:
        with store.write() as connection:
            void(store, connection)


def void(store: Store, connection: Connection) -> None:
    """Make all that is cached count for nothing: here at once, and in other processes from their next poll."""
    connection.execute(update(state).values(cache_epoch=state.c.cache_epoch + 1))
    store.redis.distrust()
