"""API keys. Only a digest of each is stored: a key is random and long, so a fast hash is enough."""

import re
import secrets
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any, Literal, get_args

from pydantic import Field
from sqlalchemy import Connection, delete, insert, select, update

from whyrec.errors import InputError, NotFound
from whyrec.store.database import Store
from whyrec.store.datasets import require as require_dataset
from whyrec.store.names import check_name
from whyrec.store.records import Record, now
from whyrec.store.tables import keys, models, tickets
from whyrec.validation import unknown

Scope = Literal["recommend", "users", "read", "write", "admin", "storefront"]
STOREFRONT = "storefront"
SCOPES: tuple[Scope, ...] = tuple(scope for scope in get_args(Scope) if scope != STOREFRONT)  # those of a backend
MAX_NAME_LENGTH = 100
TICKET_LIFE = timedelta(days=1)
_ORIGIN = re.compile(r"(https?)://([a-z0-9_.-]{1,253}|\[[0-9a-f:]+\])(:[0-9]{1,5})?/?")


class Key(Record):
    id: str
    name: str
    scopes: list[Scope]
    created_at: datetime
    revoked_at: datetime | None
    datasets: list[str] | None = Field(None, description="The datasets that it is bound to. Null for all.")
    placements: list[str] | None = Field(None, description="A storefront key's. Null for all of its datasets.")
    origins: list[str] | None = Field(None, description="The sites whose pages may use a storefront key.")

    def lies_within(self, datasets: Sequence[str] | None) -> bool:
        return datasets is None or bool(self.datasets and set(self.datasets).issubset(datasets))


class NewKey(Key):
    key: str = Field(description="The secret. Only its hash is stored, so it is shown this once.")
    signing_secret: str | None = Field(
        None, description="A storefront key's, for the backend that signs users' tokens. It is shown this once."
    )


def digest(secret: str) -> str:
    return sha256(secret.encode(errors="surrogateescape")).hexdigest()


def create(
    store: Store,
    name: str,
    scopes: Iterable[str],
    datasets: Sequence[str] | None = None,
    placements: Sequence[str] | None = None,
    origins: Sequence[str] | None = None,
) -> NewKey:
    wanted = set(scopes)
    if strange := wanted.difference(get_args(Scope)):
        raise unknown("scope", min(strange), get_args(Scope))
    if not wanted:
        raise InputError(f"A key needs at least one scope: {', '.join(get_args(Scope))}.")
    if not 0 < len(name) <= MAX_NAME_LENGTH or "\0" in name:
        raise InputError(f"A key's name is text of 1 to {MAX_NAME_LENGTH} characters.")
    bounds: dict[str, Any] = {"datasets": datasets and list(dict.fromkeys(datasets))}
    if STOREFRONT in wanted:
        if len(wanted) > 1:
            raise InputError("A storefront key is public, so it can have no other scope.")
        bounds |= {
            "placements": placements and sorted(set(map(check_name, placements))),
            "origins": sorted(set(map(_origin, origins or ()))),
            "signing_secret": secrets.token_urlsafe(32),
        }
    elif placements or origins:
        raise InputError("Only a key with the scope 'storefront' has placements or origins.")
    with store.change() as connection:
        if STOREFRONT in wanted and datasets is None:
            bounds["datasets"] = [_only_dataset(connection)]
        for dataset in bounds["datasets"] or ():
            require_dataset(connection, dataset)
        return _add(connection, name, [scope for scope in get_args(Scope) if scope in wanted], **bounds)


def _only_dataset(connection: Connection) -> str:
    """A public key is always bound, so that it never opens a shop that comes later."""
    served = sorted(set(connection.scalars(select(models.c.dataset))))
    if len(served) != 1:
        raise InputError(f"Name the storefront key's dataset. Those with a model are: {', '.join(served) or 'none'}.")
    return str(served[0])


def _origin(text: str) -> str:
    """As a browser writes it."""
    if not (found := _ORIGIN.fullmatch(text.lower())):
        raise InputError(f"{text!r} is not an origin. Write a scheme and a host, such as https://shop.example.")
    scheme, host, port = found.groups("")
    return f"{scheme}://{host}{'' if (scheme, port) in (('http', ':80'), ('https', ':443')) else port}"


def create_first(store: Store) -> str | None:
    """The secret of a new admin key, unless one for all datasets has ever been made."""
    with store.change() as connection:
        if any(
            "admin" in scopes for scopes in connection.scalars(select(keys.c.scopes).where(keys.c.datasets.is_(None)))
        ):
            return None
        return _add(connection, "admin", ["admin"]).key


def _add(connection: Connection, name: str, scopes: list[Scope], **bounds: Any) -> NewKey:
    secret = f"wr_{secrets.token_urlsafe(32)}"
    key = NewKey(
        id=secrets.token_hex(6), name=name, scopes=scopes, created_at=now(), revoked_at=None, key=secret, **bounds
    )
    connection.execute(insert(keys).values(**key.model_dump(exclude={"key"}), digest=digest(secret)))
    return key


def listed(store: Store, datasets: Sequence[str] | None = None) -> list[Key]:
    """Oldest first, revoked keys included. With `datasets`, only the keys that reach no other."""
    with store.read() as connection:
        found = map(Key.model_validate, connection.execute(select(keys).order_by("created_at", "id")))
        return [key for key in found if key.lies_within(datasets)]


def id_of(store: Store, secret: str) -> str | None:
    with store.read() as connection:
        found: str | None = connection.scalar(select(keys.c.id).filter_by(digest=digest(secret)))
    return found


def revoke(store: Store, key_id: str, datasets: Sequence[str] | None = None) -> Key:
    with store.change() as connection:
        connection.execute(update(keys).filter_by(id=key_id, revoked_at=None).values(revoked_at=now()))
        row = connection.execute(select(keys).filter_by(id=key_id)).first()
        if row is None or not Key.model_validate(row).lies_within(datasets):
            raise NotFound(f"There is no key with the id {key_id!r}.")
    return Key.model_validate(row)


def datasets_apart_from(connection: Connection, dataset: str) -> set[str]:
    """The datasets of the bound keys that do not reach this one."""
    bindings = connection.scalars(select(keys.c.datasets).filter_by(revoked_at=None))
    return {name for bound in bindings if bound and dataset not in bound for name in bound}


def follow(connection: Connection, source: str, target: str) -> None:
    """A model is about to move between these datasets. Its keys go with it, unless the target is someone else's."""
    has_other_keys = target in datasets_apart_from(connection, source)
    if has_other_keys or connection.scalar(select(models.c.name).filter_by(dataset=target).limit(1)):
        return
    for row in connection.execute(select(keys).filter_by(revoked_at=None)).all():
        if source in (row.datasets or ()) and target not in row.datasets:
            connection.execute(update(keys).filter_by(id=row.id).values(datasets=[*row.datasets, target]))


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
        return _add(connection, "dashboard", ["admin"]).key
