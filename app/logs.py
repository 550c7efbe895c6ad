"""The service's log: lines on standard error that hold no keys, histories or user ids."""

import json
import logging
import traceback
from datetime import UTC, datetime

from whyrec.errors import Unavailable


def start_logging(*, as_json: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(as_json=as_json))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("whyrec").setLevel(logging.INFO)


def log_failure(log: logging.Logger, what: str, error: BaseException) -> None:
    """An outage needs its reason and no traceback."""
    if isinstance(error, Unavailable):
        log.warning("%s %s", what, error)
    else:
        log.error("%s", what, exc_info=error)


class Formatter(logging.Formatter):
    """Writes a record's message, then the facts given as `extra={"facts": {...}}`."""

    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = record.getMessage().rstrip()
        facts = getattr(record, "facts", {})
        failure = _frames(record.exc_info[1]) if record.exc_info and record.exc_info[1] else None
        if self._as_json:
            entry = {"time": time, "level": record.levelname, "logger": record.name, "message": message, **facts}
            return json.dumps(entry | {"traceback": failure} if failure else entry)
        words = [time, record.levelname, message, *(f"{name}={json.dumps(value)}" for name, value in facts.items())]
        return " ".join(words) + (f"\n{failure}" if failure else "")


def _frames(error: BaseException) -> str:
    """Where an error and its causes arose. Their messages are left out, as they often quote the data at fault."""
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return "\n".join("".join(traceback.format_tb(link.__traceback__)) + type(link).__name__ for link in chain[::-1])
