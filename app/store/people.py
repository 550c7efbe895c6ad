"""Who counts as one person, wherever people are counted.

A browser can ask for many storefront sessions, so all those of one client address are one person. Their ids begin
alike, with a keyed hash of the address. The hash is so short that thousands of addresses share it.
"""

from hashlib import blake2b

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


def person_of(session: str) -> str:
    """A backend's session stands for itself."""
    return session[:CLIENT_LENGTH] if session.startswith(STOREFRONT) else session
