"""API keys. Only a digest of each is stored: a key is random and long, so a fast hash is enough."""

import secrets
from collections.abc import Iterable
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Literal, get_args

from sqlalchemy import Connection, delete, insert, select, update

from whyrec.errors import InputError, NotFound
from whyrec.store.database import Store
from whyrec.store.records import Record, now
from whyrec.store.tables import keys, tickets
from whyrec.validation import unknown

Scope = Literal["recommend", "users", "read", "write", "admin"]
SCOPES: tuple[Scope, ...] = get_args(Scope)
MAX_NAME_LENGTH = 100
TICKET_LIFE = timedelta(days=1)


class Key(Record):
    id: str
    name: str
    scopes: list[Scope]
    created_at: datetime
    revoked_at: datetime | None


def digest(secret: str) -> str:
    return sha256(secret.encode(errors="surrogateescape")).hexdigest()


def create(store: Store, name: str, scopes: Iterable[str]) -> tuple[Key, str]:
    """The key, and its secret, which cannot be had again."""
    wanted = set(scopes)
    if strange := wanted.difference(SCOPES):
        raise unknown("scope", min(strange), SCOPES)
    if not wanted:
        raise InputError(f"A key needs at least one scope: {', '.join(SCOPES)}.")
    if not 0 < len(name) <= MAX_NAME_LENGTH or "\0" in name:
        raise InputError(f"A key's name is text of 1 to {MAX_NAME_LENGTH} characters.")
    with store.change() as connection:
        return _add(connection, name, [scope for scope in SCOPES if scope in wanted])


def create_first(store: Store) -> str | None:
    """The secret of a new admin key, unless an admin key has ever been made."""
    with store.change() as connection:
        if any("admin" in scopes for scopes in connection.scalars(select(keys.c.scopes))):
            return None
        return _add(connection, "admin", ["admin"])[1]


def _add(connection: Connection, name: str, scopes: list[Scope]) -> tuple[Key, str]:
    secret = f"wr_{secrets.token_urlsafe(32)}"
    key = Key(id=secrets.token_hex(6), name=name, scopes=scopes, created_at=now(), revoked_at=None)
    connection.execute(insert(keys).values(**key.model_dump(), digest=digest(secret)))
    return key, secret


def listed(store: Store) -> list[Key]:
    """Oldest first, revoked keys included."""
    with store.read() as connection:
        return [Key.model_validate(row) for row in connection.execute(select(keys).order_by("created_at", "id"))]


def revoke(store: Store, key_id: str) -> Key:
    with store.change() as connection:
        connection.execute(update(keys).filter_by(id=key_id, revoked_at=None).values(revoked_at=now()))
        row = connection.execute(select(keys).filter_by(id=key_id)).first()
        if row is None:
            raise NotFound(f"There is no key with the id {key_id!r}.")
    return Key.model_validate(row)


def grants(store: Store, connection: Connection) -> dict[str, frozenset[str]]:
    """What the key with each digest may do. The scope `admin` holds all others."""
    rows = connection.execute(select(keys.c.digest, keys.c.scopes).filter_by(revoked_at=None))
    granted = {row.digest: frozenset(SCOPES if "admin" in row.scopes else row.scopes) for row in rows}
    if store.config.admin_key:
        granted[digest(store.config.admin_key.get_secret_value())] = frozenset(SCOPES)
    return granted


def create_ticket(store: Store) -> str:
    """A secret for a sign-in link. It opens no route, and can be exchanged for a key once."""
    secret = secrets.token_urlsafe(24)
    with store.write() as connection:
        connection.execute(delete(tickets).where(tickets.c.expires_at < now()))
        connection.execute(insert(tickets).values(digest=digest(secret), expires_at=now() + TICKET_LIFE))
    return secret


def redeem_ticket(store: Store, secret: str) -> str | None:
    """The secret of a new admin key, if the ticket is unused and has not expired."""
    valid = (tickets.c.digest == digest(secret)) & (tickets.c.expires_at >= now())
    # Anyone may try a ticket, so a wrong one must not cost a write.
    with store.read() as connection:
        if not connection.execute(select(tickets).where(valid)).first():
            return None
    with store.change() as connection:
        if not connection.execute(delete(tickets).where(valid)).rowcount:
            return None
        return _add(connection, "dashboard", ["admin"])[1]
