"""A receipt's id: 32 hexadecimal digits that begin with the time, so that an id tells whether it has expired."""

import secrets
import time

from whyrec.durations import MICROSECONDS

_TIME_DIGITS = 14


def new_id() -> str:
    return f"{time.time_ns() // 1000:0{_TIME_DIGITS}x}{secrets.token_hex(9)}"


def made_at(receipt_id: str) -> float:
    """In Unix seconds."""
    return int(receipt_id[:_TIME_DIGITS], 16) / MICROSECONDS


def first_id_at(moment: float) -> str:
    """Ids below this were made before that Unix time."""
    return f"{int(max(moment, 0) * MICROSECONDS):0{_TIME_DIGITS}x}"
