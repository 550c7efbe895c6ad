"""Work that a long-running process repeats. Each chore has a thread, so that a slow one delays no other."""

import logging
import threading
from collections.abc import Callable

from whyrec.logs import log_failure

_RETRY_SECONDS = 0.2

log = logging.getLogger(__name__)


def repeat(
    what: str, work: Callable[[], object], rest: float | Callable[[], object], stopping: threading.Event
) -> threading.Thread:
    """Between turns it waits `rest` seconds, or calls `rest`. A run of failures is logged once."""

    def loop() -> None:
        failing = False
        while not stopping.is_set():
            try:
                work()
                if failing:
                    log.info("%s works again.", what)
                failing = False
            except Exception as error:
                if not failing and not stopping.is_set():
                    log_failure(log, f"{what} failed, and is tried again.", error)
                failing = True
                stopping.wait(_RETRY_SECONDS)
            if callable(rest):
                rest()
            else:
                stopping.wait(rest)

    thread = threading.Thread(target=loop, name=what, daemon=True)
    thread.start()
    return thread
