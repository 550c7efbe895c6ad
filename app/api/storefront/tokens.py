"""A browser's proofs: the session that whyrec issued, and the user that the shop's backend vouches for."""

import hmac
import secrets
import time

from whyrec.api.problems import FieldRefused
from whyrec.model.requests import Body, Id

SESSION_SECONDS = 86_400
LONGEST_TOKEN_SECONDS = 7 * 86_400
_CLOCK_SKEW_SECONDS = 30
_RENEWAL = "Ask POST /storefront/sessions for a new one."


class _Subject(Body):
    sub: Id


def new_session(client: str, secret: str) -> str:
    """It is signed, so any replica can check it and none stores it."""
    body = f"{client}.{int(time.time()) + SESSION_SECONDS:x}.{secrets.token_urlsafe(16)}"
    return f"{body}.{_signature(body, secret)}"


def check_session(session: str, secret: str) -> None:
    body, _, signature = session.rpartition(".")
    if not hmac.compare_digest(signature.encode(), _signature(body, secret).encode()):
        raise FieldRefused(403, "session", f"This session was not issued for this key. {_RENEWAL}")
    if int(body.split(".")[1], 16) < time.time():
        raise FieldRefused(410, "session", f"This session has expired. {_RENEWAL}")


def _signature(body: str, secret: str) -> str:
    # No token's signed part holds a space, so neither signature can serve as the other.
    return hmac.new(secret.encode(), f"session {body}".encode(), "sha256").hexdigest()[:24]


def user_of(token: str, secret: str) -> str:
    """From a JSON Web Token that is signed with HS256, and has `sub` and `exp`."""
    import jwt

    try:
        claims = jwt.decode(
            token,
            jwt.Key.load(secret, "HS256"),
            algorithms=["HS256"],
            options={"require": ["exp", "sub"], "verify_sub": False},  # an id may be a number
            leeway=_CLOCK_SKEW_SECONDS,
        )
    except jwt.InvalidTokenError as error:
        raise _refused(str(error).rstrip(".")) from None
    if int(claims["exp"]) > time.time() + LONGEST_TOKEN_SECONDS + _CLOCK_SKEW_SECONDS:
        raise _refused("`exp` is in seconds since 1970, and at most 7 days ahead")
    try:
        return _Subject(sub=claims["sub"]).sub
    except ValueError:
        raise _refused("`sub` is not a user's id") from None


def _refused(cause: str) -> FieldRefused:
    return FieldRefused(401, "user_token", f"The user_token is not valid: {cause}.")
