"""Child processes that never outlive their parent, and the signals that stop a parent."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from whyrec.config import Config
from whyrec.logs import log_failure, start_logging

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

log = logging.getLogger(__name__)


def run_child(target: Callable[..., None], config: Config, *arguments: object) -> None:
    """A child process's entry point: calls `target(config, *arguments)`."""
    # Ctrl-C reaches the whole process group, and it is the parent that decides what stops when.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    start_logging(as_json=config.log_json)
    threading.Thread(target=_follow_parent, daemon=True).start()
    try:
        target(config, *arguments)
    except Exception as error:
        log_failure(log, "A process failed.", error)
        sys.exit(1)


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


@contextmanager
def stop_signals() -> Iterator[threading.Event]:
    """An event that SIGINT and SIGTERM set."""
    stopping = threading.Event()

    def stop(*_: object) -> None:
        # A handler may interrupt the main thread while that holds the event's lock.
        threading.Thread(target=stopping.set).start()

    previous = {number: signal.signal(number, stop) for number in _STOP_SIGNALS}
    try:
        yield stopping
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
