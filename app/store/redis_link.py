"""The optional connection to Redis. Nothing depends on it for being right, so its failures stop here."""

import logging
import re
import secrets
import time
from collections.abc import Callable
from math import inf
from typing import Any, TypeVar

from whyrec.errors import InputError

Result = TypeVar("Result")

_TIMEOUT_SECONDS = 0.25
_TRUST_SECONDS = 1.5
# Longer than that, so that a process has seen any new cache epoch before it reads from Redis again.
_REST_SECONDS = 2.0
_PING_SECONDS = 1.0
_REMINDER_SECONDS = 300.0

logger = logging.getLogger(__name__)


class RedisLink:
    def __init__(self, url: str | None) -> None:
        self.configured = url is not None
        self.away = False  # whether the last attempt failed
        self.installation = ""
        self._cache_epoch = 0
        self._trusted_until = self._doubted_at = -inf
        self._server_run = ""
        self._rests_until = self._pinged_at = -inf
        self._warned_at: dict[str, float] = {}
        self._subscription: Any = None
        if url is None:
            return

        import redis
        from redis.backoff import NoBackoff
        from redis.retry import Retry

        self._errors = redis.exceptions
        try:
            given = redis.connection.parse_url(url)  # type: ignore[no-untyped-call]
            timeouts = {"socket_timeout": _TIMEOUT_SECONDS, "socket_connect_timeout": _TIMEOUT_SECONDS}
            # A URL that is shared with another program may ask for text.
            ours = {"decode_responses": False, "retry": Retry(NoBackoff(), 0), "redis_connect_func": self._on_connect}
            pool = redis.ConnectionPool(**timeouts | given | ours)
            pool.connection_class(**pool.connection_kwargs)  # it checks the options, and does not connect yet
        except (TypeError, ValueError, redis.RedisError) as error:
            unknown = re.search(r"unexpected keyword argument ('\w+')", str(error))
            fault = f"has the option {unknown[1]}, which its scheme does not take" if unknown else "is not a Redis URL"
            raise InputError(f"WHYREC_REDIS_URL {fault}. Write redis://host:6379/0, or rediss:// for TLS.") from None
        self._client = redis.Redis.from_pool(pool)

    def _on_connect(self, connection: Any) -> None:
        connection.on_connect()
        try:
            connection.send_command("INFO", "server")
            run = re.search(rb"run_id:(\w{12})", connection.read_response())
        except self._errors.ResponseError:
            self._warn("Redis refuses INFO, so processes cannot share cached histories. Allow its user +info.")
            run = None
        # Without the id, any new connection may be to a Redis that has restarted.
        self._server_run = run[1].decode() if run else secrets.token_hex(6)

    def check_access(self) -> None:
        """Refuse a URL that Redis itself turns down. A Redis that is away is no reason not to start."""
        if not self.configured:
            return
        try:
            self._client.exists(self.key("changes"))
        except (self._errors.AuthenticationError, self._errors.ResponseError) as error:
            raise InputError(f"Redis turns down WHYREC_REDIS_URL: {error}") from None
        except (self._errors.RedisError, OSError):
            self.away = True

    def trust(self, cache_epoch: int, read_at: float) -> None:
        """Take the epoch that a poll, begun at this time of the monotonic clock, has found."""
        if read_at > self._doubted_at:
            self._cache_epoch, self._trusted_until = cache_epoch, read_at + _TRUST_SECONDS

    def distrust(self) -> None:
        """The epoch has just changed, so the cache is of no use until the next poll."""
        self._trusted_until, self._doubted_at = -inf, time.monotonic()

    @property
    def trusted(self) -> bool:
        return self.configured and time.monotonic() < self._trusted_until

    @property
    def stamp(self) -> bytes:
        """What a cached value must begin with. A restarted Redis may have gone back to an old snapshot."""
        return f"{self._cache_epoch}.{self._server_run}=".encode()

    def key(self, name: str) -> str:
        return f"whyrec:{self.installation}:{name}"

    def attempt(self, commands: Callable[[Any], Result]) -> Result | None:
        """Call `commands` with the client. None when Redis is absent, fails, or failed a moment ago."""
        if not self.configured or time.monotonic() < self._rests_until:
            return None
        try:
            result = commands(self._client)
        except Exception as error:
            # Other messages may quote a command's arguments.
            cause = error if isinstance(error, self._errors.NoPermissionError) else type(error).__name__
            self._warn(f"Redis is unavailable ({cause}); going on without it.")
            self.away, self._rests_until = True, time.monotonic() + _REST_SECONDS
            return None
        self.away = False
        return result

    def _warn(self, message: str) -> None:
        if time.monotonic() > self._warned_at.get(message, -inf) + _REMINDER_SECONDS:
            self._warned_at[message] = time.monotonic()
            logger.warning("%s", message)

    def wake_replicas(self) -> None:
        self.attempt(lambda client: client.publish(self.key("changes"), b""))

    def wait_for_change(self, seconds: float) -> None:
        """Sleep, but wake early when any process announces a change. For one thread of a process."""

        def listen(client: Any) -> bool:
            # To a subscriber, a frozen Redis looks like one without news.
            if self.away or time.monotonic() > self._pinged_at + _PING_SECONDS:
                client.exists(self.key("changes"))
                self._pinged_at = time.monotonic()
            if self._subscription is None:
                self._subscription = client.pubsub()
                self._subscription.subscribe(self.key("changes"))
            timeout = seconds
            while self._subscription.get_message(timeout=timeout):
                timeout = 0
            return True

        if not self.attempt(listen):
            self._unsubscribe()
            time.sleep(seconds)

    def _unsubscribe(self) -> None:
        if self._subscription is not None:
            self._subscription.close()
            self._subscription = None

    def close(self) -> None:
        self._unsubscribe()
        if self.configured:
            self._client.close()
