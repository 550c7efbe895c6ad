"""The processes behind `whyrec serve`: some that answer requests, a worker, and a parent that keeps them running."""

import errno
import gc
import logging
import multiprocessing
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from whyrec.cli.output import remark
from whyrec.config import Config
from whyrec.errors import InputError, Unavailable
from whyrec.jobs.chores import repeat
from whyrec.jobs.processes import run_child, stop_signals
from whyrec.logs import start_logging
from whyrec.store import keys
from whyrec.store.database import Store

if TYPE_CHECKING:
    from fastapi import FastAPI

    Extension = Callable[[FastAPI], None]  # adds pages, in each process that answers

_OBJECTS_BETWEEN_COLLECTIONS, _SECONDS_BETWEEN_COLLECTIONS = 50_000, 60
_DRAIN_SECONDS = 20
_STOP_SECONDS = _DRAIN_SECONDS + 10
_WATCH_SECONDS = 0.05
_RESTART_SECONDS = 1.0

log = logging.getLogger(__name__)
_processes = multiprocessing.get_context("spawn")


def run_server(
    config: Config,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    with_worker: bool = True,
    on_ready: Callable[[str], None] = lambda url: None,
    extend: "Extension | None" = None,
) -> None:
    """Serves until SIGINT or SIGTERM, and then finishes the requests under way."""
    with stop_signals() as stopping, TemporaryDirectory(prefix="whyrec-") as counts, _bound(host, port) as listener:
        start_logging(as_json=config.log_json)
        with Store.open(config) as store:
            store.redis.check_access()
            _first_key(store)
        started, report_start = _processes.Pipe(duplex=False)
        children = [
            _Child("API", _answer, config, listener, Path(counts), report_start, extend) for _ in range(workers)
        ]
        try:
            _await_start(children, started, stopping)
            if not stopping.is_set():
                url = _url(host, listener)
                log.info("Serving on %s", url)
                on_ready(url)
                children += [_Child("worker", _work, config)] if with_worker else []
            while not stopping.wait(_RESTART_SECONDS):
                for child in children:
                    child.keep_alive()
                while started.poll():
                    started.recv()
        finally:
            listener.close()  # or clients would queue up on a port that nobody answers
            _stop(children)


class _Child:
    def __init__(self, role: str, *call: object) -> None:
        self._role, self._call = role, call
        self._start()

    def _start(self) -> None:
        self.process = _processes.Process(target=run_child, args=self._call)
        self.process.start()

    def keep_alive(self) -> None:
        if (code := self.process.exitcode) is not None:
            log.warning("The %s process ended with code %d. Starting another.", self._role, code)
            self._start()


def _await_start(children: list[_Child], started: Connection, stopping: threading.Event) -> None:
    for _ in children:
        while not started.poll(_WATCH_SECONDS):
            if stopping.is_set():
                return
            if not all(child.process.is_alive() for child in children):
                raise Unavailable("The API could not start. The log above has the cause.")
        started.recv()


def _stop(children: list[_Child]) -> None:
    deadline = time.monotonic() + _STOP_SECONDS
    for child in children:
        child.process.terminate()
    for child in children:
        child.process.join(max(0, deadline - time.monotonic()))
        child.process.kill()


def _bound(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f"Port {port} is in use. Stop what listens on it, or choose another with --port."
            ) from None
        raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and --port.") from None


def _url(host: str, listener: socket.socket) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def _first_key(store: Store) -> None:
    """Show a new admin key on a terminal only: anything else that takes our output is likely to be a log."""
    secret = None if store.config.admin_key else keys.create_first(store)
    if secret and sys.stderr.isatty():
        remark(f"Your admin key, which is shown only this once: {secret}")
    elif secret:
        path = store.config.home / "admin.key"
        path.unlink(missing_ok=True)
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            print(secret, file=file)
        log.info("An admin key was made. It is in %s", path)


def _answer(
    config: Config, listener: socket.socket, counts: Path, report_start: Connection, extend: "Extension | None"
) -> None:
    from whyrec.api.main import create_app
    from whyrec.api.server import listen
    from whyrec.dashboard import install

    app = create_app(config, extend=install)
    if extend:
        extend(app)
    app.state.meter.folder = counts
    _collect_garbage_seldom()
    listen(app, listener, _DRAIN_SECONDS, lambda: report_start.send(None))


def _collect_garbage_seldom() -> None:
    """Answers in the making are thousands of objects without cycles. They would set off pauses over the whole heap."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # A version that no longer serves may be held by a cycle.
    repeat("Collecting garbage", gc.collect, _SECONDS_BETWEEN_COLLECTIONS, threading.Event())


def _work(config: Config) -> None:
    from whyrec.jobs.worker import run_worker

    run_worker(config)
