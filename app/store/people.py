"""Who counts as one person, wherever people are counted.

A browser can ask for many storefront sessions, so all those of one client address are one person. Their ids begin
alike, with a keyed hash of the address. The hash is so short that thousands of addresses share it.
"""

import time
from hashlib import blake2b

from sqlalchemy import select

from whyrec.store.database import Store
from whyrec.store.tables import issued_sessions

HOUR = 3_600
STOREFRONT = "wr~"
_DIGITS = 5
CLIENT_LENGTH = len(STOREFRONT) + _DIGITS

# The person behind a row of `events`, in SQL.
PERSON = (
    f"CASE WHEN substr(session, 1, {len(STOREFRONT)}) = '{STOREFRONT}' THEN substr(session, 1, {CLIENT_LENGTH}) "
    "ELSE coalesce(user_id, session) END"
)


def client_of(address: str, installation: str) -> str:
    """What the storefront sessions of this address begin with."""
    return STOREFRONT + blake2b(address.encode(), key=installation.encode()).hexdigest()[:_DIGITS]


def count_session(store: Store, client: str, limit: int) -> bool:
    """Whether the client may have one more session in this hour. All replicas share the count."""
    hour, sessions = int(time.time() // HOUR), issued_sessions.c.sessions
    with store.read() as connection:  # a refusal must not cost a write
        if (connection.scalar(select(sessions).filter_by(hour=hour, client=client)) or 0) >= limit:
            return False
    first = store.backend.insert(issued_sessions).values(hour=hour, client=client, sessions=1)
    counting = first.on_conflict_do_update(index_elements=["hour", "client"], set_={"sessions": sessions + 1})
    with store.write() as connection:
        connection.execute(issued_sessions.delete().where(issued_sessions.c.hour < hour - 1))
        return bool(connection.execute(counting.returning(sessions)).scalar_one() <= limit)


def person_of(session: str) -> str:
    """A backend's session stands for itself."""
    return session[:CLIENT_LENGTH] if session.startswith(STOREFRONT) else session
