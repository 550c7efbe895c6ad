"""The HTTP server around the application."""

import socket
from collections.abc import Callable

import httptools
import uvicorn
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from whyrec.api import problems

_KEEP_ALIVE_SECONDS = 75  # above the idle timeout of common load balancers, which would else reuse a closing connection
_UNREADABLE = "The request is not valid HTTP, or its URL is longer than 65,535 bytes. Send long lists in a POST's body."


class _Protocol(HttpToolsProtocol):
    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while data:
            try:
                return self.parser.feed_data(data)
            except httptools.HttpParserError:
                return self.send_400_response("")
            except httptools.HttpParserUpgrade as upgrade:
                if not self._should_upgrade():
                    return None
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
        return None

    def _should_upgrade(self) -> bool:
        """Java's client and `curl --http2` offer HTTP/2, and the parser then skips the body. This keeps uvicorn from
        starting such a request, so that it can be parsed again without the offer."""
        return any(name == b"upgrade" for name, _ in self.headers)

    def _head_without_upgrade(self) -> bytes:
        line = b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        return b"\r\n".join([line, *(b"%b: %b" % pair for pair in self.headers if pair[0] != b"upgrade"), b"", b""])

    def send_400_response(self, msg: str) -> None:
        """uvicorn's own is plain text, and names no cause."""
        response = problems.response_for(HTTPException(400, _UNREADABLE, {"Connection": "close"}), "none")
        head = b"".join(b"%b: %b\r\n" % header for header in response.raw_headers)
        self.transport.write(b"HTTP/1.1 400 Bad Request\r\n%b\r\n%b" % (head, bytes(response.body)))
        self.transport.close()


def listen(app: ASGIApp, listener: socket.socket, drain_seconds: int, on_start: Callable[[], None]) -> None:
    """Answers until SIGINT or SIGTERM, and then gives the requests under way `drain_seconds`."""

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            on_start()

    options = uvicorn.Config(
        app,
        http=_Protocol,
        ws="none",
        log_config=None,
        access_log=False,  # its lines hold queries, and so histories
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=drain_seconds,
    )
    Server(options).run([listener])
