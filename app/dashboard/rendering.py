"""Templates, and how they write numbers and links. Everything that a template prints is escaped."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from pydantic import BaseModel

from whyrec.dashboard.messages import plain, side_name, verdict_text, words

STATIC = Path(__file__).with_name("static")

_MISSING = "\N{EN DASH}"
_EPOCH = datetime(1970, 1, 1)


def link(path: str, state: BaseModel | Mapping[str, Any] | None = None, /, **changes: Any) -> str:
    """An address whose query holds the state, but for its defaults, with these changes. None removes a value."""
    values = state.model_dump(exclude_defaults=True) if isinstance(state, BaseModel) else dict(state or {})
    query = urlencode({name: value for name, value in (values | changes).items() if value is not None}, doseq=True)
    return f"{path}?{query}" if query else path


def figure(value: float | None) -> str:
    """Four decimals for shares, and fewer as numbers grow."""
    if value is None:
        return _MISSING
    if 1000 <= abs(value) < 1e9 or isinstance(value, int):
        return f"{value:,.0f}"
    if 0 < abs(value) < 0.0001 or abs(value) >= 1e9:
        return f"{value:.1e}"
    return f"{value:.{4 if abs(value) < 1 else 3 if abs(value) < 10 else 1}f}"


def percent(share: float) -> str:
    """A share that is neither none nor all never looks so."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}"


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def day(microseconds: int | None) -> str:
    return _MISSING if microseconds is None else f"{_EPOCH + timedelta(microseconds=microseconds):%Y-%m-%d}"


def ago(time: datetime) -> str:
    seconds = (datetime.now(UTC) - time).total_seconds()
    for unit, length in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if (count := int(seconds // length)) > 0:
            return f"{count:,} {unit}{'s' * (count > 1)} ago"
    return "just now"


def spelled(value: Any) -> str:
    """A setting's value, as `--set` takes it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals["link"] = link
templates.filters |= {
    function.__name__: function
    for function in (figure, percent, moment, day, ago, spelled, words, plain, side_name, verdict_text)
}
