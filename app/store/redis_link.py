"""The optional connection to Redis. Nothing depends on it for being right, so its failures stop here."""

import logging
import re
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

logger = logging.getLogger(__name__)


class RedisLink:
    def __init__(self, url: str | None) -> None:
        self.configured = url is not None
        self.installation = ""
        self._cache_epoch = 0
        self._trusted_until = self._doubted_at = -inf
        self._server_run = ""
        self._rests_until = 0.0
        self._subscription: Any = None
        if url is None:
            return

        import redis
        from redis.backoff import NoBackoff
        from redis.retry import Retry

        self._failures = (redis.RedisError, OSError)
        try:
            self._client = redis.Redis.from_url(
                url,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),
                redis_connect_func=self._on_connect,
            )
        except ValueError:
            raise InputError("WHYREC_REDIS_URL is not a Redis URL. Write redis://host:6379/0.") from None

    def _on_connect(self, connection: Any) -> None:
        connection.on_connect()
        connection.send_command("INFO", "server")
        run = re.search(rb"run_id:(\w{12})", connection.read_response())
        self._server_run = run[1].decode() if run else ""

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
            return commands(self._client)
        except self._failures as error:
            logger.warning("Redis is unavailable (%s); going on without it.", type(error).__name__)
            self._rests_until = time.monotonic() + _REST_SECONDS
            return None

    def wake_replicas(self) -> None:
        self.attempt(lambda client: client.publish(self.key("changes"), b""))

    def wait_for_change(self, seconds: float) -> None:
        """Sleep, but wake early when any process announces a change. For one thread of a process."""

        def listen(client: Any) -> bool:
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
