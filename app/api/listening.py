"""The HTTP server around the application."""

import socket
from collections.abc import Callable

import uvicorn
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from whyrec.api import problems

_KEEP_ALIVE_SECONDS = 75  # above the idle timeout of common load balancers, which would else reuse a closing connection
_UNREADABLE = "The request is not valid HTTP, or its URL is longer than 65,535 bytes. Send long lists in a POST's body."


class _Protocol(HttpToolsProtocol):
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
