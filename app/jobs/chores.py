"""Work that a long-running process repeats. Each chore has a thread, so that a slow one delays no other."""

import logging
import threading
from collections.abc import Callable

from whyrec.logs import log_failure
from whyrec.patience import patience_of

_RETRY_SECONDS = 0.2

log = logging.getLogger(__name__)


class Chore(threading.Thread):
    """No error ends it, and a wait for a silent database becomes an error. So it is at work, or it has a `failure`."""

    def __init__(
        self, what: str, work: Callable[[], object], rest: float, stopping: threading.Event, patience: float
    ) -> None:
        super().__init__(name=what, daemon=True)
        self._work, self._rest, self._stopping, self._patience = work, rest, stopping, patience
        self.failure: type[BaseException] | None = None  # of the last turn

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                with patience_of(self._patience):
                    self._work()
            except BaseException as error:  # a panic in a Rust library is no Exception
                if type(error) is not self.failure and not self._stopping.is_set():
                    log_failure(log, f"{self.name} failed, and is tried again.", error)
                self.failure = type(error)
                self._stopping.wait(_RETRY_SECONDS)
            else:
                if self.failure:
                    log.info("%s works again.", self.name)
                self.failure = None
            self._stopping.wait(self._rest)


def repeat(
    what: str, work: Callable[[], object], rest: float, stopping: threading.Event, patience: float = 60.0
) -> Chore:
    """Between turns it waits `rest` seconds. A run of like failures is logged once."""
    chore = Chore(what, work, rest, stopping, patience)
    chore.start()
    return chore
