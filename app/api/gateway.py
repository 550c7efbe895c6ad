"""The one middleware: request ids, patience, the path prefix, origins, measurement, last errors, and shortcuts."""

import logging
import re
from collections.abc import Awaitable, Callable, Mapping
from itertools import count
from secrets import token_hex
from time import perf_counter

from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from whyrec.api import problems
from whyrec.api.bodies import MAX_BODY_BYTES
from whyrec.api.storefront import origins
from whyrec.config import PATH_PREFIX
from whyrec.patience import patience
from whyrec.serving.replica import Replica

# Takes the connection and its `receive`, and returns the JSON of a 200 answer.
Shortcut = Callable[[Scope, Receive], Awaitable[bytes]]
# Hears each request's method, route template, status, seconds and id.
Recorder = Callable[[str, str, int, float, str], None]

_PATIENCE, _PATIENCE_WHILE_AWAY = 10.0, 0.5
_CLIENT_LEFT = 499
_GIVEN_ID = re.compile(rb"[A-Za-z0-9._-]{1,64}")
_GIVEN_PREFIX = re.compile(PATH_PREFIX.encode())
_REDIRECTS = (b"location", b"hx-redirect")
_JSON = (b"content-type", b"application/json")

logger = logging.getLogger(__name__)


class Gateway:
    """FastAPI's routing, dependencies and serialising take longer than a recommendation, so shortcuts skip them."""

    def __init__(
        self, app: ASGIApp, shortcuts: Mapping[str, Mapping[str, Shortcut]], record: Recorder, replica: Replica
    ) -> None:
        self._app = app
        self._shortcuts = shortcuts
        self._record = record
        self._replica, self._store = replica, replica.store
        self._prefix = replica.config.path_prefix.rstrip("/")
        self._fresh_ids = map(f"{token_hex(6)}-{{:x}}".format, count())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = perf_counter()
        given_id = origin = None
        for name, value in scope["headers"]:
            if name == b"x-request-id" and _GIVEN_ID.fullmatch(value):
                given_id = value.decode()
            elif name == b"origin":
                origin = value
        request_id = scope["request_id"] = given_id or next(self._fresh_ids)
        patience.set(_PATIENCE_WHILE_AWAY if self._store.away else _PATIENCE)  # each request has its own context
        method, route = scope["method"], scope["path"].rstrip("/")
        prefix = self._prefix or scope.get("root_path")
        if prefix and f"{route}/".startswith(f"{prefix}/"):
            route = route.removeprefix(prefix)
        if origin and route in origins.ROUTES and origin in self._replica.snapshot.origins:
            send = origins.readable_by(origin, send)
            if method == "OPTIONS":
                status = await _Exchange(scope, receive, send).run(origins.preflight())
                return self._record(method, route, status, perf_counter() - started, request_id)
        methods = self._shortcuts.get(route)
        if methods is None:
            prefix = scope["root_path"] = prefix or _forwarded_prefix(scope)
            scope["path"] = prefix + (route or "/")
            status = await _Exchange(scope, receive, send).run(self._app)
            route = getattr(scope.get("route"), "path", "unmatched")
        else:
            try:
                if method not in methods:
                    raise HTTPException(405, headers={"Allow": ", ".join(methods)})
                body = await methods[method](scope, receive)
            except Exception as error:
                status = await _Exchange(scope, receive, send).fail(error)
            else:
                status = 200
                headers = [_JSON, (b"content-length", b"%d" % len(body)), (b"x-request-id", request_id.encode())]
                await send({"type": "http.response.start", "status": status, "headers": headers})
                await send({"type": "http.response.body", "body": body})
        return self._record(method, route, status, perf_counter() - started, request_id)


def _forwarded_prefix(scope: Scope) -> str:
    """What a proxy says that it took off the path. It shapes only the links in this one answer."""
    for name, value in scope["headers"]:
        if name == b"x-forwarded-prefix" and _GIVEN_PREFIX.fullmatch(value):
            return str(value.decode().rstrip("/"))
    return ""


class _Exchange:
    """One request outside the shortcuts. Its methods return the status that was sent."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self._prefix = scope.get("root_path", "").encode()
        self._status = 0
        self._replaced = False

    async def run(self, app: ASGIApp) -> int:
        try:
            await app(self._scope, self._receive, self._relay)
        except Exception as error:
            return await self.fail(error)
        return self._status

    async def fail(self, error: Exception) -> int:
        if isinstance(error, ClientDisconnect):
            return _CLIENT_LEFT
        request_id = self._scope["request_id"]
        if not isinstance(error, problems.EXPECTED):
            logger.error("Request %s failed", request_id, exc_info=error)
        if not self._status:
            await problems.response_for(error, request_id)(self._scope, self._receive, self._stamp)
        return self._status

    async def _relay(self, message: Message) -> None:
        # Starlette words its own 413, and does not say what the limit is.
        if message.get("status") == 413 and (b"content-type", b"text/plain; charset=utf-8") in message["headers"]:
            self._replaced = True
            await self.fail(problems.too_large(self._scope.get(MAX_BODY_SIZE_SCOPE_KEY, MAX_BODY_BYTES)))
        elif not self._replaced:
            await self._stamp(message)

    async def _stamp(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._status = message["status"]
            headers = [
                (name, self._prefix + value if name in _REDIRECTS and value.startswith(b"/") else value)
                for name, value in message.get("headers", ())
            ]
            message["headers"] = [*headers, (b"x-request-id", self._scope["request_id"].encode())]
        await self._send(message)
