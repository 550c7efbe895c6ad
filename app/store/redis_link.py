"""The optional connection to Redis. Nothing depends on it for being right, so its failures stop here."""

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar

from app.errors import InputError

Result = TypeVar("Result")

_TIMEOUT_SECONDS = 0.25
# Longer than the replicas' poll, so that a process has seen any new cache epoch before it trusts Redis again.
_REST_SECONDS = 2.0

logger = logging.getLogger(__name__)


class RedisLink:
    def __init__(self, url: str | None) -> None:
        self.configured = url is not None
        self.installation = ""
        self.cache_epoch: int | None = None  # known only to processes that poll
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
            )
        except ValueError:
            raise InputError("WHYREC_REDIS_URL is not a Redis URL. Write redis://host:6379/0.") from None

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
