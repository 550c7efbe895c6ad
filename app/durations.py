"""Spans of time as users write them: 30m, 48h, 90d."""

import re
from typing import Annotated

from pydantic import AfterValidator

from whyrec.errors import InputError

MICROSECONDS = 1_000_000
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_SPELLING = re.compile(r"([1-9][0-9]{0,5})([smhdw])")
_HINT = "write a whole number and a unit (s, m, h, d or w), such as 48h"


def seconds(duration: str) -> int:
    match = _SPELLING.fullmatch(duration)
    if not match:
        raise InputError(f"{duration!r} is not a duration: {_HINT}.")
    return int(match[1]) * _UNIT_SECONDS[match[2]]


def _checked(duration: str) -> str:
    if not _SPELLING.fullmatch(duration):
        raise ValueError(_HINT)
    return duration


Duration = Annotated[str, AfterValidator(_checked)]
